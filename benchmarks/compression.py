"""Plots size against dev BLEU-4 for each way to compress, and prints the points as JSON.

python benchmarks/compression.py runs/best runs/best-baseline docs/compression.svg
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from flax.traverse_util import unflatten_dict
from matplotlib import rc_context
from matplotlib.figure import Figure

from jaxslt import Translator
from jaxslt.backend import runtime
from jaxslt.evaluation import shrinking, splits
from jaxslt.model.card import Model
from jaxslt.model.posterior import point_values
from jaxslt.storage import compression, model_file, runs
from jaxslt.storage.quantization import quantize

PRECISIONS = (-0.5, 0, 0.5, 1, 1.5, 2, 3)
Curves = dict[str, list[tuple[int, float]]]


def measure(ours: Model, baseline: Model) -> tuple[Curves, dict[str, float]]:
    dev = splits.load(Translator([ours]), "dev")
    means = Model(ours.name, ours.card, unflatten_dict(point_values(ours.arrays), sep="/"))
    methods: dict[str, Iterable[Model]] = {
        "by σ (--max-loss)": (quantize(ours, each) for each in PRECISIONS),
        "the same means, plainly rounded": (quantize(means, each) for each in PRECISIONS),
        "the baseline, plainly rounded": (quantize(baseline, each) for each in PRECISIONS),
        "a width a layer (--extra-bits)": (
            compression.compress(ours, extra_bits=each) for each in (-2, -1, 0, 2)
        ),
        "the paper's rule": [compression.compress(ours, paper=True)],
    }
    curves = {
        name: [(model_file.size(model), shrinking.bleu4(model, dev)) for model in models]
        for name, models in methods.items()
    }
    return curves, {"C0": shrinking.bleu4(ours, dev), "C2": shrinking.bleu4(baseline, dev)}


def plot(curves: Curves, uncompressed: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, points), marker in zip(curves.items(), "os^vD", strict=True):
        sizes, scores = zip(*points, strict=True)
        axes.plot([size / 1000 for size in sizes], scores, marker=marker, ms=4, lw=1, label=name)
    for colour, score in uncompressed.items():
        axes.axhline(score, color=colour, lw=0.8, ls=":")
    top = max(uncompressed.values())
    axes.set(xscale="log", xlabel="file size in kB", ylabel="dev BLEU-4", ylim=(top - 5, top + 1))
    axes.set_xticks(ticks := [200, 300, 500, 1000, 2000], map(str, ticks))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with rc_context({"svg.hashsalt": "jaxslt", "svg.fonttype": "none"}):
        figure.savefig(path, metadata=dict.fromkeys(["Date", "Creator"]))


if __name__ == "__main__":
    runtime.configure()
    *folders, out = map(Path, sys.argv[1:])
    found = measure(*map(runs.load_model, folders))
    print(json.dumps(found, ensure_ascii=False))
    plot(*found, out)
