"""The protocol through which training, search, storage and compression know a network."""

from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.noise import Noise

Source = Shaped[Array, "batch frames *features"]  # Feature vectors, or the ids of glosses.
Hidden = Float[Array, "batch positions width"]
TokenStates = Float[Array, "batch tokens width"]
Mask = Bool[Array, "batch positions"]  # False at padding.
Beams = Int[Array, "batch beams"]
Context = Any  # Any tree of arrays: what a network's decoder needs of the encoded clips.
Cache = Any  # Any tree of arrays: what a network's decoder keeps of the tokens so far.


class Encoding(NamedTuple):
    """The result of `Network.encode`. The mask says which of the encoder's positions are real."""

    context: Context
    mask: Mask
    ctc_logits: Float[Array, "batch positions labels"] | None
    hidden: Hidden


class TokenAxis(NamedTuple):
    """The axis along which a parameter has an entry for each token of a vocabulary."""

    vocabulary: Literal["words", "glosses", "labels", "new_letters"]
    axis: int


class Mode(NamedTuple):
    """How our networks run.

    Training uses `model.train_temperature`. Unless `frozen_statistics` is set, its batch norms use
    the batch's statistics, summed over `axis_name`.
    """

    training: bool = False
    axis_name: str | None = None
    extensions: Extensions = NONE
    frozen_statistics: bool = False

    @property
    def uses_batch_statistics(self) -> bool:
        return self.training and not self.frozen_statistics


@runtime_checkable
class Network(Protocol):
    """A Linen module that turns a clip into the logits of a sentence's tokens."""

    def encode(self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Encoding:
        """Encode a batch of clips. A plain tuple of the same four values will do."""

    def decode(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        context: Context,
        noise: Noise,
    ) -> tuple[Float[Array, "batch tokens words"], TokenStates]:
        """Return the logits of the token after each given one, and the decoder's last states."""

    def init_cache(self, context: Context, beam: int, max_length: int) -> Cache:
        """Return the cache with which a search begins."""

    def step(
        self,
        tokens: Beams,
        parents: Beams,
        position: Int[Array, ""],
        cache: Cache,
        context: Context,
        noise: Noise,
    ) -> tuple[Float[Array, "batch beams words"], Cache, Float[Array, "batch beams positions"]]:
        """Decode one more token of each beam, which continues the beam that `parents` names.

        Returns the next token's logits, the new cache, and the attention to the clip. An output
        layer with ordinary weights may take `noise.mean_over_samples` of its input, to save time.
        """

    def token_axes(self) -> dict[str, TokenAxis]:
        """Name the parameters that have an entry for each token, by paths such as "head/bias".

        Fine-tuning reorders them for a new vocabulary, and Muon leaves them to Adam.
        """

    def __hash__(self) -> int:
        """Identify the network among compiled programs. Linen provides this."""

    def init(self, *args: Any, **kwargs: Any) -> Any:
        """Create the variables. Linen provides this."""

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        """Call a method with given variables. Linen provides this."""
