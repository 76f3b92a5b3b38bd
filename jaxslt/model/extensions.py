"""Python functions and modules that change a model or its training from outside this package."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from jaxtyping import Array, Bool, Float, Int

from jaxslt.errors import JaxsltError
from jaxslt.progress import warn

WITH_PARAMETERS = ("encoder", "network")  # These decide which parameters a model has.
IN_NETWORK = ("activation", "winners", *WITH_PARAMETERS)  # A trained model needs these again.


class DecoderOutput(NamedTuple):
    """The sentences of a training batch and what the decoder made of them, for `Extensions.loss`.

    Attributes:
        tokens: the ids of each sentence's tokens, and then that of its end.
        mask: which of those are not padding.
        hidden: the decoder's last state at each token, from the clip and the tokens before it.
        logits: its prediction of each token.
        real: which rows are clips. The others only fill the batch.
    """

    tokens: Int[Array, "batch tokens"]
    mask: Bool[Array, "batch tokens"]
    hidden: Float[Array, "batch tokens width"]
    logits: Float[Array, "batch tokens words"]
    real: Bool[Array, "batch"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Extensions:
    """Your own parts of a model or of its training.

    A model stores only their names, so pass them again to load it or to resume its run.

    Attributes:
        kl: (μ, σ) -> the KL from N(μ, σ²) to your prior, for each weight or summed.
        activation: x -> y of the same shape, wherever the config's `model.activation` would act.
        winners: (a, gumbel, temperature) -> ξ, the share of each unit that passes. All are
            (..., units, blocks), and `gumbel` is None in deterministic decoding.
        loss: (encoded, mask, decoded) -> a further term of the loss, for each clip. `encoded` is
            the encoder's output, and `decoded` is a `DecoderOutput`.
        optimizer: an Optax optimiser with a learning rate of its own. The config's warm-up, decay
            and plateau scale its updates.
        encoder: a Linen module that replaces the encoder of frames. It is built as
            `encoder(width=..., training=...)`, and called as (x, mask, noise) -> (hidden, mask).
        network: a Linen module that replaces the whole network. It is built as
            `network(words=..., labels=..., training=...)`. The manual lists its methods.
    """

    kl: Callable[[Array, Array], Array] | None = None
    activation: Callable[[Array], Array] | None = None
    winners: Callable[[Array, Array | None, float], Array] | None = None
    loss: Callable[[Array, Array, DecoderOutput], Float[Array, "#batch"]] | None = None
    optimizer: Any = None
    encoder: Callable[..., Any] | None = None
    network: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        for role, value in self._given().items():
            if role == "optimizer":
                fits, wanted = callable(getattr(value, "update", None)), "an Optax optimiser"
            elif role in WITH_PARAMETERS:
                fits = callable(value) and not _is_built_module(value)
                wanted = "a Linen module's class, or a functools.partial of one"
            else:
                fits, wanted = callable(value), "a function"
            if not fits:
                raise JaxsltError(f"Extensions.{role} must be {wanted}, not {value!r:.60}.")
        if self.network and (self.encoder or self.activation or self.winners):
            raise JaxsltError(
                "Extensions.network replaces the whole network. "
                "Drop encoder, activation and winners."
            )

    def _given(self) -> dict[str, Any]:
        return {role: value for role, value in vars(self).items() if value is not None}

    def names(self) -> dict[str, str]:
        """Return the name that a model stores for each extension."""
        return {role: _name(value) for role, value in self._given().items()}

    def only(self, roles: Iterable[str]) -> "Extensions":
        """Return these extensions without any but the named ones."""
        return Extensions(**{role: getattr(self, role) for role in roles})

    def for_network(self, stored: dict[str, str], model: object) -> "Extensions":
        """Return the extensions that a trained network needs, given the names that it stored."""
        roles = [role for role in IN_NETWORK if role in stored]
        for role in roles:
            if getattr(self, role) is None:
                raise missing_extension(role, stored, model)
        needed = self.only(roles)
        needed.warn_of_other_names(stored, model)
        return needed

    def warn_of_other_names(self, stored: dict[str, str], model: object) -> None:
        """Warn of each extension whose name is not the one that the model was trained with."""
        for role, value in self._given().items():
            # Models of format 3 name every functools.partial "partial".
            if stored[role] not in (_name(value), type(value).__name__):
                warn(
                    f"{model} was trained with {role}={stored[role]}, but is given "
                    f"{role}={_name(value)}. Unless it was only renamed, the results are wrong."
                )


def missing_extension(role: str, stored: dict[str, str], model: object) -> JaxsltError:
    """Return the error for a model that is used without an extension that it was trained with."""
    kind = "module" if role in WITH_PARAMETERS else "function"
    return JaxsltError(
        f"{model} was trained with the Python {kind} {stored[role]}, which a model does not "
        f"store. In Python, pass extensions=jaxslt.Extensions({role}=...)."
    )


def _name(value: Any) -> str:
    if isinstance(value, functools.partial):
        return _name(value.func)
    return getattr(value, "__name__", type(value).__name__)


def _is_built_module(value: Any) -> bool:
    return hasattr(value, "apply") and not isinstance(value, type)


NONE = Extensions()


def checked(extensions: Any) -> Extensions:
    """Return what a user passed as `extensions`, where None stands for no extension."""
    if not isinstance(extensions, Extensions | None):
        raise JaxsltError("extensions must be a jaxslt.Extensions.")
    return extensions or NONE
