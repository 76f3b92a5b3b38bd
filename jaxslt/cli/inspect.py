"""`info` and `inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import jaxslt
from jaxslt.cli import options as o


def info(model: o.ModelPath, json: o.Json = False) -> None:
    """Show a model's size, inputs, best step, scores and config."""
    import yaml

    from jaxslt.reports.evaluation import METRICS

    found = jaxslt.info(model)
    if json:
        return o.print_json(found)
    best = found.best_step and f"{found.best_step:,}, by {found.config['train']['select_by']}"
    names = METRICS | {"loss": "loss a token"}
    lines = {
        "Size": f"{found.parameters:,} parameters, {found.bytes:,} bytes",
        "Weights": found.weights,
        "Inputs": found.inputs,
        "Outputs": f"{found.vocabulary:,} tokens",
        "CTC head": found.ctc_labels and f"{found.ctc_labels:,} labels",
        "Confidences": "calibrated" if found.calibrated else "not calibrated",
        "Threshold": None if found.min_confidence is None else f"{found.min_confidence:.3f}",
        "Extensions": ", ".join(f"{role} {name}" for role, name in found.extensions.items()),
        "Step": found.step and f"{found.step:,} of {found.last_step:,}",
        "Best step": best,
        "Dev, greedy": ", ".join(
            f"{names[k]} {found.scores[k]:.2f}" for k in names if k in found.scores
        ),
    }
    print(*(f"{name + ':':13}{text}" for name, text in lines.items() if text), sep="\n")
    config = yaml.safe_dump(
        found.config, sort_keys=False, allow_unicode=True, default_flow_style=None, width=90
    )
    return print(f"\n{config}", end="")


def inspect(
    model: o.ModelPath,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page with the distributions.")
    ] = None,
    split: o.Split = None,
    data: o.Data = None,
    root: o.Root = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Show each layer's σ, |μ|/σ and bits; with data, its winner entropy and dead units."""
    from jaxslt.reports.inspection import tables

    o.configure_jax()
    found = jaxslt.inspect(
        model, split=split, data=data or None, root=root, columns=o.columns(column), report=report
    )
    if json:
        return o.print_json(found)
    for number, table in enumerate(tables(found.layers, found.winners)):
        print("\n" * bool(number) + table.title)
        o.print_table(table.header, table.rows)
    return None
