"""Converts a checkpoint of SignJoey, or of the paper's authors, into one of our models."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from flax.traverse_util import unflatten_dict

from jaxslt import progress
from jaxslt.config import loading, signjoey
from jaxslt.config.schema import Config, ModelConfig
from jaxslt.data.frames import pickles
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.vocabulary import EOS, Vocabulary, read_tokens
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import read_lines
from jaxslt.model.posterior import RHO, point_values
from jaxslt.trained.card import Card, Model

_MODULES = (
    (r"^sgn_embed\.", "encoder.embedding."),
    (r"^txt_embed\.", "decoder.embedding."),
    (r"\.ln\.", ".frames."),
    (r"\.lut\.weight", ".table"),
    (r"\.norm\.norm\.", ".norm."),
    (r"\.layers\.", ".layers_"),
    (r"^gloss_output_layer", "head"),
    (r"^decoder\.output_layer", "decoder.logits"),
    (r"\.src_src_att\.", ".attention."),
    (r"\.trg_trg_att\.", ".self_attention."),
    (r"\.src_trg_att\.", ".cross_attention."),
    (r"\.q_layer\.", ".query."),
    (r"\.k_layer\.", ".key."),
    (r"\.v_layer\.", ".value."),
    (r"\.output_layer\.", ".output."),
    (r"\.x_layer_norm\.", ".self_norm."),
    (r"\.dec_layer_norm\.", ".cross_norm."),
    (r"\.layer_norm\.", ".norm."),
    (r"\.pwff_layer\.0\.", ".expand."),
    (r"\.pwff_layer\.[23]\.", ".contract."),
    (r"norm\.weight$", "norm.scale"),
    (r"\.(weight|posterior_mean)$", ".kernel"),
    (r"\.posterior_un_scale$", f".kernel{RHO}"),
    (r"\.bias_mean$", ".bias"),
    (r"\.bias_un_scale$", f".bias{RHO}"),
    (r"\.running_mean$", ".mean"),
    (r"\.running_var$", ".variance"),
)
_UNUSED = re.compile(r"\.pe\.pe$|\.num_batches_tracked$")
_DEFAULT_MAX_LENGTH = 100


def our_name(theirs: str) -> str:
    """Return our path for the name of one of their tensors."""
    for pattern, replacement in _MODULES:
        theirs = re.sub(pattern, replacement, theirs)
    collection = "batch_stats" if theirs.endswith((".mean", ".variance")) else "params"
    return f"{collection}/{theirs.replace('.', '/')}"


def convert(state: Mapping[str, np.ndarray], config: ModelConfig) -> dict[str, np.ndarray]:
    """Return their arrays under our names and in our layout."""
    arrays = {}
    for theirs, array in state.items():
        if _UNUSED.search(theirs):
            continue
        name = our_name(theirs)
        array = array.T if "/kernel" in name else array
        # Their blocks are neighbouring units; our feed-forward keeps each block's u-th together.
        if config.activation == "lwta" and re.search("/expand/|/contract/kernel", name):
            axis = -1 if "/expand/" in name else 0
            if array.shape[axis] == config.feed_forward:
                order = np.arange(config.feed_forward).reshape(-1, config.competitors).T.ravel()
                array = array.take(order, axis)
        arrays[name] = np.ascontiguousarray(array, np.float32)
    return arrays


def _read_config(path: Path) -> Config:
    tree = loading.read_yaml(path)
    if not signjoey.recognize(tree):
        raise JaxsltError(f"{path} is not SignJoey's kind of config: it has no model.encoder.")
    keys = signjoey.translate(dict(loading.flatten(tree)), path, training=False)
    return loading.resolve(keys, str(path))


def _read_state(path: Path) -> dict[str, np.ndarray]:
    loaded = pickles.load(path)
    with reading(path, "a SignJoey checkpoint"):
        state = loaded.get("model_state", loaded)
        return {str(name): value.numpy() for name, value in state.items()}


def _their_glosses(path: Path, count: int, moved: dict[str, str]) -> tuple[Vocabulary, list[int]]:
    """Return their glosses, and their row for each of our ids. Theirs start <si>, <unk>, <pad>."""
    theirs = [line.strip() for line in read_lines(path) if line.strip()]
    if len(theirs) != count or "<unk>" not in theirs:
        raise JaxsltError(f"{path} has {len(theirs)} glosses, and the checkpoint {count}.")
    rows = {token: row for row, token in enumerate(theirs)}
    tokens = tuple(
        token for token in read_tokens(path) if token in moved or token not in moved.values()
    )
    return Vocabulary(tokens), [rows.get(moved.get(x, x), rows["<unk>"]) for x in tokens]


def _recognition(arrays: dict[str, np.ndarray], glosses: Path | None) -> Labels | None:
    """Put the gloss head's columns in our order, in which `<pad>` is the blank, or drop it."""
    kernel, bias = (arrays.pop(f"params/head/{name}", None) for name in ("kernel", "bias"))
    if kernel is None:
        return None
    if glosses is None or bias is None:
        progress.say("The gloss head is left out. To keep it, name gls.vocab with `gloss_vocab=`.")
        return None
    vocabulary, rows = _their_glosses(glosses, len(bias), {"<pad>": "<si>", "<s>": "<pad>"})
    arrays["params/head/kernel"], arrays["params/head/bias"] = kernel[:, rows], bias[rows]
    arrays["params/head/bias"][EOS] = -1e4  # They have no such label.
    return Labels(vocabulary, "gloss", joint=False)


