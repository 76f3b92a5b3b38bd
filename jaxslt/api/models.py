"""The functions that write a model file: `export`, `calibrate`, `compress` and `import_checkpoint`.

Those that translate need the `extensions` of a model that has some, as `Translator.load` does.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from jaxslt import files
from jaxslt.api.arguments import as_path, new_file, public
from jaxslt.api.suffixes import MODEL, ONNX
from jaxslt.confidence import calibration, thresholds
from jaxslt.config.schema import FrameRate
from jaxslt.data.spec import Data
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import size_search, tuning
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.exporting import transformers_folder, web_page
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split, require_held_out
from jaxslt.model.extensions import Extensions
from jaxslt.progress import say
from jaxslt.storage import model_file, signjoey_checkpoints
from jaxslt.storage.compression import paper_rule
from jaxslt.storage.runs import load_model
from jaxslt.trained.card import Card, Model

ErrorRate = Annotated[float, Meta(gt=0, lt=1, description="Use a share, such as 0.1 for 10%.")]
ScoreLoss = Annotated[float, Meta(ge=0, le=100, description="Use points of the score, as 0.3.")]
ExtraBits = Annotated[int, Meta(ge=-4, le=8, description="Extra bits go from -4 to 8.")]


@dataclasses.dataclass(frozen=True)
class Compression:
    """What `compress` wrote.

    Attributes:
        bytes: the size of the file.
        float32_bytes: the size of the model's mean weights as float32.
        layer_bits: the binary places t that each matrix keeps. Where each word has its own t,
            this is their mean.
        paper: the size as the paper counts it, for a model with σ.
        search: the files that `max_loss` tried.
    """

    bytes: int
    float32_bytes: int
    layer_bits: dict[str, float]
    paper: paper_rule.Accounting | None
    search: size_search.SizeSearch | None = None


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What `calibrate` found. Without a `max_error`, all but `clips` are None.

    Attributes:
        clips: the number of clips that it used.
        min_confidence: the threshold.
        kept: the share of the clips that the threshold keeps.
        error: the mean word error rate of the kept sentences, as a share.
    """

    clips: int
    min_confidence: float | None = None
    kept: float | None = None
    error: float | None = None


@public
def export(
    model: AnyPath,
    out: AnyPath,
    *,
    format: Literal["model", "onnx", "web", "transformers"] | None = None,
    model_fps: FrameRate | None = None,
    aspect_ratio: float | str | None = None,
    tune: bool = False,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
    **decoding: Any,
) -> Path:
    """Write a model as one self-contained file or as a folder, and return its path.

    Args:
        model: a run folder or a model file.
        out: the file or the folder to write.
        format: `model` is jaxslt's own file, and `onnx` a file for ONNX Runtime. `web` is a folder
            with a page, and `transformers` one for Hugging Face's Transformers. By default it is
            `onnx` if `out` ends in .onnx, and otherwise `model`.
        model_fps: the frame rate of the training clips, if the model did not record it.
        aspect_ratio: the shape of the training images, as in "16:9", if the model lacks it.
        tune: choose the beam and α on the model's dev split, or on `data`.
        data, root, columns: the clips to tune on.
        extensions: the Python parts that the model was trained with, if it has any.
        decoding: the config's `decode` keys, which become the exported model's own.
    """
    path = as_path(out, "out")
    format = format or ("onnx" if path.suffix.lower() in ONNX.suffixes else "model")
    if format in ("model", "onnx"):
        new_file(out, "out", model, data, writes=MODEL if format == "model" else ONNX)
    if format in ("onnx", "web"):
        from jaxslt.exporting import onnx_file  # This refuses early if the extra `onnx` is missing.
    if tune:
        tuning.refuse_fixed_search(decoding)
    elif data is not None or root or columns:
        raise JaxsltError("export reads data only to tune on it. Add `tune=True`.")
    loaded = load_model(as_path(model, "model"))
    if model_fps is not None:
        loaded = dataclasses.replace(loaded, card=loaded.card.with_frame_rate(model_fps))
    if aspect_ratio is not None:
        loaded = dataclasses.replace(loaded, card=_with_aspect_ratio(loaded.card, aspect_ratio))
    if tune or any(value is not None for value in decoding.values()):
        ensemble = Ensemble([loaded], extensions, **decoding)
        threshold = loaded.card.threshold
        if threshold and (tune or not thresholds.holds_for(threshold, ensemble.options)):
            raise _would_lose_threshold(loaded, "with other decoding options")
        if tune:
            dev = open_split(loaded.card, "dev", data, root=root, columns=columns)
            ensemble, _ = tuning.with_tuned_search(ensemble, dev)
        card = replace(loaded.card, config=replace(loaded.card.config, decode=ensemble.options))
        loaded = dataclasses.replace(ensemble.models[0], card=card)

    if format == "model":
        return _write(loaded, path)
    if format == "onnx":
        files.write(path, onnx_file.build(loaded, extensions))
        say(f"Wrote {path}, {path.stat().st_size:,} bytes.")
    elif format == "web":
        web_page.write(loaded, path, lambda: onnx_file.build(loaded, extensions))
    else:
        transformers_folder.write(loaded, path)
        say(f"Wrote {path}.")
    return path


