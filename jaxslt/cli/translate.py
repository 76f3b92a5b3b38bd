"""`translate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.cli.evaluate import load_data
from jaxslt.errors import JaxsltError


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
    batch_size: o.BatchSize = None,
    root: o.Root = None,
    column: o.Column = None,
    output: o.Output = None,
    json: o.Json = False,
) -> None:
    """Translate clips. No references are needed.

    Prints a sentence for each CLIP, or id|sentence for each row of a manifest.
    """
    arguments, models = dict(locals()), [model, *(members or ())]
    if bool(clips) == bool(data):
        raise JaxsltError("Say what to translate: either clips or --data MANIFEST.")
    o.require_new_file(output, *models, *data or (), *map(Path, clips or ()))
    session = o.open_session(models, arguments)

    from jaxslt import files
    from jaxslt.data.sentences import format_lines

    if data:
        corpus = load_data(session, data, root, column, references=False)
        ids, sentences = (
            [clip.id for clip in corpus.clips],
            session.translate(session.clips(corpus)),
        )
    else:
        ids = clips or []
        sentences = session.translate(session.gather(ids))
    if output:
        files.write(output, format_lines(ids, sentences))
    if json:
        pairs = zip(ids, sentences, strict=True)
        o.print_json({"translations": [{"id": name, "text": text} for name, text in pairs]})
    elif not output:
        print(format_lines(ids, sentences) if data else "\n".join(sentences) + "\n", end="")
