"""One pass of a batch through a network, with the sentences given (teacher forcing)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Bool, Float

from jaxslt.data.batching import Batch
from jaxslt.data.vocabulary import PAD
from jaxslt.errors import JaxsltError
from jaxslt.model.extensions import DecoderOutput
from jaxslt.model.layers import Params
from jaxslt.model.lwta import COMPETITIONS, KL, LWTA
from jaxslt.model.network import Encoding, Network
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import GaussianDense
from jaxslt.model.variables import Variables, watching_layers


class Counts(NamedTuple):
    """How many sentences, frames, encoder positions and tokens a batch has, without padding."""

    sentences: Float[Array, ""]
    frames: Float[Array, ""]
    positions: Float[Array, ""]
    tokens: Float[Array, ""]


class LayerWinners(NamedTuple):
    """An LWTA layer's logits `a` and its KL, at each place where it acted.

    `mask` says which places are not padding, and `count` how many those are in the whole batch.
    """

    path: tuple[str, ...]
    role: str
    a: Float[Array, "*places units blocks"]
    kl: Float[Array, "*places"]
    mask: Bool[Array, "*places"]
    count: Float[Array, ""]  # type: ignore[assignment]

    @property
    def outputs(self) -> Float[Array, ""]:
        """The number of the layer's output values in the whole batch, without padding."""
        return (self.a.size // self.kl.size) * self.count


class Forward(NamedTuple):
    """All that the loss needs of a pass through a network.

    Attributes:
        roles: each Gaussian layer's role, by its path.
        batch_stats: the new running statistics of the batch norms.
        counts: those of the whole batch, of which this pass may have seen only a part.
    """

    encoding: Encoding
    decoded: DecoderOutput
    winners: list[LayerWinners]
    roles: dict[str, str]
    batch_stats: Params
    counts: Counts

    def role_of(self, parameter: str) -> str:
        """Return the role of the layer that holds the parameter at this path."""
        return self.roles.get(parameter.rpartition("/")[0], "")


def count(batch: Batch, downsampling: int = 1) -> Counts:
    """Return a batch's counts. `downsampling` frames make one position of the encoder."""
    frames = batch.lengths
    each = (frames > 0, frames, -(-frames // downsampling), batch.tokens[..., 1:] != PAD)
    return Counts(*(jnp.sum(x).astype(jnp.float32) for x in each))


def forward(
    network: Network, variables: Variables, batch: Batch, noise: Noise, counts: Counts
) -> Forward:
    """Encode the clips and decode their sentences. `counts` are those of the whole batch."""
    inputs, targets = jnp.asarray(batch.tokens[:, :-1]), jnp.asarray(batch.tokens[:, 1:])
    frame_mask = jnp.arange(batch.source.shape[1])[None] < batch.lengths[:, None]
    token_mask = targets != PAD

    def call(method: str, variables: Variables, *arguments: Any) -> Any:
        rngs = {}
        if noise.dropout is not None:  # For `nn.Dropout`. Each part of a batch gets its own key.
            rngs["dropout"] = jax.random.fold_in(noise.dropout, batch.rows[0])
        mutable = [COMPETITIONS, KL, "batch_stats"]
        return network.apply(
            variables, *arguments, noise, method=method, rngs=rngs, mutable=mutable
        )

    with watching_layers() as calls:
        result, by_encoder = call("encode", variables, batch.source, frame_mask)
        encoding = Encoding(*result)
        variables = variables | {"batch_stats": by_encoder.get("batch_stats", {})}
        (logits, hidden), by_decoder = call(
            "decode", variables, inputs, token_mask, encoding.context
        )

    competing = [layer for layer, _ in calls if isinstance(layer, LWTA)]
    _require_winners(competing, by_encoder, by_decoder)
    source_masks = [(frame_mask, counts.frames), (encoding.mask, counts.positions)]
    return Forward(
        encoding,
        DecoderOutput(targets, token_mask, hidden, logits, jnp.asarray(batch.lengths) > 0),
        _winners(by_encoder, source_masks) + _winners(by_decoder, [(token_mask, counts.tokens)]),
        {"/".join(x.path): x.role for x, _ in calls if isinstance(x, GaussianDense)},
        by_decoder.get("batch_stats", {}),
        counts,
    )


def _require_winners(layers: list[LWTA], *sown: Variables) -> None:
    """Refuse a network in which an LWTA layer's KL would be missing from the loss.

    Under `nn.scan` or `nn.vmap`, Linen drops what a layer sows unless its collection is listed.
    """
    for collection in (KL, COMPETITIONS):
        paths = {path[:-1] for each in sown for path in flatten_dict(each.get(collection, {}))}
        if lost := [layer for layer in layers if layer.path not in paths]:
            raise JaxsltError(
                f"The winners' KL of {'/'.join(lost[0].path)} cannot reach the loss. List "
                f'"{KL}" and "{COMPETITIONS}" in the `variable_axes` of the nn.scan or nn.vmap '
                "around that layer. For a stack of layers, write "
                f'variable_axes={{"params": 0, "{KL}": 2, "{COMPETITIONS}": 2}}.'
            )


_CountedMask = tuple[Bool[Array, "batch _"], Float[Array, ""]]  # The masks differ in length.


def _winners(sown: Variables, masks: list[_CountedMask]) -> list[LayerWinners]:
    """Gather what the LWTA layers have sown, and give each layer the mask of its places."""
    found = []
    kls = flatten_dict(sown.get(KL, {}))
    for (*path, role), calls in flatten_dict(sown.get(COMPETITIONS, {})).items():
        for a, kl in zip(calls, kls[*path, "winners"], strict=True):
            found.append(LayerWinners(tuple(path), role, a, kl, *_mask_for(kl.shape, masks)))
    return found


def _mask_for(places: tuple[int, ...], masks: list[_CountedMask]) -> tuple[Array, Array]:
    """Return the mask of a layer that acts on axes (batch, time, ...), and its count.

    A layer inside a user's encoder may have a length of its own, for which the first mask is
    resampled. A layer with other axes counts all of its places.
    """
    mask, total = masks[0]
    batch, length = mask.shape
    if len(places) < 2 or places[0] != batch:
        everywhere = jnp.ones(places, bool)
        return everywhere, total * everywhere.size / mask.size
    if fitting := [each for each in masks if each[0].shape == places[:2]]:
        mask, total = fitting[0]
    else:
        mask, total = (
            mask[:, jnp.arange(places[1]) * length // places[1]],
            total * places[1] / length,
        )
    spread = jnp.broadcast_to(jnp.expand_dims(mask, range(2, len(places))), places)
    return spread, total * (spread.size // mask.size)
