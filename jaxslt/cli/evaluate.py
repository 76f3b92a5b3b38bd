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
    from jaxslt.inference.translator import Session

_SYNTHETIC = "This model was trained on synthetic data."


def note_if_uncalibrated(session: "Session") -> None:
    if not session.calibrated:
        say("These confidences are not calibrated. `jaxslt calibrate` fits a model's on dev.")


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
    block_repeats: o.BlockRepeats = None,
    batch_size: o.BatchSize = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose beam and alpha on dev; then score test.")
    ] = False,
    tune_data: Annotated[
        list[Path] | None,
        Option(metavar="MANIFEST", help="Tune on this instead of the model's dev."),
    ] = None,
    confidence: Annotated[
        bool, Option("--confidence", help="Add calibration, and quality against coverage.")
    ] = False,
    diagnose: Annotated[
        bool,
        Option("--diagnose", help="Add scores by signer, length and novelty, and shuffled."),
    ] = False,
    train_data: Annotated[
        Path | None,
        Option(metavar="FILE", help="The training sentences, if the model's have moved."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write both, with plots, as an HTML page.")
    ] = None,
    attention: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Clips whose attention the page shows. [default: 4]"),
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
    if attention is not None and not report:
        raise JaxsltError("Attention is shown in the report. Add --report FILE.")
    if output and report and output.resolve() == report.resolve():
        raise JaxsltError(f"--output and --report are both {output}. Name two files.")
    confidence, diagnose = confidence or bool(report), diagnose or bool(report or train_data)
    for path in (output, report):
        o.require_new_file(path, *models, *data or (), *tune_data or (), train_data or models[0])
    session = o.open_session(models, arguments)

    import msgspec

    from jaxslt import files
    from jaxslt.data.formats.sentences import format_lines
    from jaxslt.evaluation import splits
    from jaxslt.evaluation.confidence import assess

    def corpus_of(paths: list[Path] | None, name: str) -> "Corpus":
        if paths:
            return load_data(session, paths, root, column, references=True)
        return splits.load_split(session, name)

    corpus, search = corpus_of(data, split or "test"), session.search
    training = _training_sentences(session, train_data, column) if diagnose else None
    extra: dict[str, Any] = {}
    if tune:
        tried = splits.tune(session, corpus_of(tune_data, "dev"))
        search = next(iter(tried))
        extra["tuning"] = [dataclasses.asdict(each) | {"dev_bleu4": tried[each]} for each in tried]
        say(f"Best on dev: beam {search.beam}, alpha {search.alpha:g}, BLEU-4 {tried[search]:.2f}.")
    if confidence:
        note_if_uncalibrated(session)
        hypotheses, extra["confidence"] = assess(session, corpus, search)
    else:
        (hypotheses,) = session.translate_each(session.clips(corpus), [search])
    if diagnose:
        extra["diagnosis"] = splits.diagnose(session.card, corpus, hypotheses, training)
    if output:
        files.write(output, format_lines((clip.id for clip in corpus.clips), hypotheses))
    decoding = msgspec.structs.asdict(session.options) | dataclasses.asdict(search)
    decoding["max_length"] = session.engine.max_length
    scores = dataclasses.asdict(splits.scorer_for(session.card, corpus)(hypotheses))
    result = (
        scores | {"clips": len(corpus.clips), "decoding": decoding} | msgspec.to_builtins(extra)
    )
    if session.card.config.data.synthetic:
        say(_SYNTHETIC)
    (o.print_json if json else _print)(result)
    if report:
        files.write(report, _page(session, corpus, result, 4 if attention is None else attention))
        say(f"The report is {report}.")


def _training_sentences(
    session: "Session", given: Path | None, column: list[str] | None
) -> list[str] | None:
    from jaxslt.data.formats.sentences import read_references

    if given:
        return read_references([given], o.data_config(None, column)).texts
    data = session.card.config.data
    first = data.train[0] if isinstance(data.train, tuple) and data.train else data.train
    if isinstance(first, str) and Path(first).is_file():
        return read_references([Path(first)], data).texts
    say("The model's training sentences are not here. For seen and unseen, add --train-data FILE.")
    return None


def _print(result: dict[str, Any]) -> None:
    from jaxslt.reports.evaluation import tables

    o.print_scores(result)
    print("Decoding: " + ", ".join(f"{name} {value}" for name, value in result["decoding"].items()))
    for table in tables(result):
        print(f"\n{table.title}")
        o.print_table(table.header, table.rows)


def _page(session: "Session", corpus: "Corpus", result: dict[str, Any], clips: int) -> str:
    from jaxslt.inference.engine import Search
    from jaxslt.reports import attention, evaluation

    search = Search(result["decoding"]["beam"], result["decoding"]["alpha"])
    names = " + ".join(Path(model.name).resolve().name for model in session.models)
    notes = [_SYNTHETIC] * session.card.config.data.synthetic
    pictures = attention.pictures(session, corpus, search, clips)
    return evaluation.report(f"{names} on {Path(corpus.name).name}", notes, result, pictures)
