"""Draws figures as SVG. The same numbers always give the same bytes."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxslt.evaluation.assessment import Assessment

T = TypeVar("T")


class RunHistory(Protocol):
    """A run's values at each of its validations."""

    @property
    def step(self) -> Sequence[int]: ...

    @property
    def dev_bleu4(self) -> Sequence[float]: ...

    @property
    def cross_entropy_per_token(self) -> Sequence[float]: ...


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
    axes: Axes,
    groups: Mapping[str, Sequence[T]],
    points: Callable[[T], Iterable[tuple[float, float]]],
    **labels: str,
) -> None:
    """Draw a line through the `points` of each member of each group, in the group's style."""
    legend = {}
    for index, (name, group) in enumerate(groups.items()):
        style = f"C{index % 10}." + ("-", "--", ":")[index % 3]
        for member in group:
            (legend[name],) = axes.plot(*np.transpose(list(points(member))), style, lw=1)
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(legend.values(), legend.keys(), frameon=False)


def learning_curves(runs: Mapping[str, Sequence[RunHistory]]) -> str:
    """Draw dev BLEU-4 and the training loss over the steps, for the runs of each variant."""
    with _figure(3.4) as figure:
        left, right = figure.subplots(1, 2)
        _lines(
            left,
            runs,
            lambda run: zip(run.step, run.dev_bleu4, strict=True),
            xlabel="step",
            ylabel="greedy dev BLEU-4",
        )
        _lines(
            right,
            runs,
            lambda run: zip(run.step, run.cross_entropy_per_token, strict=True),
            xlabel="step",
            ylabel="training cross-entropy per token",
        )
        return _svg(figure)


def confidence(assessments: Mapping[str, Sequence[Assessment]]) -> str:
    """Draw the reliability plot, and beside it BLEU-4 against the share of sentences kept."""
    with _figure(3.6) as figure:
        left, right = figure.subplots(1, 2)
        left.plot([0, 1], [0, 1], color="0.6", lw=1)
        _lines(
            left,
            assessments,
            lambda each: [(part.confidence, part.accuracy) for part in each.reliability],
            xlabel="confidence in the next token",
            ylabel="how often it is right",
        )
        _lines(
            right,
            assessments,
            lambda each: [(point.coverage, point.bleu4) for point in each.coverage],
            xlabel="share of the sentences, the most confident first",
            ylabel="their BLEU-4",
        )
        return _svg(figure)


def attention(
    words: Sequence[str],
    weights: Float[np.ndarray, "words positions"],
    edges: Sequence[int],
    glosses: Sequence[str],
) -> str:
    """Draw a row of attention for each word, scaled to the row's largest weight.

    Position i covers the frames from `edges[i]` to before `edges[i + 1]`. If the source is
    `glosses`, they label the frames.
    """
    with _figure((1.6 if glosses else 0.7) + 0.2 * len(words)) as figure:
        axes = figure.subplots()
        axes.pcolormesh(
            edges,
            np.arange(len(words) + 1) - 0.5,
            weights / weights.max(1, keepdims=True),
            cmap="Blues",
            vmin=0,
            rasterized=True,  # A shape for each cell would make a long clip's page large.
        )
        axes.invert_yaxis()
        axes.set_yticks(range(len(words)), words)
        if glosses:
            axes.set_xticks(np.arange(len(glosses)) + 0.5, glosses, rotation=45, ha="right")
        else:
            axes.set_xlabel("frame")
        return _svg(figure)


def distributions(names: Sequence[str], panels: dict[str, list[list[float]]]) -> str:
    """Draw panels side by side. Each has a row for each name, made from five percentiles."""
    with _figure(0.8 + 0.2 * len(names)) as figure:
        (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        places = np.arange(len(names))
        for axes, (label, percentiles) in zip(row, panels.items(), strict=True):
            least, low, median, high, most = np.transpose(percentiles)
            axes.hlines(places, least, most, "C0", lw=1)
            axes.hlines(places, low, high, "C0", lw=6)
            axes.plot(median, places, "o", color="white", markeredgecolor="C0", markersize=5)
            axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
            if label == "σ" and least.min() > 0:
                # The σ of an unused input is many times that of the other weights.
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
