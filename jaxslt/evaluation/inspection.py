"""Looks inside a model: how sure it is of its weights, and how its units compete on data."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxslt import progress
from jaxslt.backend import runtime
from jaxslt.data.batching import Batch, Batches
from jaxslt.data.corpus import Corpus
from jaxslt.data.corpus_examples import CorpusExamples
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.forward import count, forward
from jaxslt.model.lwta import likeliest_winners
from jaxslt.model.network import Network
from jaxslt.model.noise import NO_NOISE
from jaxslt.model.posterior import point_values, posteriors
from jaxslt.model.variables import Variables
from jaxslt.storage.compression.paper_rule import deserved_bits
from jaxslt.trained.card import Model

PERCENTILES = (1, 25, 50, 75, 99)
_BATCH = 8


@dataclasses.dataclass(frozen=True)
class Layer:
    """A dense layer's matrix. Lists hold the 1st, 25th, 50th, 75th and 99th percentile.

    `magnitude` is |μ|, `signal` is |μ|/σ, and `uncertain` the share of weights where that is
    under 1. `bits` is the paper's t. All but the first are None where the weights have no σ.
    """

    name: str
    weights: int
    magnitude: list[float]
    sigma: list[float] | None = None
    signal: list[float] | None = None
    uncertain: float | None = None
    bits: int | None = None


@dataclasses.dataclass(frozen=True)
class Competition:
    """An LWTA layer over so many `positions` of data.

    `entropy` says how uncertain a block's winner is, in bits, averaged over positions and blocks.
    It is 0 if the winner is certain, and log₂(`competitors`) if all are equally likely. `dead`
    counts the units that are never the likeliest winner of their block.
    """

    name: str
    units: int
    competitors: int
    positions: int
    entropy: float
    dead: int


def layers(model: Model) -> list[Layer]:
    """Describe each kernel of a model, those of the encoder first."""
    gaussians, found = posteriors(model.variables["params"]), []
    for path, mean in point_values(model.variables["params"]).items():
        if not path.endswith("/kernel"):
            continue
        layer = Layer(path.removesuffix("/kernel"), mean.size, _percentiles(np.abs(mean)))
        if path in gaussians:
            sigma = np.asarray(gaussians[path].sigma)
            signal = np.abs(mean) / np.maximum(sigma, np.finfo(np.float32).tiny, dtype=np.float64)
            layer = dataclasses.replace(
                layer,
                sigma=_percentiles(sigma),
                signal=_percentiles(signal),
                uncertain=float(np.mean(signal < 1)),
                bits=deserved_bits(sigma),
            )
        found.append(layer)
    return sorted(found, key=lambda layer: _order(layer.name))


def _order(name: str) -> tuple[bool, bool, str]:
    return not name.startswith("encoder"), "embedding" not in name, name


def _percentiles(values: Float[np.ndarray, "inputs outputs"]) -> list[float]:
    return np.percentile(values, PERCENTILES).tolist()


def _tally(network: Network, variables: Variables, batch: Batch) -> dict[str, tuple[Array, Array]]:
    """Return every unit's wins and the winners' summed KL, for each LWTA layer."""
    found: dict[str, tuple[Array, Array]] = {}
    for layer in forward(network, variables, batch, NO_NOISE, count(batch)).winners:
        wins = jnp.where(layer.mask[..., None, None], likeliest_winners(layer.a), 0)
        wins = wins.reshape(-1, *layer.a.shape[-2:]).sum(0)
        name = "/".join(layer.path).removesuffix("/activate")
        earlier_wins, earlier_kl = found.get(name, (0, 0))  # A layer may be called twice.
        found[name] = (earlier_wins + wins, earlier_kl + jnp.where(layer.mask, layer.kl, 0).sum())
    return found


_compiled = runtime.jit(_tally, "network")


def competitions(ensemble: Ensemble, corpus: Corpus) -> list[Competition]:
    """Describe each LWTA layer, with mean weights and with the references given to the decoder."""
    (model,), sources = ensemble.models, ensemble.sources(corpus)
    sentences = [model.card.vocabulary.encode(clip.text) for clip in corpus.clips]
    examples = CorpusExamples(sources.read, sources.lengths, sentences, size=_BATCH, buckets=1)
    batches = Batches(examples, seed=0)
    variables, totals = jax.device_put(model.variables), None
    for number in progress.track(range(batches.per_epoch), "Inspecting", batches.per_epoch):
        tally = _compiled(model.network, variables, batches.at(number, range(_BATCH)))
        tally = jax.tree.map(lambda x: np.asarray(x, np.float64), tally)
        totals = tally if totals is None else jax.tree.map(np.add, totals, tally)
    found = []
    for name, (wins, kl) in (totals or {}).items():
        # The KL to the uniform prior is what the entropy lacks of log U.
        entropy = max(0.0, math.log2(len(wins)) - float(kl / wins.sum()) / math.log(2))
        positions, dead = int(wins[:, 0].sum()), int((wins == 0).sum())
        found.append(Competition(name, wins.size, len(wins), positions, entropy, dead))
    return sorted(found, key=lambda each: _order(each.name))
