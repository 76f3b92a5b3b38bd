"""`translate`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

if TYPE_CHECKING:
    from jaxslt.inference.translations import Translation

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
        float, Option(metavar="C", help="Withhold a sentence whose confidence is under C.")
    ] = 0.0,
    root: o.Root = None,
    column: o.Column = None,
    output: o.Output = None,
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
    from jaxslt.data.formats.sentences import format_lines
    from jaxslt.evaluation import splits

    output = output and new_file(output, "output", models, data, clips)
    o.configure_jax()
    translator = jaxslt.Translator.load(models, **decoding)
    ids = clips or []
    sources: Any = clips
    if data:
        sources = splits.load(translator, None, data, root, o.columns(column), references=False)
        ids = [clip.id for clip in sources.clips]
    marked = sys.stdout.isatty() and not (output or json)
    if not (json or marked or n_best != 1 or min_confidence):
        sentences = translator.translate(sources)
        lines = format_lines(ids, sentences) if data or output else "\n".join(sentences) + "\n"
        return files.write(output, lines) if output else print(lines, end="")
    found = translator.translate_with_confidence(
        sources, n_best=n_best, min_confidence=min_confidence
    )
    if min_confidence:
        translator.note_if_uncalibrated()
        say(f"Withheld {sum(each.withheld for each in found)} of {len(found)} sentences.")
    if output:
        files.write(output, format_lines(ids, (each.text for each in found)))
    if json:
        rows = [{"id": n} | dataclasses.asdict(each) for n, each in zip(ids, found, strict=True)]
        o.print_json({"translations": rows, "calibrated": all(translator.curves)})
    elif not output:
        for name, each in zip(ids, found, strict=True):
            print(f"{name}|" * bool(data) + _shown(each, marked=marked, numbered=n_best > 1))
            for other in each.alternatives:
                print("  or " + _shown(other, marked=marked, numbered=True))
    return None


def _shown(translation: "Translation", *, marked: bool, numbered: bool) -> str:
    note = f"[{'withheld, ' * translation.withheld}{translation.confidence:.2f}]"
    if not marked:
        return f"{translation.text} {note}".strip() if numbered else translation.text
    words = (
        typer.style(word.text, underline=True) if word.confidence < DOUBTFUL else word.text
        for word in translation.words
    )
    return " ".join([*words, typer.style(note, dim=True)])
