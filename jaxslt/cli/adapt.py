"""The `adapt` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.cli.train import RunFolder, exit_when_stopped
from jaxslt.progress import say


def adapt(
    model: o.ModelPath,
    data: Annotated[
        list[Path],
        Option(metavar="MANIFEST", help="The new clips; repeat to join features by id."),
    ],
    out: RunFolder,
    replay: Annotated[
        list[Path] | None,
        Option(metavar="MANIFEST", help="The model's own training clips, to mix with them."),
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    aspect_ratio: Annotated[
        str | None, Option(metavar="W:H", help="The images' shape, for points in other units.")
    ] = None,
    model_fps: o.ModelFps = None,
    overrides: o.SetOption = None,
) -> None:
    """Tune a trained model on a few clips of a new signer or of new signs."""
    o.configure_jax()
    with exit_when_stopped():
        jaxslt.adapt(
            model,
            out,
            data=data,
            replay=replay or None,
            root=root,
            columns=o.columns(column),
            aspect_ratio=aspect_ratio,
            model_fps=model_fps,
            settings=overrides,
        )
    say(f"The adapted model is {out}. Score it on other clips than these.")
