"""Options that several commands share, and what they turn into."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from jaxslt.errors import JaxsltError

if TYPE_CHECKING:
    from jaxslt.config.schema import DataConfig
    from jaxslt.inference.translator import Session

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A run folder or a model file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable."),
]
Split = Annotated[
    Literal["train", "dev", "test"] | None, Option(help="A split of the model's data.")
]
Data = Annotated[
    list[Path] | None,
    Option(metavar="MANIFEST", help="A manifest or SignJoey file; repeat to join features by id."),
]
Root = Annotated[Path | None, Option(help="Where the manifest's clips are, if not beside it.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="Name a column, as in text=Satz; repeatable."),
]
Output = Annotated[
    Path | None, Option(metavar="FILE", help="Write id|sentence lines to this file.")
]

# Decoding. An option that is left out has the value in the model's config.
Samples = Annotated[int | None, Option(metavar="S", help="Samples to average.")]
Deterministic = Annotated[
    bool | None, Option("--deterministic", help="Mean weights and the most probable winners.")
]
Weights = Annotated[
    Literal["sampled", "mean"] | None, Option(help="Draw weights or use their means.")
]
Beam = Annotated[int | None, Option(metavar="K", help="Beam size; 1 is greedy.")]
Alpha = Annotated[float | None, Option(metavar="A", help="Length penalty; -1 for none.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of the draws.")]
MaxLength = Annotated[int | None, Option(metavar="N", help="The most tokens in a sentence.")]
BlockRepeats = Annotated[
    int | None,
    Option(metavar="N", help="Never write the same N tokens in a row twice; 0 allows it."),
]
BatchSize = Annotated[int | None, Option(metavar="N", help="The most clips at once.")]
_DECODING = (
    "samples",
    "deterministic",
    "weights",
    "beam",
    "alpha",
    "seed",
    "max_length",
    "block_repeats",
    "batch_size",
)


def open_session(paths: Sequence[Path], arguments: dict[str, Any]) -> "Session":
    """The models, with the decoding options among a command's `arguments`."""
    from jaxslt.backend import runtime
    from jaxslt.inference.translator import Session
    from jaxslt.storage.runs import load_model

    runtime.configure()
    options = {name: arguments.get(name) for name in _DECODING}
    return Session([load_model(path) for path in paths], **options)


def data_overrides(root: Path | None, columns: list[str] | None) -> list[str]:
    if wrong := [column for column in columns or () if "=" not in column]:
        raise JaxsltError(
            f"--column {wrong[0]} names no role. Write, say, --column text={wrong[0]}."
        )
    return [f"data.columns.{c}" for c in columns or ()] + [f"data.root={root}"] * bool(root)


def data_config(root: Path | None, columns: list[str] | None) -> "DataConfig":
    from jaxslt.config import loading

    return loading.resolve(loading.parse_overrides(data_overrides(root, columns)), "--column").data


def require_new_file(path: Path | None, *inputs: Path) -> None:
    """Checks an output's place before the work, and that it would not replace an input."""
    if path is None or not path.exists():
        return
    if path.is_dir():
        raise JaxsltError(f"{path} is a folder. Name a file to write.")
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise JaxsltError(f"{path} is also an input, and would be lost. Choose another name.")


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[str(cell) for cell in line] for line in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        aligned = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        print(name.ljust(first), *aligned, sep="  ")


def print_scores(scores: dict[str, Any]) -> None:
    from jaxslt.reports.evaluation import METRICS

    print("  ".join(f"{name} {scores[key]:.2f}" for key, name in METRICS.items()))
    print(f"Signature: {scores['signature']}")
