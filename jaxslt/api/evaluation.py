"""`evaluate` translates clips that have references, and scores the sentences."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from jaxslt import files
from jaxslt.api.arguments import Paths, as_path, new_file, public
from jaxslt.api.suffixes import LINES, PAGE
from jaxslt.confidence.calibration import note_if_uncalibrated
from jaxslt.config.schema import FrameRate, SplitName
from jaxslt.data.corpus import Corpus
from jaxslt.data.spec import Data
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import isolated_signs, tuning
from jaxslt.evaluation.evaluate import Evaluation
from jaxslt.evaluation.evaluate import evaluate as evaluate_corpus
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble, load_models
from jaxslt.inference.model_data import open_split, training_hashes
from jaxslt.model.extensions import Extensions
from jaxslt.progress import say, warn
from jaxslt.scoring.recitation import seen
from jaxslt.scoring.sentences import format_for

_Clips = Annotated[int, Meta(ge=0, description="Give a number of clips.")]
_ATTENTION_CLIPS = 4
_SYNTHETIC = "This model was trained on synthetic data."
_RECITES = (
    "this model recites. It answers most clips of new sentences with a training sentence, "
    "word for word. A CTC head helps: see docs/how-to/recognize-signs.md."
)


@public
def evaluate(
    model: Paths,
    *,
    split: SplitName | None = None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    fps: FrameRate | None = None,
    aspect_ratio: float | str | None = None,
    model_fps: FrameRate | None = None,
    tune: bool = False,
    tune_data: Data | None = None,
    confidence: bool = False,
    diagnose: bool = False,
    train_data: AnyPath | None = None,
    report: AnyPath | None = None,
    attention: _Clips | None = None,
    skeletons: _Clips | None = None,
    output: AnyPath | None = None,
    extensions: Extensions | None = None,
    **decoding: Any,
) -> Evaluation:
    """Translate `data`, or a `split` of the model's own data, and score the sentences.

    Args:
        model: a run folder or a model file, or a list of them as an ensemble.
        split: the split to score. With `data`, it chooses the rows of a table that has several.
        data: a manifest, or mappings with an `id`, `frames` and a `text`.
        root: where the manifest's clips are, if not beside it.
        columns: the manifest's columns by their role, as in {"text": "Satz"}.
        fps: the frame rate of clips that state none.
        aspect_ratio: the shape of the images that points in shares refer to, as in "16:9".
        model_fps: the frame rate of the training clips, if the model did not record it.
        tune: first choose the beam and α on dev. Without `split` or `data`, test is then scored.
        tune_data: tune on this data in place of the model's dev.
        confidence: also measure how far the confidences can be trusted.
        diagnose: also score by signer, length and novelty, and with the clips shuffled.
        train_data: the training sentences, where the model does not know them. It implies
            `diagnose`.
        report: an HTML page to write. It implies `confidence` and `diagnose`.
        attention: the number of clips whose attention the page shows. By default, 4.
        skeletons: the most pose clips that the page can play. By default, all that fit in 5 MB.
        output: a file for the sentences, as id|sentence lines or as a .tsv or .csv table.
        extensions: the Python parts that a model was trained with, if it has any.
        decoding: the options of `Translator.load`.
    """
    tune = tune or tune_data is not None
    if tune:
        tuning.refuse_fixed_search(decoding)
    if split is None and data is None:
        if not tune:
            raise JaxsltError("Say what to evaluate: either `split=dev|test` or `data=MANIFEST`.")
        split = "test"
    if attention is not None and not report:
        raise JaxsltError("Attention is shown in the report. Add `report=FILE`.")
    if skeletons is not None and not report:
        raise JaxsltError("Skeletons are shown in the report. Add `report=FILE`.")
    inputs = (model, data, tune_data, train_data)
    page = new_file(report, "report", *inputs, writes=PAGE) if report else None
    lines = new_file(output, "output", *inputs, writes=LINES) if output else None
    if page and lines and page.resolve() == lines.resolve():
        raise JaxsltError(f"`output=` and `report=` are both {output}. Name two files.")
    confidence = confidence or bool(report)
    diagnose = diagnose or bool(report) or bool(train_data)

    ensemble = Ensemble(
        load_models(model), extensions, aspect_ratio=aspect_ratio, model_fps=model_fps, **decoding
    )
    card = ensemble.card
    open_data = functools.partial(open_split, card, root=root, columns=columns, fps=fps)
    corpus = open_data(split, data)
    hashes = training_hashes(card, as_path(train_data, "train_data") if train_data else None)
    trials = None
    if tune:
        if data is not None and tune_data is None:  # The options describe `data` alone.
            dev = open_split(ensemble.models[0].card, "dev", argument="tune_data")
        else:
            dev = open_data("dev", tune_data, argument="tune_data")
        ensemble, trials = tuning.with_tuned_search(ensemble, dev)
    if confidence:
        note_if_uncalibrated(ensemble)
    if diagnose and not hashes:
        say("The model's training sentences are not here. For seen and unseen, add `train_data=`.")
    result = evaluate_corpus(
        ensemble, corpus, confidence=confidence, diagnose=diagnose, training_hashes=hashes
    )
    result = dataclasses.replace(result, tuning=trials)
    scorer = scorer_for(card, corpus.clips)
    if isolated := isolated_signs.are_isolated(scorer, card.vocabulary):
        top5 = isolated_signs.top5_accuracy(ensemble, corpus, result.hypotheses, scorer)
        top1 = result.sentence_accuracy
        result = dataclasses.replace(result, top1_accuracy=top1, top5_accuracy=top5)

    notes = []
    if card.config.data.synthetic:
        say(_SYNTHETIC)
        notes.append(_SYNTHETIC)
    if result.recitation and result.recitation.recites and not isolated:
        warn(_RECITES)
        notes.append(f"Warning: {_RECITES}")
    if lines:
        files.write(lines, format_for(lines, [clip.id for clip in corpus.clips], result.hypotheses))
    if page:
        count = _ATTENTION_CLIPS if attention is None else attention
        files.write(page, _page(ensemble, corpus, result, notes, hashes, count, skeletons))
        say(f"The report is {page}.")
    return result


def _page(
    ensemble: Ensemble,
    corpus: Corpus,
    result: Evaluation,
    notes: list[str],
    hashes: bytes,
    attention_clips: int,
    skeletons: int | None,
) -> str:
    # Matplotlib is slow to import.
    from jaxslt.reports import attention_figures, evaluation_report, signing

    card = ensemble.card
    scorer, kinds = scorer_for(card, corpus.clips), None
    if hashes:
        kinds = evaluation_report.sentence_kinds(
            seen(result.hypotheses, hashes, card.vocabulary),
            seen(scorer.references, hashes, card.vocabulary),
        )
    error_rates = scorer.sentence_error_rates(result.hypotheses)
    player = signing.player(ensemble, corpus, error_rates, skeletons)
    sentences = evaluation_report.sentence_table(
        corpus.clips, result.hypotheses, scorer, kinds, player
    )
    pictures = attention_figures.pictures(ensemble, corpus, attention_clips)
    names = " + ".join(Path(model.name).resolve().name for model in ensemble.models)
    title = f"{names} on {Path(corpus.name).name}"
    return evaluation_report.report(title, notes, result, sentences, pictures)
