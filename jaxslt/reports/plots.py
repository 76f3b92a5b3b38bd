"""Figures as SVG, the same for the same numbers."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Json = dict[str, Any]
_PANELS = {
    "dev_bleu4": "greedy dev BLEU-4",
    "cross_entropy_per_token": "training cross-entropy a token",
}


@contextlib.contextmanager
def _figure(height: float) -> Iterator[Figure]:
    settings: Any = {"svg.hashsalt": "jaxslt", "svg.fonttype": "none", "text.parse_math": False}
    with matplotlib.rc_context(settings | {"font.size": 10}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser's fonts draw the text.
        yield Figure(figsize=(9, height), layout="constrained")


def _svg(figure: Figure) -> str:
    image = io.StringIO()
    figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return image.getvalue()


def _lines(
    axes: Axes, groups: dict[str, list[Json]], points: Callable[[Json], Any], **labels: str
) -> None:
    """A line for each member of a group, and a style for each group."""
    legend = {}
    for index, (name, group) in enumerate(groups.items()):
        style = f"C{index % 10}." + ("-", "--", ":")[index % 3]
        for member in group:
            (legend[name],) = axes.plot(*np.transpose(points(member)), style, lw=1)
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(legend.values(), legend.keys(), frameon=False)


def learning_curves(variants: Json) -> str:
    groups = {name: variant["curves"] for name, variant in variants.items()}

    def panel(axes: Axes, key: str) -> None:
        def points(curve: Json) -> Any:
            return list(zip(curve["step"], curve[key], strict=True))

        _lines(axes, groups, points, xlabel="step", ylabel=_PANELS[key])

    with _figure(3.4) as figure:
        for axes, key in zip(figure.subplots(1, 2), _PANELS, strict=True):
            panel(axes, key)
        return _svg(figure)


def confidence(assessments: dict[str, list[Json]]) -> str:
    """The reliability plot, and quality against coverage."""
    with _figure(3.6) as figure:
        left, right = figure.subplots(1, 2)
        left.plot([0, 1], [0, 1], color="0.6", lw=1)
        _lines(
            left,
            assessments,
            lambda each: [(part["confidence"], part["accuracy"]) for part in each["reliability"]],
            xlabel="confidence in the next token",
            ylabel="how often it is right",
        )
        _lines(
            right,
            assessments,
            lambda each: [(kept["coverage"], kept["bleu4"]) for kept in each["coverage"]],
            xlabel="share of the sentences, the most confident first",
            ylabel="their BLEU-4",
        )
        return _svg(figure)


def attention(
    words: Sequence[str],
    weights: Float[np.ndarray, "words positions"],
    stride: int,
    glosses: Sequence[str],
) -> str:
    """A row for each word, scaled to its largest weight. Columns are frames, or the glosses."""
    with _figure((1.6 if glosses else 0.7) + 0.2 * len(words)) as figure:
        axes = figure.subplots()
        axes.imshow(
            weights / weights.max(1, keepdims=True),
            cmap="Blues",
            vmin=0,
            aspect="auto",
            interpolation="none",
            extent=(0, weights.shape[1] * stride, len(words) - 0.5, -0.5),
        )
        axes.set_yticks(range(len(words)), words)
        if glosses:
            axes.set_xticks(np.arange(len(glosses)) + 0.5, glosses, rotation=45, ha="right")
        else:
            axes.set_xlabel("frame")
        return _svg(figure)


def distributions(names: Sequence[str], panels: dict[str, list[list[float]]]) -> str:
    """In each panel, a row of five percentiles for each name."""
    with _figure(0.8 + 0.2 * len(names)) as figure:
        (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        places = np.arange(len(names))
        for axes, (label, percentiles) in zip(row, panels.items(), strict=True):
            least, low, median, high, most = np.transpose(percentiles)
            axes.hlines(places, least, most, "C0", lw=1)
            axes.hlines(places, low, high, "C0", lw=6)
            axes.plot(median, places, "o", color="white", markeredgecolor="C0", markersize=5)
            axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
            if label == "σ" and least.min() > 0:  # That of an unused input is many times the rest.
                axes.set_xscale("log")
                axes.set_xlim(
                    10 ** np.floor(np.log10(least.min())), 10 ** np.ceil(np.log10(most.max()))
                )
                axes.xaxis.set_major_formatter("{x:g}")
                axes.tick_params("x", which="minor", labelbottom=False)
            else:
                axes.set_xlim(0)
                axes.locator_params("x", nbins=4)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        row[0].set_yticks(places, names, fontsize=8)
        return _svg(figure)
