"""The `distill` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.cli.train import RunFolder, exit_when_stopped
from jaxslt.progress import say


def distill(
    teachers: Annotated[
        list[Path], Argument(metavar="MODEL...", help="The teachers: run folders or model files.")
    ],
    out: RunFolder,
    config: Annotated[
        str | None,
        Option("--config", metavar="CONFIG", help="The student's, if not the first teacher's."),
    ] = None,
    overrides: o.SetOption = None,
    beam: Annotated[int | None, Option(metavar="K", help="The teachers' beam size.")] = None,
    alpha: Annotated[float | None, Option(metavar="A", help="Their length penalty.")] = None,
) -> None:
    """Train one model on an ensemble's translations beside the references."""
    o.configure_jax()
    with exit_when_stopped():
        end = jaxslt.distill(
            teachers, out, config=config, settings=overrides, beam=beam, alpha=alpha
        )
    say(f"{out} is at step {end.step}.")
