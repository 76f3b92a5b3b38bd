"""The command `translate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.errors import JaxsltError

if TYPE_CHECKING:
    from jaxslt import TranslatedClip, Translation

DOUBTFUL = 0.5  # Below this, the model itself expects another word.


@o.decoding
def translate(
    model: o.ModelPath,
    clips: Annotated[
        list[str] | None,
        Argument(metavar="[CLIP]...", help="Array, pose or video files; or glosses, in quotes."),
    ] = None,
    data: o.Manifests = None,
    members: Annotated[
        list[Path] | None, Option("--model", help="A further member of an ensemble; repeatable.")
    ] = None,
    segment: Annotated[
        bool, Option("--segment", help="Find the sentences of long recordings, with their times.")
    ] = False,
    n_best: Annotated[
        int, Option(metavar="N", help="Sentences for each clip, up to the beam.")
    ] = 1,
    min_confidence: Annotated[
        float | None,
        Option(metavar="C", help="Withhold sentences under C. [default: the model's, or 0]"),
    ] = None,
    glosses: Annotated[
        bool, Option("--glosses", help="Add each recognised gloss, with its frames.")
    ] = False,
    least_sure: Annotated[
        int | None,
        Option(metavar="N", help="List the N least sure clips, as a table to fill in."),
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    fps: o.Fps = None,
    model_fps: o.ModelFps = None,
    aspect_ratio: o.AspectRatio = None,
    output: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write id|sentence lines, .tsv, .csv, .srt, .vtt, .eaf or .json."
        ),
    ] = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Translate clips. No references are needed.

    Prints a sentence for each CLIP, or id|sentence for each row of a manifest. On a terminal,
    doubtful words are underlined and the sentence's confidence follows it. With --segment, each
    sentence comes after its start and end.
    """
    if output and n_best != 1 and not json and output.suffix.lower() != ".json":
        raise JaxsltError("--output holds one sentence a clip. For the alternatives, add --json.")
    o.configure_jax()
    styled = sys.stdout.isatty() and not (output or json)
    result = jaxslt.translate(
        [model, *(members or ())],
        clips or None,
        data=data or None,
        root=root,
        columns=o.columns(column),
        fps=fps,
        model_fps=model_fps,
        aspect_ratio=aspect_ratio,
        segment=segment,
        n_best=n_best,
        min_confidence=min_confidence,
        confidence=json or styled,
        glosses=glosses,
        least_sure=least_sure,
        output=output,
        **decoding,
    )
    if json:
        o.print_json(result.to_json())
    elif result.table:
        print("" if output else result.table, end="")
    elif glosses or not output:
        for clip in result.translations:
            line = _line(clip, styled=styled, with_confidence=n_best > 1)
            if clip.start is not None and clip.end is not None:
                line = f"[{_time(clip.start)} --> {_time(clip.end)}] {line}"
            named = data or (segment and len(clips or ()) > 1)
            print(f"{clip.id}|{line}" if named else line)
            for other in clip.alternatives:
                print("  or " + _line(other, styled=styled, with_confidence=True))
            for gloss in clip.glosses or ():
                print(f"  {gloss.start:5} {gloss.end:5}  {gloss.text}")


def _time(seconds: float) -> str:
    """Format a time as minutes and seconds, such as 01:07.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes:02}:{tenths / 10:04.1f}"


def _line(sentence: "TranslatedClip | Translation", *, styled: bool, with_confidence: bool) -> str:
    """Format a sentence. A `styled` one has its doubtful words underlined, and its confidence."""
    if not (styled or with_confidence):
        return sentence.text
    if sentence.withheld:
        note = f"[withheld, {sentence.confidence:.2f}]"
    else:
        note = f"[{sentence.confidence:.2f}]"
    if not styled:
        return f"{sentence.text} {note}".strip()
    words = (
        typer.style(word.text, underline=True) if word.confidence < DOUBTFUL else word.text
        for word in sentence.words
    )
    return " ".join([*words, typer.style(note, dim=True)])
