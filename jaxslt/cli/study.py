"""The `study` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli.options import SetOption, configure_jax
from jaxslt.cli.train import exit_when_stopped
from jaxslt.progress import say


def study(
    plan: Annotated[
        str,
        Argument(
            metavar="STUDY",
            help="A study's YAML file; small, best, gloss2text, t5-gloss2text, ablation, poses, "
            "adapt, new-sign or phoenix14t; or a config, to study beside its baseline.",
        ),
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="The study's folder. An existing one resumes.")
    ],
    overrides: SetOption = None,
    measure: Annotated[
        Literal["all", "scores"] | None,
        Option(help="scores leaves out ensembles, sampling, compression, confidence and timing."),
    ] = None,
) -> None:
    """Train several variants over several seeds or signers, and write their tables."""
    from jaxslt.reports.markdown import markdown_table
    from jaxslt.studies import result_tables, results

    configure_jax()
    with exit_when_stopped():
        result = results.from_json(jaxslt.study(plan, out, settings=overrides, measure=measure))
    main_table = result_tables.tables(result)[0]
    print(*result_tables.preamble(result), markdown_table(main_table), sep="\n\n")
    say(f"\nThe report is {out / 'report.html'}, beside results.json, tables.md and tables.tex.")
