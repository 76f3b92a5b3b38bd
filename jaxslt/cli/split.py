"""The `data split` command."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.errors import listing


def split(
    manifest: Annotated[Path, Argument(metavar="MANIFEST", help="The whole corpus.")],
    by: Annotated[Literal["signer", "sentence", "both"], Option(help="What no two parts share.")],
    out: Annotated[Path, Option(metavar="DIR", help="For train.tsv, dev.tsv and test.tsv.")],
    dev: Annotated[float, Option(metavar="SHARE", help="Of the clips; 0 for no dev.")] = 0.1,
    test: Annotated[float, Option(metavar="SHARE", help="Of the clips; 0 for no test.")] = 0.1,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives another split.")] = 1,
    root: o.Root = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Split a corpus so that dev and test have new signers, new sentences or both."""
    parts = jaxslt.split(
        manifest, out, by=by, dev=dev, test=test, seed=seed, root=root, columns=o.columns(column)
    )
    if json:
        o.print_json(
            {name: dataclasses.asdict(x) | {"path": str(x.path)} for name, x in parts.items()}
        )
        return
    total = sum(part.clips for part in parts.values())
    rows = [
        [x.path, f"{x.clips:,}", f"{x.clips / total:.0%}", x.sentences, listing(x.signers, 5)]
        for x in parts.values()
    ]
    o.print_table(["manifest", "clips", "share", "sentences", "signers"], rows)
    if "unused" in parts:
        print("Unused clips have the signer of one part and the sentence of another.")
