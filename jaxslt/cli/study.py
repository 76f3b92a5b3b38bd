"""`study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jaxslt
from jaxslt.cli.options import Overrides, configure_jax
from jaxslt.cli.train import exit_when_stopped
from jaxslt.progress import say


def study(
    plan: Annotated[
        str,
        Argument(
            metavar="STUDY",
            help="A study's YAML file; small, best, gloss2text, ablation, poses or phoenix14t; or "
            "a config, to study beside its baseline.",
        ),
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="The study's folder. An existing one resumes.")
    ],
    overrides: Overrides = None,
) -> None:
    """Train variants × seeds and write the paper's tables, or train folds by signer."""
    from jaxslt.reports.documents import markdown_table
    from jaxslt.studies import tables

    configure_jax()
    with exit_when_stopped():
        results = jaxslt.study(plan, out, settings=overrides)
    print(*tables.preamble(results), markdown_table(tables.tables(results)[0]), sep="\n\n")
    say(f"\nThe report is {out / 'report.html'}, beside results.json, tables.md and tables.tex.")
