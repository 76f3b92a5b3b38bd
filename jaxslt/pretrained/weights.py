"""Reads a pretrained T5's tensors, and puts them into our network's layers."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from jaxtyping import Float, Int

from jaxslt.data.frames import pickles
from jaxslt.errors import JaxsltError, reading
from jaxslt.model.parts import FROZEN
from jaxslt.model.t5.architecture import Architecture
from jaxslt.model.t5.pretrained_layers import GAIN
from jaxslt.pretrained.model_source import ModelSource

Tensors = dict[str, np.ndarray]

_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
_OUTPUT = "lm_head.weight"
# For each kind of block: its module in Transformers, and the tensors of each of our layers.
BLOCKS = {
    "self_attention": ("SelfAttention", {"query_key_value": "q k v", "output": "o"}),
    "cross_attention": ("EncDecAttention", {"query": "q", "key_value": "k v", "output": "o"}),
    "feed_forward": ("DenseReluDense", {"expand": "wi", "output": "wo"}),
}
STACKS = {
    "text_encoder": ("encoder", ["self_attention", "feed_forward"]),
    "decoder": ("decoder", ["self_attention", "cross_attention", "feed_forward"]),
}


def read_tensors(source: ModelSource) -> Tensors:
    """Read all of a model's tensors, from one file or from shards, under Transformers' names."""
    path = source.file(*_FILES)
    if path.suffix != ".json":
        return _read_file(path)
    with reading(path, "an index of shards"):
        shards = sorted(set(json.loads(path.read_bytes())["weight_map"].values()))
        if any(Path(name).name != name for name in shards):
            raise ValueError("it names a file outside its folder")
    return {name: x for shard in shards for name, x in _read_file(source.file(shard)).items()}


def _read_file(path: Path) -> Tensors:
    with reading(path, "a file of weights"):
        if path.suffix == ".safetensors":
            return safetensors.numpy.load_file(path)
        return {name: x.numpy() for name, x in pickles.load(path).items()}


def by_layer(tensors: Tensors, t5: Architecture, rows: Int[np.ndarray, "words"]) -> Tensors:
    """Return the pretrained array of each of our layers, by the layer's path.

    `rows` are the rows of the pretrained tables that our tokens have.
    """
    embedding = tensors[next((name for name in _EMBEDDINGS if name in tensors), _EMBEDDINGS[0])]
    output = tensors.get(_OUTPUT, embedding)
    arrays = {"decoder/embedding": embedding[rows]}
    if not t5.tied:
        arrays["decoder/logits"] = output[rows]
    elif _OUTPUT in tensors and not np.array_equal(output, embedding):
        raise ValueError(f"{_OUTPUT} differs from the embeddings, to which the config ties it")
    for ours, (stack, kinds) in STACKS.items():
        arrays[f"{ours}/norm"] = tensors[f"{stack}.final_layer_norm.weight"]
        first = f"{stack}.block.0.layer.0.SelfAttention"
        arrays[f"{ours}/positions"] = tensors[f"{first}.relative_attention_bias.weight"]
        for number in range(t5.decoder_layers if stack == "decoder" else t5.encoder_layers):
            for place, kind in enumerate(kinds):
                block = _block(tensors, f"{stack}.block.{number}.layer.{place}", kind, t5)
                arrays |= {f"{ours}/{kind}_{number}/{name}": x for name, x in block.items()}
    return arrays


def _block(tensors: Tensors, prefix: str, kind: str, t5: Architecture) -> Tensors:
    module, layers = BLOCKS[kind]
    arrays = {"norm": tensors[f"{prefix}.layer_norm.weight"]}
    for layer, names in layers.items():
        if names == "wi" and t5.gated:
            names = "wi_0 wi_1"
        kernels = [tensors[f"{prefix}.{module}.{name}.weight"].T for name in names.split()]
        arrays[layer] = np.concatenate(kernels, axis=1)
    return arrays


def values_and_gain(
    array: Float[np.ndarray, "*rows columns"],
) -> tuple[Float[np.ndarray, "*rows columns"], Float[np.ndarray, "columns"]]:
    """Split an array as `pretrained_layers` describes. A norm's vector is all gain."""
    array = np.asarray(array, np.float32, order="C")
    if array.ndim == 1:
        return np.ones_like(array), array
    gain = np.sqrt(np.mean(array**2, axis=0)).clip(1e-4)
    return array / gain, gain


def values_path(layer: str, params: Tensors) -> str:
    """Return the path of the parameter that holds a layer's pretrained values."""
    names = ("table", "scale", "full/kernel", f"{FROZEN}/kernel")
    return next(path for name in names if (path := f"{layer}/{name}") in params)


def with_pretrained(
    params: Tensors, source: ModelSource, t5: Architecture, rows: Int[np.ndarray, "words"]
) -> Tensors:
    """Return a new network's flattened parameters with the pretrained values in their places."""
    tensors, params = read_tensors(source), dict(params)
    try:
        for layer, array in by_layer(tensors, t5, rows).items():
            path = values_path(layer, params)
            if array.shape != params[path].shape:
                raise ValueError(f"{layer} has the shape {array.shape}, not {params[path].shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{layer} holds numbers that are not finite")
            params[path], params[f"{layer}/{GAIN}"] = values_and_gain(array)
    except (KeyError, IndexError, ValueError) as error:
        cause = f"it has no tensor {error}" if isinstance(error, KeyError) else error
        raise JaxsltError(
            f"model.pretrained: the weights of {source.location} do not fit its config ({cause}). "
            "It must be a whole T5, with an encoder and a decoder."
        ) from error
    return params