def import_checkpoint(checkpoint: Path, yaml: Path, words: Path, glosses: Path | None) -> Model:
    """Build a model from their checkpoint, config and vocabulary files."""
    config, state = _read_config(yaml), _read_state(checkpoint)
    with reading(checkpoint, "a SignJoey checkpoint"):
        arrays = convert(state, config.model)
    table, frames = (f"params/encoder/embedding/{name}" for name in ("table", "frames/kernel"))
    if config.data.source == "gloss" and table in arrays:
        if glosses is None:
            raise JaxsltError(
                "This model translates glosses. Name its gls.vocab with `gloss_vocab=`."
            )
        source, order = _their_glosses(glosses, len(arrays[table]), {})
        arrays[table] = arrays[table][order]
        inputs = Inputs("gloss", 0, glosses=source)
    else:
        inputs = Inputs("features", len(arrays.get(frames, [0])), config.data.stride)
    vocabulary = Vocabulary(read_tokens(words), lowercase=config.text.lowercase)
    card = Card(
        config, vocabulary, inputs, _DEFAULT_MAX_LENGTH, labels=_recognition(arrays, glosses)
    )
    if (rows := len(arrays.get("params/decoder/embedding/table", vocabulary))) != len(vocabulary):
        raise JaxsltError(
            f"{words} has {len(vocabulary)} tokens, but {checkpoint} was trained with {rows}. "
            "Use the txt.vocab from its model folder."
        )
    expected, found = card.structure().shapes, {name: x.shape for name, x in arrays.items()}
    means = point_values(expected)  # Their gloss head never has a posterior.
    expected = {n: x for n, x in expected.items() if n in means or not n.startswith("params/head/")}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        described = (
            f"{n} is {found.get(n, 'absent')}, not {expected.get(n, 'absent')}" for n in wrong
        )
        raise JaxsltError(
            f"{checkpoint} does not fit {yaml}: {listing(described, 2)}. "
            "Use the config that it was trained with."
        )
    if broken := [name for name, x in arrays.items() if not np.isfinite(x).all()]:
        raise JaxsltError(f"{checkpoint} has non-finite values in {listing(broken, 2)}.")
    return Model(str(checkpoint), card, unflatten_dict(arrays, sep="/"))
