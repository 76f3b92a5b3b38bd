"""Figure 1: the variants' learning curves, one line a seed."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_PANELS = {
    "dev_bleu4": "greedy dev BLEU-4",
    "cross_entropy_per_token": "training cross-entropy a token",
}


def learning_curves(variants: dict[str, Any]) -> str:
    """An SVG image, the same for the same results."""
    with matplotlib.rc_context({"svg.hashsalt": "jaxslt", "svg.fonttype": "none", "font.size": 10}):
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        for axes, (key, label) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
            legend = {}
            for index, (name, variant) in enumerate(variants.items()):
                style = {"color": f"C{index % 10}", "linestyle": ("-", "--", ":")[index % 3]}
                for curve in variant["curves"]:
                    (legend[name],) = axes.plot(
                        curve["step"], curve[key], marker=".", lw=1, **style
                    )
            axes.set(xlabel="step", ylabel=label)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
            axes.legend(legend.values(), legend.keys(), frameon=False)
        image = io.StringIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return image.getvalue()
