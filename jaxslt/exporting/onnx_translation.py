"""The second half of a model's ONNX graph: the network, the search and the confidences."""

import functools
import sys
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxslt.confidence import calibration, thresholds
from jaxslt.data.vocabulary import EOS
from jaxslt.exporting.onnx_graph import Graph, Size, Tensor
from jaxslt.exporting.onnx_source import Source
from jaxslt.exporting.onnx_tracing import trace
from jaxslt.inference import predictive, sampler, teacher_forcing
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.search import IMPOSSIBLE


class Translation(NamedTuple):
    """Two sets of outputs for a graph. Each has `tokens` and their `confidence`.

    Attributes:
        found: the search's best sentence with its `</s>`, even if it is withheld.
        written: what the user gets. It has no `</s>`, and is empty if it is withheld.
    """

    found: dict[str, Tensor]
    written: dict[str, Tensor]


def add_translation(graph: Graph, ensemble: Ensemble, source: Source) -> Translation:
    """Add a prepared clip's translation to a graph, with the samples that `translate` draws."""
    # Unlike the engine, a graph cannot draw weights as it runs, so they are all drawn now.
    draw = functools.partial(sampler.prepare, ensemble.models, memory=sys.maxsize)
    scoring, options = draw(ensemble.options), sampler.options_of_search(ensemble.options)
    searching = scoring if options == ensemble.options else draw(options)
    translate = functools.partial(_translate, ensemble, searching, scoring, source.length)
    tokens, confidence, *masks = trace(graph, translate, source.padded, source.is_usable)

    def chosen(values: Tensor, mask: Tensor) -> Tensor:
        return Tensor(graph.add("Compress", values.value, mask.value), values.dtype, ["length"])

    return Translation(
        *(
            {"tokens": chosen(tokens, mask), "confidence": chosen(confidence, mask)}
            for mask in masks
        )
    )


def _translate(
    ensemble: Ensemble,
    searching: sampler.SampleGroups,
    scoring: sampler.SampleGroups,
    length: Size,
    source: Float[Array, "padded features"],
    is_usable: Bool[Array, ""],
) -> tuple[Array, ...]:
    """Return the best sentence's padded tokens and confidences, and the masks of `Translation`.

    The samples `searching` find the sentence, and `scoring` give its confidences.
    """
    options = ensemble.options
    ctc_weight = jnp.float32(options.ctc_weight) if options.ctc_weight else None
    lengths = jnp.asarray(length)[None]

    def encode(groups: sampler.SampleGroups) -> predictive.Encoded:
        return predictive.encode_clips(groups, source[None], lengths, options.samples, ctc_weight)

    encoded = encode(searching)
    alpha, limits = jnp.float32(options.alpha), predictive.search_limits([ensemble.card])
    best = predictive.search_sentences(searching, encoded, alpha, options, limits)
    tokens = best.tokens[0, 0]
    is_end = tokens == EOS
    is_found = is_end.cumsum() - is_end == 0
    count = is_found.sum()

    if scoring is not searching:
        encoded = encode(scoring)
    forced = teacher_forcing.force_batch(scoring, encoded, tokens[None, None], count)
    confidence = calibration.calibrated(calibration.curves_of(ensemble), forced.given[0, 0])
    mean_confidence = jnp.where(is_found, confidence, 0).sum() / count
    is_sure = mean_confidence >= thresholds.threshold_in_force(ensemble, None)
    is_finite = best.scores[0, 0] > IMPOSSIBLE / 10
    return tokens, confidence, is_found, is_found & ~is_end & is_sure & is_finite & is_usable
