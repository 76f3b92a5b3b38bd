"""What a model is, and what is inside it."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from jaxslt import files
from jaxslt.api.arguments import AnyPath, as_path, new_file, public
from jaxslt.errors import JaxsltError, reading
from jaxslt.evaluation import inspection, splits
from jaxslt.evaluation.inspection import Competition, Layer
from jaxslt.inference.translator import Translator
from jaxslt.model.extensions import Extensions
from jaxslt.model.posterior import point_values
from jaxslt.progress import say
from jaxslt.storage import runs


@dataclasses.dataclass(frozen=True)
class Info:
    """`parameters` counts a Gaussian weight once. `bytes` is the file's size, or for a run that
    of the model's arrays. Only a run has steps, and the `scores` of its validation at `step`."""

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


@dataclasses.dataclass(frozen=True)
class Inspection:
    """`winners` has the LWTA layers, where there was data."""

    layers: list[Layer]
    winners: list[Competition]


@public
def info(model: AnyPath) -> Info:
    """Describes a run folder or a model file."""
    path = as_path(model, "model")
    run, step = runs.checkpoint_of(path) if path.is_dir() else (None, 0)
    loaded = runs.load_model(run / runs.CHECKPOINTS / str(step) if run else path)
    card = loaded.card
    return Info(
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
        **_training(run, step, card.config.train.select_by) if run else {},
    )


def _training(run: Path, step: int, select_by: str) -> dict[str, Any]:
    latest, log, scores = runs.latest_progress(run), run / runs.LOG, {}
    assert latest
    if step == latest.best_step and latest.best_bleu is not None:
        scores[select_by] = abs(latest.best_bleu)  # An error rate is stored negated.
    if log.exists():
        with reading(log, "a run's log"):  # Past the checkpoint, a line may be half written.
            for line in log.read_bytes()[: latest.log_bytes].splitlines():
                if b'"dev_' in line and (values := json.loads(line)).pop("step") == step:
                    scores |= {name.removeprefix("dev_"): x for name, x in values.items()}
    return {"step": step, "best_step": latest.best_step, "last_step": latest.step, "scores": scores}


@public
def inspect(
    model: AnyPath,
    *,
    split: str | None = None,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    report: AnyPath | None = None,
    extensions: Extensions | None = None,
) -> Inspection:
    """Measures each layer's posterior and, on a `split` or `data`, how its units compete.

    `report` names an HTML page to write. `extensions` is as for `Translator.load`.
    """
    page = None if report is None else new_file(report, "report", model, data)
    if split is None and data is None and (root or columns):
        raise JaxsltError("--root and --column describe data. Add --split or --data.")
    loaded, winners, notes = runs.load_model(as_path(model, "model")), [], []
    if not loaded.has_posterior:
        notes.append(f"{'Compressed' if loaded.bits else 'Ordinary'} weights have no σ.")
    if split is not None or data is not None:
        translator = Translator([loaded], extensions, deterministic=True)
        corpus = splits.load(translator, split, data, root, columns)
        if winners := inspection.competitions(translator, corpus):
            notes.append(
                f"Winners are of the {len(corpus.clips):,} clips of {Path(corpus.name).name}."
            )
        else:
            notes.append("This model has no LWTA layer, and so no winners.")
    elif loaded.card.config.model.has_winners:
        notes.append("For winner entropy and dead units, add --split dev or --data MANIFEST.")
    result = Inspection(inspection.layers(loaded), winners)
    for note in notes:
        say(note)
    if page:
        from jaxslt.reports.inspection import report as render

        files.write(
            page, render(f"Inside {Path(model).resolve().name}", notes, result.layers, winners)
        )
        say(f"The report is {page}.")
    return result
