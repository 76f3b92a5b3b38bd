"""`data check` and `extract`."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

app = typer.Typer(help="Check or split a corpus.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    target: Annotated[
        str, Argument(metavar="MANIFEST_OR_CONFIG", help="One split, or a config's three.")
    ],
    source: Annotated[
        Literal["frames", "gloss"] | None, Option(help="What the model will read.")
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
    overrides: o.Overrides = None,
    json: o.Json = False,
) -> None:
    """Report a corpus's figures and every problem. Exits with 1 if there is a problem."""
    from jaxslt.config import loading
    from jaxslt.data.check import check as run_check
    from jaxslt.signjoey.config import load

    settings = [*(overrides or ()), *o.data_overrides(root, column)]
    settings += [f"data.source={source}"] * bool(source)
    path = Path(target)
    if path.suffix.lower() in (".yaml", ".yml") or not (path.is_file() or path.suffix):
        config = load(target, settings)
    else:
        config = loading.resolve(loading.parse_overrides(settings) | {"data.train": target}, target)
    if not (config.data.train or config.data.dev or config.data.test):
        raise JaxsltError(f"{target} names no data. Set data.train, data.dev and data.test.")
    report = run_check(config)
    if json:
        totals = {
            key: sum(getattr(f, key) for f in report.splits.values()) for key in ("clips", "frames")
        }
        first = [dataclasses.asdict(figures) for figures in report.splits.values()][:1]
        o.print_json((first[0] if first else {}) | totals | dataclasses.asdict(report))
    else:
        columns = [dataclasses.asdict(figures) for figures in report.splits.values()]
        rows = [
            [key.replace("_", " "), *(_cell(c[key]) for c in columns)]
            for key in (columns or [{}])[0]
        ]
        if rows:
            o.print_table(["", *report.splits], rows)
        for label, messages in (("Warning", report.warnings), ("Problem", report.problems)):
            print("".join(f"{label}: {message}\n" for message in messages), end="")
        print(f"{len(report.problems):,} to mend." if report.problems else "No problems.")
    raise typer.Exit(1 if report.problems else 0)


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return f"{value['min']} to {value['max']}, median {value['median']:g}"
    return f"{value:.2%}" if isinstance(value, float) else str(value)


def extract(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="A folder of videos, or a manifest of them.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the .pose files and their manifest.")],
    jobs: Annotated[
        int | None, Option(min=1, help="Videos at once. [default: the cores, to 8]")
    ] = None,
    root: o.Root = None,
    column: o.Column = None,
) -> None:
    """Turn videos into .pose files. Running it again goes on where it stopped."""
    from jaxslt.data import extraction

    rows = extraction.find_videos(source, root, o.data_config(root, column).columns)
    manifest = out / f"{source.resolve().stem}.tsv"
    if manifest.exists() and manifest.samefile(source):
        raise JaxsltError(f"The new manifest would replace {source}. Choose another --out.")
    extraction.require_own_names(rows, manifest)
    failures = extraction.extract(rows, out, jobs or min(8, os.cpu_count() or 1))
    extraction.write_manifest(rows, manifest)
    for failure in failures:
        say(f"Failed: {failure}")
    say(f"{len(rows) - len(failures)} of {len(rows)} clips are extracted. Manifest: {manifest}")
    raise typer.Exit(1 if failures else 0)
