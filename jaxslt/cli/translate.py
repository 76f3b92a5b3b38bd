"""`translate`."""

import dataclasses
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import say

if TYPE_CHECKING:
    from jaxslt.confidence.translations import Translation

DOUBTFUL = 0.5  # Below this, the model itself expects another word.


@o.decoding
def translate(
    model: o.ModelPath,
    clips: Annotated[
        list[str] | None,
        Argument(metavar="[CLIP]...", help="Array, pose or video files; or glosses, in quotes."),
    ] = None,
    data: o.Data = None,
    members: Annotated[
        list[Path] | None, Option("--model", help="A further member of an ensemble; repeatable.")
    ] = None,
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
    root: o.Root = None,
    column: o.Column = None,
    fps: Annotated[
        float | None, Option(min=1e-3, max=1e5, help="Frame rate of clips that state none.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write id|sentence lines, or an .srt, .vtt or ELAN .eaf file."),
    ] = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Translate clips. No references are needed.

    Prints a sentence for each CLIP, or id|sentence for each row of a manifest. On a terminal,
    doubtful words are underlined and the sentence's confidence follows it.
    """
    models = [model, *(members or ())]
    if bool(clips) == bool(data):
        raise JaxsltError("Say what to translate: either clips or --data MANIFEST.")
    if output and n_best != 1 and not json:
        raise JaxsltError("--output holds one sentence a clip. For the alternatives, add --json.")

    from jaxslt import files
    from jaxslt.api.arguments import new_file
    from jaxslt.data import subtitling
    from jaxslt.data.formats.finding import locate
    from jaxslt.data.formats.sentences import format_lines
    from jaxslt.evaluation import splits

    output = output and new_file(output, "output", models, data, clips)
    o.configure_jax()
    translator = jaxslt.Translator.load(models, **decoding)
    ids = clips or []
    sources: Any = clips
    if data:
        sources = splits.load(
            translator, None, data, root, o.columns(column), references=False, fps=fps
        )
        ids = [clip.id for clip in sources.clips]
    places = []
    if subtitling.is_timed(output):
        locations = sources.locations if data else list(map(locate, ids))
        places = subtitling.places(locations, fps or translator.card.config.data.fps)
    signs = translator.recognize(sources) if glosses else [[] for _ in ids]
    min_confidence = translator.threshold() if min_confidence is None else min_confidence
    marked = sys.stdout.isatty() and not (output or json)
    if json or marked or places or n_best != 1 or min_confidence:
        found = translator.translate_with_confidence(
            sources, n_best=n_best, min_confidence=min_confidence
        )
    else:  # Confidences would take a second pass.
        found = [jaxslt.Translation(text, math.nan) for text in translator.translate(sources)]
    if min_confidence:
        translator.note_if_uncalibrated()
        say(f"Withheld {sum(each.withheld for each in found)} of {len(found)} sentences.")
    if output and places:
        texts, sure = [each.text for each in found], [each.confidence for each in found]
        spans = [[(gloss.text, gloss.start, gloss.end) for gloss in seen] for seen in signs]
        say(f"Wrote {listing(subtitling.write(output, places, texts, sure, spans), 3)}.")
    elif output:
        files.write(output, format_lines(ids, (each.text for each in found)))
    rows = list(zip(ids, found, signs, strict=True))
    if json:
        fields = [
            {"id": name} | dataclasses.asdict(each) | ({"glosses": seen} if glosses else {})
            for name, each, seen in rows
        ]
        o.print_json({"translations": fields, "calibrated": all(translator.curves)})
    elif glosses or not output:
        for name, each, seen in rows:
            shown = _shown(each, marked=marked, numbered=n_best > 1)
            print(format_lines([name], [shown]) if data else shown + "\n", end="")
            for other in each.alternatives:
                print("  or " + _shown(other, marked=marked, numbered=True))
            for gloss in seen:
                print(f"  {gloss.start:5} {gloss.end:5}  {gloss.text}")


def _shown(translation: "Translation", *, marked: bool, numbered: bool) -> str:
    note = f"[{'withheld, ' * translation.withheld}{translation.confidence:.2f}]"
    if not marked:
        return f"{translation.text} {note}".strip() if numbered else translation.text
    words = (
        typer.style(word.text, underline=True) if word.confidence < DOUBTFUL else word.text
        for word in translation.words
    )
    return " ".join([*words, typer.style(note, dim=True)])
