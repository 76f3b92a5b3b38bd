"""Reads a pretrained model's config.json."""

from typing import Any

import msgspec

from jaxslt.config.schema import Count, Natural
from jaxslt.errors import JaxsltError, reading
from jaxslt.model.t5.architecture import Architecture
from jaxslt.pretrained.model_source import CONFIG, ModelSource

# Each name in a config: its activation, and whether that is gated.
_FEED_FORWARDS = {
    "relu": ("relu", False),
    "gelu": ("gelu", False),
    "gated-gelu": ("gelu_tanh", True),
    "gated-relu": ("relu", True),
    "gated-silu": ("silu", True),
}


class Description(msgspec.Struct, frozen=True):
    """The fields of a config.json that we need, under Transformers' names."""

    model_type: str
    vocab_size: Count
    d_model: int
    d_kv: int
    d_ff: int
    num_heads: int
    num_layers: int
    num_decoder_layers: int | None = None
    feed_forward_proj: str | None = None
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    layer_norm_epsilon: float = 1e-6
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None
    pad_token_id: Natural = 0
    eos_token_id: Natural = 1
    decoder_start_token_id: Natural | None = None

    def architecture(self) -> Architecture:
        """Return the sizes of the network."""
        is_mt5 = self.model_type == "mt5"
        name = self.feed_forward_proj or ("gated-gelu" if is_mt5 else "relu")
        if name not in _FEED_FORWARDS:
            raise ValueError(f"its feed_forward_proj, {name}, is not one that jaxslt has")
        activation, gated = _FEED_FORWARDS[name]
        # Transformers 5 calls every model tied, and marks the first T5 by `scale_decoder_outputs`.
        tied = self.tie_word_embeddings and self.scale_decoder_outputs is not False and not is_mt5
        sizes = {
            "width": self.d_model,
            "heads": self.num_heads,
            "depth": self.d_kv,
            "feed_forward": self.d_ff,
            "encoder_layers": self.num_layers,
            "decoder_layers": self.num_decoder_layers or self.num_layers,
            "activation": activation,
            "gated": gated,
            "buckets": self.relative_attention_num_buckets,
            "max_distance": self.relative_attention_max_distance,
            "epsilon": self.layer_norm_epsilon,
            "tied": tied,
        }
        return msgspec.convert(sizes, Architecture)


def read_description(source: ModelSource) -> Description:
    """Read a model's config, and refuse an architecture that is not T5's."""
    path = source.file(CONFIG)
    with reading(path, "the config of a T5"):
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if (kind := fields.get("model_type")) not in ("t5", "mt5"):
            raise JaxsltError(
                f"model.pretrained: {source.location} has the architecture {kind}. jaxslt has T5, "
                "T5 v1.1, Flan-T5 and mT5. Name one of those, such as google/flan-t5-small."
            )
        description = msgspec.convert(fields, Description)
        description.architecture()
    return description
