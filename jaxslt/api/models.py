"""The functions that write a model file. Each returns its path, or what it did.

Those that translate need the `extensions` of a model that has some, as `Translator.load` does.
"""

import dataclasses
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from jaxslt.api.arguments import AnyPath, as_path, new_file, public
from jaxslt.confidence import thresholds
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import confidence, shrinking, splits, tuning
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Model
from jaxslt.model.extensions import Extensions, checked
from jaxslt.progress import say
from jaxslt.storage import compression, model_file, signjoey_checkpoints
from jaxslt.storage.runs import load_model

_VOID = "The threshold no longer holds and is left out. Run `jaxslt calibrate --max-error` last."


@dataclasses.dataclass(frozen=True)
class Compression:
    """`layer_bits` has each matrix's t as stored, or the mean of its words'.

    `paper` is the paper's accounting, for a model with σ, and `search` what `max_loss` tried.
    """

    bytes: int
    float32_bytes: int
    layer_bits: dict[str, float]
    paper: compression.Accounting | None
    search: shrinking.Search | None = None


@dataclasses.dataclass(frozen=True)
class Calibration:
    """With a `max_error`: the threshold, the share of the clips that it keeps, and their error."""

    clips: int
    min_confidence: float | None = None
    kept: float | None = None
    error: float | None = None


def _write(model: Model, path: Path) -> Path:
    model_file.save(model, path)
    say(f"Wrote {path}, {path.stat().st_size:,} bytes.")
    return path


@public
def export(
    model: AnyPath,
    out: AnyPath,
    *,
    tune: bool = False,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
    **decoding: Any,
) -> Path:
    """Writes a model as one self-contained file, with `Translator.load`'s options as its own.

    `tune` chooses the beam and α on the model's dev split, or on `data`.
    """
    path, source = new_file(out, "out", model, data), as_path(model, "model")
    decoding = {name: value for name, value in decoding.items() if value is not None}
    if tune and decoding.keys() & {"beam", "alpha"}:
        raise JaxsltError("--tune chooses the beam and alpha. Drop it, or --beam and --alpha.")
    if not tune and (data is not None or root or columns):
        raise JaxsltError("export reads data only to tune on it. Add --tune.")
    checked(extensions)
    if not (tune or decoding):
        return _write(load_model(source), path)
    translator = Translator.load(source, extensions=extensions, **decoding)
    if tune:
        best, *_ = tuning.tune(translator, splits.load(translator, "dev", data, root, columns))
        say(f"Chose beam {best.beam} and alpha {best.alpha:g}: dev BLEU-4 {best.dev_bleu4:.2f}.")
        translator = translator.searching(best.beam, best.alpha)
    (loaded,) = translator.models
    card = replace(loaded.card, config=replace(loaded.card.config, decode=translator.options))
    if card.threshold and card.threshold.decoding != translator.options:
        say(_VOID)
        card = replace(card, threshold=None)
    return _write(dataclasses.replace(loaded, card=card), path)


@public
def calibrate(
    model: AnyPath,
    out: AnyPath,
    *,
    max_error: float | None = None,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
) -> Calibration:
    """Fits a model's confidences to its dev split, or to `data`.

    With `max_error`, also stores a threshold: with 95% confidence, the sentences that it lets
    through have at most that mean word error rate. If there is none, nothing is written.
    """
    if not (max_error is None or (isinstance(max_error, numbers.Real) and 0 < max_error < 1)):
        raise JaxsltError(f"--max-error cannot be {max_error!r}. Use a share, such as 0.1 for 10%.")
    path = new_file(out, "out", model, data)
    translator = Translator.load(as_path(model, "model"), extensions=extensions)
    corpus = splits.load(translator, "dev", data, root, columns)
    if max_error is None:
        if translator.card.threshold:
            say(_VOID)
        _write(confidence.calibrate(translator, corpus), path)
        return Calibration(len(corpus.clips))
    rates = splits.scorer_for(translator.card, corpus).sentence_error_rates
    fit = thresholds.calibrate_with_threshold(translator, corpus, float(max_error), rates)
    _write(fit.model, path)
    return Calibration(len(corpus.clips), fit.min_confidence, fit.kept, fit.error)


@public
def compress(
    model: AnyPath,
    out: AnyPath,
    *,
    rule: Literal["default", "paper"] = "default",
    extra_bits: int | None = None,
    max_loss: float | None = None,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    extensions: Extensions | None = None,
) -> Compression:
    """Rounds a model by its posterior, or plainly if it has none, and packs it.

    With `max_loss`, writes the smallest file that loses at most that much BLEU-4 on the model's dev
    split, or on `data`.
    """
    if rule not in ("default", "paper") or extra_bits not in (None, *range(-4, 9)):
        raise JaxsltError("The rule is default or paper, and extra bits go from -4 to 8.")
    if rule == "paper" and extra_bits is not None:
        raise JaxsltError("The paper's rule has no extra bits. Drop --rule or --extra-bits.")
    if max_loss is None:
        if data or root or columns:
            raise JaxsltError("compress reads data only to measure its loss. Add --max-loss.")
    elif not (isinstance(max_loss, numbers.Real) and 0 <= max_loss <= 100):
        raise JaxsltError(f"--max-loss cannot be {max_loss!r}. Use points of BLEU-4, such as 0.3.")
    elif rule == "paper" or extra_bits is not None:
        raise JaxsltError("--max-loss chooses the bits. Drop it, or --rule and --extra-bits.")
    path, loaded = new_file(out, "out", model, data), load_model(as_path(model, "model"))
    if loaded.bits:
        raise JaxsltError(f"{loaded.name} is already compressed. Name the model that it came from.")
    checked(extensions)
    if loaded.card.threshold:
        say(_VOID)
    search = None
    if max_loss is None:
        extra_bits = compression.EXTRA_BITS if extra_bits is None else extra_bits
        reduced = compression.compress(loaded, paper=rule == "paper", extra_bits=extra_bits)
    else:
        translator = Translator([loaded], extensions)
        dev = splits.load(translator, "dev", data, root, columns)
        reduced, search = shrinking.smallest(translator.models[0], dev, float(max_loss))

    def by_layer(bits: Mapping[str, Any]) -> dict[str, Any]:
        names = (name.removeprefix("params/").removesuffix("/kernel") for name in bits)
        usual = (t if np.isscalar(t) else round(float(t.mean()), 2) for t in bits.values())
        return dict(zip(names, usual, strict=True))

    paper = compression.account(loaded) if loaded.has_posterior else None
    return Compression(
        _write(reduced, path).stat().st_size,
        compression.bytes_of_means(loaded),
        by_layer(reduced.bits),
        paper and dataclasses.replace(paper, layer_bits=by_layer(paper.layer_bits)),
        search,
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
    """Converts a checkpoint of SignJoey or the paper's authors."""
    path = new_file(out, "out", checkpoint, config, vocab, gloss_vocab)
    state, yaml, words = (as_path(each, "Each input") for each in (checkpoint, config, vocab))
    glosses = as_path(gloss_vocab, "gloss_vocab") if gloss_vocab else None
    return _write(signjoey_checkpoints.import_checkpoint(state, yaml, words, glosses), path)
