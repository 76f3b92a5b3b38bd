"""The `model` keys and the extensions that give the weights of each part their meaning.

Two networks can share a part's weights only if they agree in these. The other keys, such as the
dropouts, only affect training.
"""

from collections.abc import Collection
from typing import NamedTuple

from jaxslt.config.schema import ModelConfig, NetworkPart
from jaxslt.model.extensions import IN_NETWORK

_LAYERS = ("heads", "feed_forward", "activation", "competitors", "feed_forward_scale")
_ENCODER_LAYERS = (*_LAYERS, "encoder_attention_scale")
_KEYS: dict[NetworkPart, tuple[str, ...]] = {
    "input": ("width", "frame_activation", "frame_norm_first"),
    "encoder": ("width", "convolutions", "convolution_frames", "frame_pool", "encoder_layers"),
    "ctc_head": ("width",),
    "bridge": ("pretrained", "width"),
    "text_encoder": ("pretrained", "rank"),
    "embeddings": ("pretrained", "width", "word_activation", "logits_bias"),
    "decoder": ("pretrained", "rank", "width", "decoder_layers", *_LAYERS),
}
# A language model's parts take their sizes from its own config.
_KEYS_WITH_LANGUAGE_MODEL: dict[NetworkPart, tuple[str, ...]] = _KEYS | {
    "embeddings": ("pretrained",),
    "decoder": ("pretrained", "rank"),
}


class PartSettings(NamedTuple):
    """The names of some fields of `ModelConfig`, and of some fields of `Extensions`."""

    keys: list[str]
    extensions: set[str]


def of_network() -> PartSettings:
    """Return the settings that give a whole network's weights their meaning."""
    keys = [key for of_part in _KEYS.values() for key in of_part]
    return PartSettings(list(dict.fromkeys([*keys, *_ENCODER_LAYERS])), set(IN_NETWORK))


def of_parts(
    model: ModelConfig, chosen: Collection[NetworkPart], *, reads_glosses: bool
) -> PartSettings:
    """Return the settings that give the weights of the chosen parts their meaning."""
    of_part = _KEYS_WITH_LANGUAGE_MODEL if model.pretrained else _KEYS
    keys = [key for part in of_part if part in chosen for key in of_part[part]]
    extensions = {"network"}
    if "encoder" in chosen:
        extensions.add("encoder")
        if model.encoder_layers:
            keys += _ENCODER_LAYERS
    if "input" in chosen:
        if reads_glosses:
            keys.append("word_activation")
        if model.activation_of_frames == "lwta":
            keys.append("competitors")
        if model.activation_of_frames == model.activation:
            extensions |= {"activation", "winners"}
    if "activation" in keys:
        extensions |= {"activation", "winners"}
    return PartSettings(list(dict.fromkeys(keys)), extensions)


def value(model: ModelConfig, key: str) -> object:
    """Return the value that a key has in effect. An unset `frame_activation` is `activation`."""
    if key == "frame_activation":
        return model.activation_of_frames
    return getattr(model, key)
