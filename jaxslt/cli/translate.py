"""`translate`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.cli.evaluate import load_data, note_if_uncalibrated
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

if TYPE_CHECKING:
    from jaxslt.inference.translations import Translation

DOUBTFUL = 0.5  # Below this, the model itself expects another word.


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
    samples: o.Samples = None,
    deterministic: o.Deterministic = None,
    weights: o.Weights = None,
    beam: o.Beam = None,
    alpha: o.Alpha = None,
    seed: o.Seed = None,
    max_length: o.MaxLength = None,
    block_repeats: o.BlockRepeats = None,
    batch_size: o.BatchSize = None,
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
) -> None:
    """Translate clips. No references are needed.

    Prints a sentence for each CLIP, or id|sentence for each row of a manifest. On a terminal,
    doubtful words are underlined and the sentence's confidence follows it.
    """
    arguments, models = dict(locals()), [model, *(members or ())]
    if bool(clips) == bool(data):
        raise JaxsltError("Say what to translate: either clips or --data MANIFEST.")
    if output and n_best != 1 and not json:
        raise JaxsltError("--output holds one sentence a clip. For the alternatives, add --json.")
    o.require_new_file(output, *models, *data or (), *map(Path, clips or ()))
    session = o.open_session(models, arguments)

    from jaxslt import files
    from jaxslt.data.formats.sentences import format_lines

    if data:
        corpus = load_data(session, data, root, column, references=False)
        ids, sources = [clip.id for clip in corpus.clips], session.clips(corpus)
    else:
        ids, sources = clips or [], session.gather(clips or [])
    marked = sys.stdout.isatty() and not (output or json)
    if not (json or marked or n_best != 1 or min_confidence):
        sentences = session.translate(sources)
        lines = format_lines(ids, sentences) if data or output else "\n".join(sentences) + "\n"
        return files.write(output, lines) if output else print(lines, end="")
    found = session.translate_with_confidence(sources, n_best, min_confidence)
    if min_confidence:
        note_if_uncalibrated(session)
        say(f"Withheld {sum(each.withheld for each in found)} of {len(found)} sentences.")
    if output:
        files.write(output, format_lines(ids, (each.text for each in found)))
    if json:
        rows = [{"id": n} | dataclasses.asdict(each) for n, each in zip(ids, found, strict=True)]
        o.print_json({"translations": rows, "calibrated": session.calibrated})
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
