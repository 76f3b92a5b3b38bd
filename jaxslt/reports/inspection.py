"""The tables and the page of `inspect`."""

import math
from collections.abc import Sequence

from jaxslt.evaluation.inspection import Competition, Layer
from jaxslt.reports.formats import Picture, Table, page


def tables(layers: Sequence[Layer], winners: Sequence[Competition]) -> list[Table]:
    rows = [[layer.name, f"{layer.weights:,}", f"{layer.magnitude[2]:.4f}"] for layer in layers]
    header, caption = ["layer", "weights", "median |μ|"], "Each dense layer's matrix."
    for row, layer in zip(rows, layers, strict=True):
        if layer.sigma and layer.signal:
            row += [f"{layer.sigma[2]:.4f}", f"{layer.signal[2]:.2f}"]
            row += [f"{layer.uncertain:.0%}", str(layer.bits)]
    if layers[0].sigma:
        header += ["median σ", "median |μ|/σ", "|μ| < σ", "bits"]
        caption += " Bits are the paper's t: its σ leaves so many binary places worth keeping."
    competing = Table(
        "Winners",
        "Entropy is 0 bits for a sure winner, and at most that of a toss among a block's units. "
        "A dead unit is its block's likeliest at no position.",
        ["layer", "positions", "entropy", "at most", "units", "dead"],
        [
            [
                *(each.name, f"{each.positions:,}", f"{each.entropy:.2f}"),
                *(f"{math.log2(each.competitors):.2f}", f"{each.units:,}", f"{each.dead:,}"),
            ]
            for each in winners
        ],
    )
    return [Table("Weights", caption, header, rows), *[competing] * bool(winners)]


def report(
    title: str, notes: Sequence[str], layers: Sequence[Layer], winners: Sequence[Competition]
) -> str:
    from jaxslt.reports import plots  # Matplotlib is slow to import, and tables do without it.

    panels = {
        "|μ|": [layer.magnitude for layer in layers],
        "σ": [layer.sigma for layer in layers if layer.sigma],
        "|μ|/σ": [layer.signal for layer in layers if layer.signal],
    }
    picture = Picture(
        "Distributions",
        "A line spans 98% of a layer's weights, a bar the middle half, and a dot is the median.",
        plots.distributions([x.name for x in layers], {k: x for k, x in panels.items() if x}),
    )
    return page(title, notes, [picture, *tables(layers, winners)])
