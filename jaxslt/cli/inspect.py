"""The commands `info` and `inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.scoring.metrics import CHARACTER_ERROR_RATE, METRICS


def info(model: o.ModelPath, json: o.Json = False) -> None:
    """Show a model's size, inputs, best step, scores and config."""
    import yaml

    found = jaxslt.info(model)
    if json:
        o.print_json(found)
        return
    lines = {
        "Size": f"{found.parameters:,} parameters, {found.bytes:,} bytes",
        "Weights": found.weights,
        "Inputs": found.inputs,
        "Outputs": f"{found.vocabulary:,} tokens",
    }
    if found.pretrained:
        lines["Pretrained"] = found.pretrained
    if found.ctc_labels:
        lines["CTC head"] = f"{found.ctc_labels:,} labels"
    lines["Confidences"] = "calibrated" if found.calibrated else "not calibrated"
    if found.min_confidence is not None:
        lines["Threshold"] = f"{found.min_confidence:.3f}"
    if found.extensions:
        lines["Extensions"] = ", ".join(f"{role} {name}" for role, name in found.extensions.items())
    if found.step:
        lines["Step"] = f"{found.step:,} of {found.last_step:,}"
    if found.best_step:
        lines["Best step"] = f"{found.best_step:,}, by {found.config['train']['select_by']}"
    if found.scores:
        labels = {name: metric.label for name, metric in METRICS.items()}
        if found.error_unit == "character":
            labels["wer"] = CHARACTER_ERROR_RATE
        labels["loss"] = "loss per token"
        lines["Dev, greedy"] = ", ".join(
            f"{labels[name]} {found.scores[name]:.2f}" for name in labels if name in found.scores
        )
    for name, text in lines.items():
        print(f"{name + ':':13}{text}")
    config = yaml.safe_dump(
        found.config, sort_keys=False, allow_unicode=True, default_flow_style=None, width=90
    )
    print(f"\n{config}", end="")


def inspect(
    model: o.ModelPath,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page with the distributions.")
    ] = None,
    split: o.Split = None,
    data: o.Manifests = None,
    root: o.Root = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Show each layer's σ, |μ|/σ and bits; with data, its winner entropy and dead units."""
    from jaxslt.reports.inspection_report import tables

    o.configure_jax()
    found = jaxslt.inspect(
        model, split=split, data=data or None, root=root, columns=o.columns(column), report=report
    )
    if json:
        o.print_json(found)
        return
    for number, table in enumerate(tables(found.layers, found.winners)):
        if number > 0:
            print()
        print(table.title)
        o.print_table(table.header, table.rows)
