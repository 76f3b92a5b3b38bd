"""Plots size against the change in dev BLEU-4 for each way to compress, and prints the points.

python benchmarks/file_sizes.py runs/best docs/results/compression.svg [runs/best-baseline]
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from flax.traverse_util import unflatten_dict
from matplotlib import rc_context
from matplotlib.figure import Figure
from msgspec.structs import replace

from jaxslt.backend import runtime
from jaxslt.data.corpus import Corpus
from jaxslt.evaluation.evaluate import evaluate
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.model.posterior import point_values
from jaxslt.storage import model_file, runs
from jaxslt.storage.compression import paper_rule
from jaxslt.storage.compression.quantization import quantize
from jaxslt.trained.card import Model

PRECISIONS = (0, 0.5, 1, 1.5, 2, 3)
Curves = dict[str, list[tuple[int, float]]]


def greedy(model: Model) -> Model:
    """Return the model with a greedy and deterministic search, so that no draw adds noise."""
    config = model.card.config
    decode = replace(config.decode, beam=1, deterministic=True)
    card = replace(model.card, config=replace(config, decode=decode))
    return Model(model.name, card, model.variables)


def bleu4(model: Model, dev: Corpus) -> float:
    return evaluate(Ensemble([model]), dev, recognize=False).bleu4


def measure(model: Model, baseline: Model | None = None) -> Curves:
    card, dev = model.card, open_split(model.card, "dev")
    means = Model(model.name, card, unflatten_dict(point_values(model.arrays), sep="/"))
    by_rank = np.arange(len(card.vocabulary)).clip(16) ** -0.75  # The commonest come first.
    methods: dict[str, Iterable[Model]] = {
        "by the posterior (--max-loss)": (quantize(model, x) for x in PRECISIONS),
        "plain rounding": (quantize(means, x) for x in PRECISIONS),
        "by word frequency": (quantize(means, x, by_rank) for x in PRECISIONS),
        "a width a layer (--extra-bits)": (
            paper_rule.compress(model, extra_bits=x) for x in (-3, -2, -1, 0, 2)
        ),
        "the paper's rule": [paper_rule.compress(model, paper=True)],
    }

    def curve(reduced: Iterable[Model], before: float) -> list[tuple[int, float]]:
        return [(model_file.size(each), bleu4(each, dev) - before) for each in reduced]

    before = bleu4(model, dev)
    curves = {name: curve(models, before) for name, models in methods.items()}
    if baseline:
        rounded = (quantize(baseline, x) for x in PRECISIONS)
        curves["the baseline, plain rounding"] = curve(rounded, bleu4(baseline, dev))
    return curves


def plot(curves: Curves, path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, points), marker in zip(curves.items(), "os^vDx", strict=False):
        sizes, scores = zip(*points, strict=True)
        axes.plot([size / 1000 for size in sizes], scores, marker=marker, ms=4, lw=1, label=name)
    axes.axhline(0, color="gray", lw=0.8, ls=":", label="uncompressed")
    axes.set(xscale="log", xlabel="file size in kB", ylabel="change in greedy dev BLEU-4")
    axes.set_ylim(-6, 1)
    axes.set_xticks(ticks := [200, 300, 500, 1000, 2000], map(str, ticks))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with rc_context({"svg.hashsalt": "jaxslt", "svg.fonttype": "none"}):
        figure.savefig(path, metadata=dict.fromkeys(["Date", "Creator"]))


if __name__ == "__main__":
    runtime.configure()
    run, out, *baseline = map(Path, sys.argv[1:])
    found = measure(*(greedy(runs.load_model(each)) for each in (run, *baseline)))
    print(json.dumps(found, ensure_ascii=False))
    plot(found, out)
