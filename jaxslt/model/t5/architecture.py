"""The sizes of a T5, and where its weights came from."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from jaxslt.config.schema import Count, Natural, Positive

Depth = Annotated[int, Meta(ge=1, le=1024)]


class Architecture(Struct, frozen=True):
    """What tells one T5 from another.

    Attributes:
        depth: the size of one head. The heads together need not have the model's width.
        gated: whether the activation's result is multiplied by a second projection.
        buckets: the number of relative positions that attention tells apart.
        max_distance: the distance beyond which all positions share one bucket.
        epsilon: that of the norms.
        tied: whether the table of embeddings is the output layer too, as in the first T5.
    """

    width: Count
    heads: Count
    depth: Count
    feed_forward: Count
    encoder_layers: Depth
    decoder_layers: Depth
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"]
    gated: bool
    buckets: Annotated[int, Meta(ge=4, le=4096)]
    max_distance: Annotated[int, Meta(ge=4, le=65536)]
    epsilon: Positive
    tied: bool


class Pretrained(Struct, frozen=True):
    """The language model that a run started from.

    Attributes:
        name: its name on the Hugging Face Hub, or the name of its folder.
        revision: its commit on the Hub, or None for a folder.
        new_letters: how many tokens at the vocabulary's end are letters that it lacked.
    """

    name: str
    revision: str | None
    architecture: Architecture
    new_letters: Natural = 0

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name
