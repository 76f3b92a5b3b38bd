"""The command `evaluate`."""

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
    data: o.Manifests = None,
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
        Option(metavar="FILE", help="Write an HTML page with the scores, sentences and signing."),
    ] = None,
    attention: Annotated[
        int | None,
        Option(metavar="N", help="Clips whose attention the page shows. [default: 4]"),
    ] = None,
    skeletons: Annotated[
        int | None,
        Option(metavar="N", help="Pose clips that the page can play. [default: up to 5 MB]"),
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    fps: o.Fps = None,
    model_fps: o.ModelFps = None,
    aspect_ratio: o.AspectRatio = None,
    output: o.Output = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Translate a split and score it.

    Decoding options default to the model's config.
    """
    from jaxslt.reports import evaluation_report

    o.configure_jax()
    result = jaxslt.evaluate(
        models,
        split=split,
        data=data or None,
        root=root,
        columns=o.columns(column),
        fps=fps,
        model_fps=model_fps,
        aspect_ratio=aspect_ratio,
        tune=tune,
        tune_data=tune_data or None,
        confidence=confidence,
        diagnose=diagnose,
        train_data=train_data,
        report=report,
        attention=attention,
        skeletons=skeletons,
        output=output,
        **decoding,
    )
    if json:
        o.print_json(result.to_json())
        return
    if accuracies := evaluation_report.accuracies(result):
        print("  ".join(f"{label} {value}" for label, value in accuracies.items()))
    else:
        o.print_scores(result)
    print(evaluation_report.describe_decoding(result))
    if result.recitation and not accuracies:
        print(evaluation_report.describe_recitation(result.recitation))
    tables = []  # A report measures these too, but they are printed only on request.
    if confidence and result.confidence:
        tables += evaluation_report.confidence_tables(result.confidence)
    if (diagnose or train_data) and result.diagnosis:
        tables += evaluation_report.diagnosis_tables(result.diagnosis, result)
    for table in tables:
        print(f"\n{table.title}")
        o.print_table(table.header, table.rows)
