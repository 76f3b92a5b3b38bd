"""`evaluate`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

if TYPE_CHECKING:
    from jaxslt.data.corpus import Corpus
    from jaxslt.translator import Session


def load_data(
    session: "Session",
    data: list[Path],
    root: Path | None,
    column: list[str] | None,
    *,
    references: bool,
) -> "Corpus":
    from jaxslt.data.published import warn_if_not_as_published

    files = [str(path) for path in data]
    warn_if_not_as_published(files)
    return session.load(files, o.data_config(root, column), references=references)


def evaluate(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="A run folder or model file; several form an ensemble."),
    ],
    split: o.Split = None,
    data: o.Data = None,
    samples: o.Samples = None,
    deterministic: o.Deterministic = None,
    weights: o.Weights = None,
    beam: o.Beam = None,
    alpha: o.Alpha = None,
    seed: o.Seed = None,
    max_length: o.MaxLength = None,
    batch_size: o.BatchSize = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose beam and alpha on dev; then score test.")
    ] = False,
    tune_data: Annotated[
        list[Path] | None,
        Option(metavar="MANIFEST", help="Tune on this instead of the model's dev."),
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    output: o.Output = None,
    json: o.Json = False,
) -> None:
    """Translate a split and score it.

    Decoding options default to the model's config.
    """
    arguments, tune = dict(locals()), tune or bool(tune_data)
    if (split and data) or not (split or data or tune):
        raise JaxsltError("Say what to evaluate: either --split dev|test or --data MANIFEST.")
    if tune and (beam, alpha) != (None, None):
        raise JaxsltError("--tune chooses the beam and alpha. Drop it, or --beam and --alpha.")
    o.require_new_file(output, *models, *data or (), *tune_data or ())
    session = o.open_session(models, arguments)

    import msgspec

    from jaxslt import evaluation, files
    from jaxslt.data.sentences import format_lines
    from jaxslt.decoding.engine import Search

    def corpus_of(paths: list[Path] | None, name: str) -> "Corpus":
        if paths:
            return load_data(session, paths, root, column, references=True)
        return evaluation.load_split(session, name)

    corpus, search = (
        corpus_of(data, split or "test"),
        Search(session.options.beam, session.options.alpha),
    )
    extra: dict[str, Any] = {}
    if tune:
        tried = evaluation.tune(session, corpus_of(tune_data, "dev"))
        search = next(iter(tried))
        extra["tuning"] = [dataclasses.asdict(each) | {"dev_bleu4": tried[each]} for each in tried]
        say(f"Best on dev: beam {search.beam}, alpha {search.alpha:g}, BLEU-4 {tried[search]:.2f}.")
    result = evaluation.evaluate(session, corpus, search)
    if output:
        files.write(output, format_lines((clip.id for clip in corpus.clips), result.hypotheses))
    decoding = msgspec.structs.asdict(session.options) | dataclasses.asdict(search)
    decoding["max_length"] = session.engine.max_length
    if session.card.config.data.synthetic:
        say("This model was trained on synthetic data.")
    scores = dataclasses.asdict(result.scores)
    if json:
        o.print_json(scores | {"clips": len(corpus.clips), "decoding": decoding} | extra)
    else:
        o.print_scores(scores)
        print("Decoding: " + ", ".join(f"{name} {value}" for name, value in decoding.items()))
