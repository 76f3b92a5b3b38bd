"""The functions that write a model file. Each returns its path, or what it did."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from jaxslt.api.arguments import AnyPath, as_path, new_file
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import confidence, splits
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Model
from jaxslt.progress import say
from jaxslt.signjoey import checkpoints
from jaxslt.storage import compression, model_file
from jaxslt.storage.runs import load_model


@dataclasses.dataclass(frozen=True)
class Compression:
    """`layer_bits` has each matrix's t as stored, and `paper` the paper's accounting."""

    bytes: int
    float32_bytes: int
    layer_bits: dict[str, int]
    paper: compression.Accounting


def _write(model: Model, path: Path) -> Path:
    model_file.save(model, path)
    say(f"Wrote {path}, {path.stat().st_size:,} bytes.")
    return path


def export(model: AnyPath, out: AnyPath) -> Path:
    """Writes a model as one self-contained file."""
    path = new_file(out, "out", model)
    return _write(load_model(as_path(model, "model")), path)


def calibrate(
    model: AnyPath,
    out: AnyPath,
    *,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
) -> Path:
    """Fits a model's confidences to its dev split, or to `data`."""
    path, translator = new_file(out, "out", model, data), Translator.load(as_path(model, "model"))
    corpus = splits.load(translator, "dev", data, root, columns)
    return _write(confidence.calibrate(translator, corpus), path)


def compress(
    model: AnyPath,
    out: AnyPath,
    *,
    rule: Literal["default", "paper"] = "default",
    extra_bits: int | None = None,
) -> Compression:
    """Rounds a model by its posterior and packs it."""
    if rule not in ("default", "paper") or extra_bits not in (None, *range(-4, 9)):
        raise JaxsltError("The rule is default or paper, and extra bits go from -4 to 8.")
    if rule == "paper" and extra_bits is not None:
        raise JaxsltError("The paper's rule has no extra bits. Drop --rule or --extra-bits.")
    path, loaded = new_file(out, "out", model), load_model(as_path(model, "model"))
    paper = compression.account(loaded)
    extra_bits = compression.EXTRA_BITS if extra_bits is None else extra_bits
    reduced = compression.compress(loaded, paper=rule == "paper", extra_bits=extra_bits)

    def by_layer(bits: dict[str, int]) -> dict[str, int]:
        return {n.removeprefix("params/").removesuffix("/kernel"): t for n, t in bits.items()}

    return Compression(
        _write(reduced, path).stat().st_size,
        compression.bytes_of_means(loaded),
        by_layer(reduced.bits),
        dataclasses.replace(paper, layer_bits=by_layer(paper.layer_bits)),
    )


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
    return _write(checkpoints.import_checkpoint(state, yaml, words, glosses), path)
