"""The options that several commands share, and the functions that print their results."""

import inspect
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from jaxslt.errors import JaxsltError
from jaxslt.scoring.metrics import labelled_values

if TYPE_CHECKING:
    from jaxslt.scoring.scores import Scores

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A run folder or a model file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable."),
]
Split = Annotated[
    Literal["train", "dev", "test"] | None, Option(help="A split of the model's data.")
]
Manifests = Annotated[
    list[Path] | None,
    Option(metavar="MANIFEST", help="A manifest or SignJoey file; repeat to join features by id."),
]
Root = Annotated[Path | None, Option(help="Where the manifest's clips are, if not beside it.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="Name a column or ELAN tier, as in text=Satz; repeatable."),
]
Fps = Annotated[float | None, Option(help="Frame rate of clips that state none.")]
ModelFps = Annotated[
    float | None, Option(help="Frame rate of the training clips, if the model did not record it.")
]
AspectRatio = Annotated[
    str | None,
    Option(metavar="W:H", help="Shape of the images that points in shares refer to, as 16:9."),
]
Output = Annotated[
    Path | None, Option(metavar="FILE", help="Write id|sentence lines, or a .tsv or .csv table.")
]

Tokenizer = Annotated[
    Literal["auto", "none", "13a", "zh", "char"],
    Option(help="BLEU's tokeniser; auto chooses by the references."),
]
Lowercase = Annotated[bool, Option("--lowercase", help="Ignore case.")]

# The config's `decode` keys: (type, placeholder, help). One that is left out has the model's value.
_DECODING: dict[str, tuple[Any, str | None, str]] = {
    "samples": (int, "S", "Samples to average."),
    "deterministic": (bool, None, "Mean weights and the most probable winners."),
    "weights": (Literal["sampled", "mean"], None, "Draw weights or use their means."),
    "beam": (int, "K", "Beam size; 1 is greedy."),
    "alpha": (float, "A", "Length penalty; -1 for none."),
    "lookahead": (int, "N", "End a search when no beam can win within N tokens."),
    "seed": (int, "N", "Seed of the draws."),
    "max_length": (int, "N", "The most tokens in a sentence."),
    "block_repeats": (int, "N", "Never write the same N tokens in a row twice; 0 allows it."),
    "ctc_weight": (float, "W", "The CTC head's share of the search's score, from 0 to 1."),
    "batch_size": (int, "N", "The most clips at once."),
}


def decoding(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the decoding options, which it receives in its `**decoding`."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for name, (kind, placeholder, text) in _DECODING.items():
        option = Option(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)
        hint = command.__annotations__[name] = Annotated[kind | None, option]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=hint))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def columns(given: list[str] | None) -> dict[str, str]:
    """Parse the ROLE=NAME values of --column. Several names for one role are joined."""
    from jaxslt.data.manifests.columns import JOINER

    if wrong := [column for column in given or () if "=" not in column]:
        raise JaxsltError(
            f"--column {wrong[0]} names no role. Write, say, --column text={wrong[0]}."
        )
    names: dict[str, list[str]] = {}
    for column in dict.fromkeys(given or ()):
        role, name = column.split("=", 1)
        names.setdefault(role, []).append(name)
    return {role: JOINER.join(each) for role, each in names.items()}


def configure_jax() -> None:
    """Import JAX, and give it the command line's compilation cache and settings."""
    from jaxslt.backend import runtime

    runtime.configure()


def print_json(value: Any) -> None:
    """Print a record or a dict as one line of JSON."""
    import msgspec

    print(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns: the first to the left, and the others to the right."""
    lines = [[str(cell) for cell in line] for line in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        aligned = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        print(name.ljust(first), *aligned, sep="  ")


def print_scores(scores: "Scores") -> None:
    """Print every metric on one line, and BLEU's signature on the next."""
    print("  ".join(f"{label} {value}" for label, value in labelled_values(scores).items()))
    print(f"Signature: {scores.signature}")
