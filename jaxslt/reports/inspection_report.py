"""Turns the results of `inspect` into tables and a page."""

import math
from collections.abc import Sequence

from jaxslt.evaluation.inspection import PERCENTILES, Competition, Layer
from jaxslt.reports.sections import Plot, ReportTable

_MEDIAN = PERCENTILES.index(50)


def tables(layers: Sequence[Layer], winners: Sequence[Competition]) -> list[ReportTable]:
    """Return the table of the weights, and that of the winners if there are any."""
    found = [_weights_table(layers)]
    if winners:
        found.append(_winners_table(winners))
    return found


def _weights_table(layers: Sequence[Layer]) -> ReportTable:
    header, caption = ["layer", "weights", "median |μ|"], "Each row is a dense layer's matrix."
    any_sigma = any(layer.sigma for layer in layers)
    if any_sigma:
        header += ["median σ", "median |μ|/σ", "|μ| < σ", "bits"]
        caption += " Bits are the paper's t: the binary places that σ leaves worth keeping."
    rows = []
    for layer in layers:
        row = [layer.name, f"{layer.weights:,}", f"{layer.magnitude[_MEDIAN]:.4f}"]
        if layer.sigma and layer.signal:
            row += [f"{layer.sigma[_MEDIAN]:.4f}", f"{layer.signal[_MEDIAN]:.2f}"]
            row += [f"{layer.uncertain:.0%}", str(layer.bits)]
        elif any_sigma:  # A user's encoder may mix ordinary layers with Gaussian ones.
            row += ["-", "-", "-", "-"]
        rows.append(row)
    return ReportTable("Weights", caption, header, rows)


def _winners_table(winners: Sequence[Competition]) -> ReportTable:
    caption = (
        "The entropy is 0 bits if the winner is certain, and largest if all units of a block are "
        "equally likely. A unit is dead if it is never the likeliest of its block."
    )
    rows = [
        [
            layer.name,
            f"{layer.positions:,}",
            f"{layer.entropy:.2f}",
            f"{math.log2(layer.competitors):.2f}",
            f"{layer.units:,}",
            f"{layer.dead:,}",
        ]
        for layer in winners
    ]
    header = ["layer", "positions", "entropy", "at most", "units", "dead"]
    return ReportTable("Winners", caption, header, rows)


def report(
    title: str, notes: Sequence[str], layers: Sequence[Layer], winners: Sequence[Competition]
) -> str:
    """Return the HTML page, with a figure of the distributions above the tables."""
    from jaxslt.reports import pages, plots  # These are slow to import, and tables do without them.

    gaussian = [layer for layer in layers if layer.sigma]
    drawn = gaussian or layers  # Every panel needs a row for each layer that is drawn.
    panels = {"|μ|": [layer.magnitude for layer in drawn]}
    if gaussian:
        panels["σ"] = [layer.sigma for layer in drawn if layer.sigma]
        panels["|μ|/σ"] = [layer.signal for layer in drawn if layer.signal]
    picture = Plot(
        "Distributions",
        "A line spans 98% of a layer's weights, a bar the middle half, and a dot is the median.",
        plots.distributions([layer.name for layer in drawn], panels),
    )
    return pages.page(title, notes, [picture, *tables(layers, winners)])
