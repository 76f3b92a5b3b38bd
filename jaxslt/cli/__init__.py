"""The command line. Commands import JAX when they run, so that `--help` is instant."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from jaxslt.cli import (
    adapt,
    compare,
    data,
    distill,
    evaluate,
    inspect,
    models,
    split,
    study,
    train,
    translate,
)
from jaxslt.cli.flags import rewrite_record, with_flags
from jaxslt.errors import JaxsltError
from jaxslt.progress import logger

app = typer.Typer(
    help="Sign language translation with a stochastic Transformer. Start with `jaxslt demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(train.demo, train.train, adapt.adapt, evaluate.evaluate, translate.translate),
    *(compare.score, compare.compare, study.study, models.calibrate, models.export),
    *(inspect.info, inspect.inspect),
    *(models.compress, distill.distill, data.extract),
):
    app.command()(command)
app.command("import")(models.import_)
data.app.command()(split.split)
app.add_typer(data.app, name="data")


def _print_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        print("jaxslt", importlib.metadata.version("jaxslt"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str]) -> None:
    """Run a command. An error is printed as one message, and exits with status 1."""
    logger.addFilter(rewrite_record)
    try:
        app(arguments, prog_name="jaxslt")
    except (JaxsltError, OSError) as error:
        print(f"Error: {with_flags(str(error))}", file=sys.stderr)
        raise SystemExit(1) from None
    except MemoryError:
        advice = "Lower the batch size or --max-length, or split the data."
        print(f"Error: out of memory. {advice}", file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        logger.removeFilter(rewrite_record)