def _with_aspect_ratio(card: Card, ratio: float | str) -> Card:
    """Return the card with the shape of its training images, which it did not record."""
    inputs, data = card.inputs.with_aspect_ratio(ratio), card.config.data
    assert inputs.pose is not None
    if (known := data.pose.aspect_ratio) not in (None, inputs.pose.aspect_ratio):
        raise JaxsltError(f"The model's aspect ratio is {known:.4g}. Drop `aspect_ratio=`.")
    if known is None and card.inputs.units == "pixels":
        raise JaxsltError("The model takes pixels, which need no shape. Drop `aspect_ratio=`.")
    data = replace(data, pose=replace(data.pose, aspect_ratio=inputs.pose.aspect_ratio))
    return replace(card, config=replace(card.config, data=data), inputs=inputs)


@public
def calibrate(
    model: AnyPath,
    out: AnyPath,
    *,
    max_error: ErrorRate | None = None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
) -> Calibration:
    """Fit a model's confidences to its dev split or to `data`, and write the model to `out`.

    With `max_error`, also store a threshold: with 95% confidence, the sentences that it lets
    through have at most that mean word error rate. This needs `data` that played no part in the
    training. If there is no such threshold, nothing is written.
    """
    if max_error is not None and data is None:
        raise JaxsltError(
            "A threshold needs clips that chose nothing about the model, and dev may have chosen "
            "its checkpoint or its search. Name other clips with `data=`."
        )
    path = new_file(out, "out", model, data, writes=MODEL)
    ensemble = Ensemble([load_model(as_path(model, "model"))], extensions)
    corpus = open_split(ensemble.card, "dev", data, root=root, columns=columns)
    if max_error is None:
        if ensemble.card.threshold:
            say("This calibration replaces the model's, and has no threshold without `max_error=`.")
        _write(calibration.calibrate(ensemble, corpus), path)
        return Calibration(len(corpus.clips))
    require_held_out(ensemble.card, corpus)
    error_rates = scorer_for(ensemble.card, corpus.clips).sentence_error_rates
    fit = thresholds.calibrate_with_threshold(ensemble, corpus, max_error, error_rates)
    _write(fit.model, path)
    return Calibration(len(corpus.clips), fit.min_confidence, fit.kept, fit.error)


@public
def compress(
    model: AnyPath,
    out: AnyPath,
    *,
    rule: Literal["default", "paper"] = "default",
    extra_bits: ExtraBits | None = None,
    max_loss: ScoreLoss | None = None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
) -> Compression:
    """Round a model's weights as finely as their σ calls for, and write them to a small file.

    A model without σ is rounded by the spread of each matrix. With `max_loss`, the file is the
    smallest that loses at most that much on the model's dev split, or on `data`. The score is the
    one that `train.select_by` names.
    """
    if rule == "paper" and extra_bits is not None:
        raise JaxsltError("The paper's rule has no extra bits. Drop `rule=` or `extra_bits=`.")
    if max_loss is None and (data is not None or root or columns):
        raise JaxsltError("compress reads data only to measure its loss. Add `max_loss=`.")
    if max_loss is not None and (rule == "paper" or extra_bits is not None):
        raise JaxsltError("`max_loss=` chooses the bits. Drop it, or `rule=` and `extra_bits=`.")
    path = new_file(out, "out", model, data, writes=MODEL)
    loaded = load_model(as_path(model, "model"))
    if loaded.bits:
        raise JaxsltError(f"{loaded.name} is already compressed. Name the model that it came from.")
    if loaded.card.threshold:
        raise _would_lose_threshold(loaded, "after compression")

    search = None
    if max_loss is None:
        extra_bits = paper_rule.EXTRA_BITS if extra_bits is None else extra_bits
        reduced = paper_rule.compress(loaded, paper=rule == "paper", extra_bits=extra_bits)
    else:
        (with_extensions,) = Ensemble([loaded], extensions).models
        dev = open_split(loaded.card, "dev", data, root=root, columns=columns)
        reduced, search = size_search.smallest(with_extensions, dev, max_loss)
    paper = None
    if loaded.has_posterior:
        paper = paper_rule.account(loaded)
        paper = dataclasses.replace(paper, layer_bits=_by_layer(paper.layer_bits))
    size = _write(reduced, path).stat().st_size
    return Compression(
        size, paper_rule.bytes_of_means(loaded), _by_layer(reduced.bits), paper, search
    )


@public
def import_checkpoint(
    checkpoint: AnyPath,
    out: AnyPath,
    *,
    config: AnyPath,
    vocab: AnyPath,
    gloss_vocab: AnyPath | None = None,
) -> Path:
    """Convert a checkpoint of SignJoey or of the paper's authors, and return the file's path."""
    path = new_file(out, "out", checkpoint, config, vocab, gloss_vocab, writes=MODEL)
    imported = signjoey_checkpoints.import_checkpoint(
        as_path(checkpoint, "checkpoint"),
        as_path(config, "config"),
        as_path(vocab, "vocab"),
        as_path(gloss_vocab, "gloss_vocab") if gloss_vocab else None,
    )
    return _write(imported, path)


def _would_lose_threshold(model: Model, when: str) -> JaxsltError:
    return JaxsltError(
        f"{model.name} withholds doubtful sentences, and its threshold would not hold {when}. "
        "Start from the model that it came from, and calibrate as the last step."
    )


def _write(model: Model, path: Path) -> Path:
    model_file.save(model, path)
    say(f"Wrote {path}, {path.stat().st_size:,} bytes.")
    return path


def _by_layer(bits: Mapping[str, Any]) -> dict[str, Any]:
    """Return one number of bits for each matrix, under the short name of its layer."""
    found = {}
    for path, places in bits.items():
        name = path.removeprefix("params/").removesuffix("/kernel")
        found[name] = places if np.isscalar(places) else round(float(places.mean()), 2)
    return found
