"""Python functions that change the model or its training, without a change to this package."""

import dataclasses
from collections.abc import Callable
from typing import Any

from jaxtyping import Array, Bool, Float

from jaxslt.errors import JaxsltError

IN_NETWORK = ("activation", "winners")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Extensions:
    """A model stores only their names, so they are passed again to load it or resume its run.

    Attributes:
        kl: (μ, σ) -> the KL from N(μ, σ²) to your prior, for each weight or summed.
        activation: x -> y of the same shape, wherever the config's `model.activation` would act.
        winners: (a, gumbel, temperature) -> ξ, the share of each unit that passes. All are
            (..., units, blocks), and `gumbel` is None in deterministic decoding.
        loss: (encoded, mask) -> a further term of the loss, for each clip.
        optimizer: an Optax optimiser with a learning rate of its own. The config's warm-up, decay
            and plateau scale its updates.
    """

    kl: Callable[[Array, Array], Array] | None = None
    activation: Callable[[Array], Array] | None = None
    winners: Callable[[Array, Array | None, float], Array] | None = None
    loss: (
        Callable[[Float[Array, "batch frames width"], Bool[Array, "batch frames"]], Array] | None
    ) = None
    optimizer: Any = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            function = getattr(value, "update", None) if name == "optimizer" else value
            if value is not None and not callable(function):
                wanted = "an Optax optimiser" if name == "optimizer" else "a function"
                raise JaxsltError(f"Extensions.{name} must be {wanted}, not {value!r:.60}.")

    def names(self) -> dict[str, str]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {name: getattr(x, "__name__", type(x).__name__) for name, x in given.items()}

    def for_network(self, used: dict[str, str], model: object) -> "Extensions":
        """Those that a trained network needs. `used` has the names that it was trained with."""
        needed = {name: getattr(self, name) for name in IN_NETWORK if name in used}
        if missing := [name for name, function in needed.items() if function is None]:
            raise JaxsltError(
                f"{model} was trained with the Python function {used[missing[0]]}, which a model "
                f"does not store. In Python, pass extensions=jaxslt.Extensions({missing[0]}=...)."
            )
        return Extensions(**needed)


NONE = Extensions()


def checked(extensions: Any) -> Extensions:
    if not isinstance(extensions, Extensions | None):
        raise JaxsltError("extensions must be a jaxslt.Extensions.")
    return extensions or NONE
