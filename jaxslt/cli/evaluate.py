"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o


@o.decoding
def evaluate(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="A run folder or model file; several form an ensemble."),
    ],
    split: o.Split = None,
    data: o.Data = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose beam and alpha on dev; then score test.")
    ] = False,
    tune_data: Annotated[
        list[Path] | None,
        Option(metavar="MANIFEST", help="Tune on this instead of the model's dev."),
    ] = None,
    confidence: Annotated[
        bool, Option("--confidence", help="Add calibration, and quality against coverage.")
    ] = False,
    diagnose: Annotated[
        bool,
        Option("--diagnose", help="Add scores by signer, length and novelty, and shuffled."),
    ] = False,
    train_data: Annotated[
        Path | None,
        Option(metavar="FILE", help="The training sentences, if the model's have moved."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write both, with plots and every sentence, as an HTML page."),
    ] = None,
    attention: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Clips whose attention the page shows. [default: 4]"),
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    output: o.Output = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Translate a split and score it.

    Decoding options default to the model's config.
    """
    from jaxslt.reports.evaluation import recitation, tables

    o.configure_jax()
    result = jaxslt.evaluate(
        models,
        split=split,
        data=data or None,
        root=root,
        columns=o.columns(column),
        tune=tune,
        tune_data=tune_data or None,
        confidence=confidence,
        diagnose=diagnose,
        train_data=train_data,
        report=report,
        attention=attention,
        output=output,
        **decoding,
    ).to_json()
    if json:
        return o.print_json(result)
    o.print_scores(result)
    print("Decoding: " + ", ".join(f"{name} {value}" for name, value in result["decoding"].items()))
    for line in recitation(result):
        print(line)
    for table in tables(result):
        print(f"\n{table.title}")
        o.print_table(table.header, table.rows)
    return None
