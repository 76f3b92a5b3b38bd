"""`info` describes a model, and `inspect` measures what is inside it."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from jaxslt import files
from jaxslt.api.arguments import as_path, new_file, public
from jaxslt.api.suffixes import PAGE
from jaxslt.config.schema import SplitName
from jaxslt.data.spec import Data, DataSpec
from jaxslt.data.vocabulary import EOS
from jaxslt.errors import JaxsltError, reading
from jaxslt.evaluation import inspection
from jaxslt.evaluation.inspection import Competition, Layer
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.model.extensions import Extensions
from jaxslt.model.posterior import point_values
from jaxslt.progress import say
from jaxslt.reports import inspection_report
from jaxslt.scoring.metrics import counts_characters, signed
from jaxslt.scoring.references import open_references
from jaxslt.scoring.scores import fitting_tokenizer
from jaxslt.storage import layout, runs
from jaxslt.trained.card import Card


@dataclasses.dataclass(frozen=True)
class Info:
    """A description of a model. Only a run has steps and scores.

    Attributes:
        parameters: the number of parameters, in which a Gaussian weight counts once.
        bytes: the size of the file, or for a run the size of the model's arrays.
        weights: the config's `model.weights`, or "compressed".
        inputs: the kind and the width of the clips that the model takes.
        vocabulary: the number of tokens that it can write.
        ctc_labels: the number of labels of its CTC head, if it has one.
        calibrated: whether its confidences are calibrated.
        min_confidence: the threshold that `calibrate` stored, if any.
        extensions: the names of the Python parts that it was trained with.
        config: its whole config.
        step: the step of the checkpoint that is described.
        best_step: the step of the run's best validation.
        last_step: the step of the run's latest checkpoint.
        scores: the scores of the validation at `step`.
        pretrained: the language model that it started from, as NAME@REVISION or a folder's name.
        error_unit: what `wer` counts, if `scores` has it.
    """

    parameters: int
    bytes: int
    weights: str
    inputs: str
    vocabulary: int
    ctc_labels: int | None
    calibrated: bool
    min_confidence: float | None
    extensions: dict[str, str]
    config: dict[str, Any]
    step: int | None = None
    best_step: int | None = None
    last_step: int | None = None
    scores: dict[str, float] = dataclasses.field(default_factory=dict)
    pretrained: str | None = None
    error_unit: Literal["word", "character"] | None = None


@dataclasses.dataclass(frozen=True)
class Inspection:
    """Figures for each dense layer and, if there was data, for each LWTA layer's `winners`."""

    layers: list[Layer]
    winners: list[Competition]


@public
def info(model: AnyPath) -> Info:
    """Describe a run folder or a model file."""
    path = as_path(model, "model")
    run: Path | None
    if path.is_dir():
        run, step, loaded = runs.load_checkpoint(path)
    else:
        run, step, loaded = None, 0, runs.load_model(path)
    card = loaded.card
    described = Info(
        parameters=sum(x.size for x in point_values(loaded.variables["params"]).values()),
        bytes=sum(x.nbytes for x in loaded.arrays.values()) if run else path.stat().st_size,
        weights="compressed" if loaded.bits else card.config.model.weights,
        inputs=card.inputs.describe(),
        vocabulary=len(card.vocabulary),
        ctc_labels=len(card.labels.vocabulary) if card.labels else None,
        calibrated=card.calibration is not None,
        min_confidence=card.threshold.min_confidence if card.threshold else None,
        extensions=card.extensions,
        config=msgspec.json.decode(msgspec.json.encode(card.config)),
        pretrained=str(card.pretrained) if card.pretrained else None,
    )
    if run is None:
        return described
    described = _with_training(described, run, step, card.config.train.select_by)
    if "wer" not in described.scores:
        return described
    return dataclasses.replace(described, error_unit=_error_unit(card))


def _error_unit(card: Card) -> Literal["word", "character"]:
    """Tell whether the validation's error rate counted words or characters.

    Unless the config names a tokenizer, that depends on the writing system, which we read from the
    vocabulary. A pretrained vocabulary may hold many, so there we read the dev sentences.
    """
    tokenizer = card.config.text.bleu_tokenizer
    if tokenizer == "auto":
        texts = list(card.vocabulary.tokens[EOS + 1 :])
        if card.pretrained:
            with contextlib.suppress(JaxsltError):  # The data may have moved.
                texts = open_references(DataSpec.of_split(card.config.data, "dev")).texts
        tokenizer = fitting_tokenizer(texts)
    return "character" if counts_characters(f"tok:{tokenizer}") else "word"


def _with_training(described: Info, run: Path, step: int, select_by: str) -> Info:
    """Add a run's steps, and the scores of its validation at `step`."""
    latest, log, scores = runs.latest_progress(run), run / layout.LOG, {}
    assert latest
    if step == latest.best_step and latest.best_score is not None:
        scores[select_by] = signed(latest.best_score, select_by)
    if log.exists():
        with reading(log, "a run's log"):  # Past the checkpoint, a line may be half written.
            for line in log.read_bytes()[: latest.log_bytes].splitlines():
                if b'"dev_' in line and (values := json.loads(line)).pop("step") == step:
                    scores |= {name.removeprefix("dev_"): x for name, x in values.items()}
    return dataclasses.replace(
        described, step=step, best_step=latest.best_step, last_step=latest.step, scores=scores
    )


@public
def inspect(
    model: AnyPath,
    *,
    split: SplitName | None = None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    report: AnyPath | None = None,
    extensions: Extensions | None = None,
) -> Inspection:
    """Measure each layer's posterior and, on a `split` or `data`, how its units compete.

    `report` names an HTML page to write. `extensions` is as for `Translator.load`.
    """
    page = None if report is None else new_file(report, "report", model, data, writes=PAGE)
    if split is None and data is None and (root or columns):
        raise JaxsltError("`root=` and `columns=` describe data. Add `split=` or `data=`.")
    loaded, winners, notes = runs.load_model(as_path(model, "model")), [], []
    if not loaded.has_posterior:
        notes.append(f"{'Compressed' if loaded.bits else 'Ordinary'} weights have no σ.")
    if split is not None or data is not None:
        ensemble = Ensemble([loaded], extensions, deterministic=True)
        corpus = open_split(loaded.card, split, data, root=root, columns=columns)
        if winners := inspection.competitions(ensemble, corpus):
            notes.append(
                f"Winners are of the {len(corpus.clips):,} clips of {Path(corpus.name).name}."
            )
        else:
            notes.append("This model has no LWTA layer, and so no winners.")
    elif loaded.card.config.model.has_winners or "encoder" in loaded.card.extensions:
        say('For winner entropy and dead units, add `split="dev"` or `data=MANIFEST`.')
    result = Inspection(inspection.layers(loaded), winners)
    for note in notes:
        say(note)
    if page:
        title = f"Inside {Path(model).resolve().name}"
        files.write(page, inspection_report.report(title, notes, result.layers, winners))
        say(f"The report is {page}.")
    return result
