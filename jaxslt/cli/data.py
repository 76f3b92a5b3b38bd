"""The commands `data check` and `extract`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.cli.flags import with_flags
from jaxslt.errors import counted, listing
from jaxslt.progress import say

app = typer.Typer(help="Check or split a corpus.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    target: Annotated[
        str, Argument(metavar="MANIFEST_OR_CONFIG", help="A table, a folder or a config.")
    ],
    source: Annotated[
        Literal["frames", "gloss"] | None, Option(help="What the model will read.")
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    overrides: o.SetOption = None,
    page: Annotated[
        Path | None,
        Option("--report", metavar="FILE.html", help="A page that plays some stitched sentences."),
    ] = None,
    json: o.Json = False,
) -> None:
    """Report a corpus's figures and every problem. Exits with 1 if there is a problem."""
    report = jaxslt.check_data(
        target, source=source, root=root, columns=o.columns(column), settings=overrides, report=page
    )
    splits = [dataclasses.asdict(figures) for figures in report.splits.values()]
    first = splits[0] if splits else {}
    if json:
        totals = {key: sum(split[key] for split in splits) for key in ("clips", "frames")}
        o.print_json(first | totals | dataclasses.asdict(report))
    else:
        rows = [[key.replace("_", " "), *(_cell(split[key]) for split in splits)] for key in first]
        if rows:
            o.print_table(["", *report.splits], rows)
        for manifest, use in report.columns.items():
            used = ", ".join(f"{role} = {name}" for role, name in use.used.items())
            print(f"Columns of {Path(manifest).name}: {used}.")
            print(f"  Ignored: {listing(use.ignored, 30) or 'none'}.")
        for label, messages in (("Warning", report.warnings), ("Problem", report.problems)):
            for message in counted(messages):
                print(f"{label}: {with_flags(message)}")
        print(f"{len(report.problems):,} to mend." if report.problems else "No problems.")
    raise typer.Exit(1 if report.problems else 0)


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return f"{value['min']} to {value['max']}, median {value['median']:g}"
    return f"{value:.2%}" if isinstance(value, float) else str(value)


def extract(
    source: Annotated[
        Path,
        Argument(metavar="SOURCE", help="A folder or manifest of videos, or of frame folders."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the .pose files and their manifest.")],
    jobs: Annotated[int | None, Option(min=1, help="Videos at once. [default: one a core]")] = None,
    root: o.Root = None,
    column: o.Column = None,
) -> None:
    """Turn videos into .pose files. Running it again goes on where it stopped."""
    done = jaxslt.extract(source, out, jobs=jobs, root=root, columns=o.columns(column))
    for failure in counted(done.failures, 20):
        say(f"Failed: {failure}")
    good = done.clips - len(done.failures)
    say(f"{good} of {done.clips} clips are extracted. Manifest: {done.manifest}")
    raise typer.Exit(1 if done.failures else 0)
