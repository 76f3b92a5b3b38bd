"""The commands `score` and `compare`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.scoring.metrics import METRICS, label

CleanUpOption = Annotated[
    Literal["none", "phoenix2014"],
    Option(help="Apply a corpus's official clean-up to the glosses."),
]
MatchOption = Annotated[
    Literal["auto", "id", "order"],
    Option(help="Each line is an id and a sentence, or a whole sentence, in order."),
]
FieldOption = Annotated[
    int | None, Option(metavar="N", help="The sentence's field in a line, counted from 1.")
]
ReferenceFieldOption = Annotated[
    int | None, Option(metavar="N", help="The same, for the references.")
]


def score(
    hypotheses: Annotated[
        Path,
        Argument(metavar="HYPOTHESES", help="id|sentence or plain lines, subtitles, CTM, XML..."),
    ],
    references: Annotated[
        Path, Argument(metavar="REFERENCES", help="The same, STM, or a manifest.")
    ],
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    clean_up: CleanUpOption = "none",
    match: MatchOption = "auto",
    field: FieldOption = None,
    reference_field: ReferenceFieldOption = None,
    split: Annotated[
        Literal["train", "dev", "test"] | None, Option(help="Of a manifest that has several.")
    ] = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Score a file of translations.

    Two subtitle files may have different cues. Their times are then scored too.
    """
    result = jaxslt.score(
        hypotheses,
        references,
        tokenizer=tokenizer,
        lowercase=lowercase,
        clean_up=clean_up,
        match=match,
        field=field,
        reference_field=reference_field,
        split=split,
        columns=o.columns(column),
    )
    if json:
        o.print_json(result)
        return
    o.print_scores(result)
    if isinstance(result, jaxslt.SubtitleScoring):
        print(
            f"Times: F1 {result.time_f1:.2f}  precision {result.time_precision:.2f}  "
            f"recall {result.time_recall:.2f}"
        )
    if result.error_unit == "character":
        print("CER is the character error rate. To count glosses or words, add --tokenizer none.")
    print(f"First hypothesis: {_printable(result.first_hypothesis)}")
    print(f"First reference:  {_printable(result.first_reference)}")
    print(result.matched)


def _printable(text: str) -> str:
    """Show control characters as escapes, so that the terminal does not act on them."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


@o.decoding
def compare(
    systems: Annotated[
        list[Path],
        Argument(metavar="A B...", help="Models or hypothesis files; A is the baseline."),
    ],
    references: Annotated[
        Path | None, Option(metavar="FILE", help="References, when only files are compared.")
    ] = None,
    split: o.Split = None,
    data: o.Manifests = None,
    root: o.Root = None,
    column: o.Column = None,
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    clean_up: CleanUpOption = "none",
    match: MatchOption = "auto",
    field: FieldOption = None,
    reference_field: ReferenceFieldOption = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Compare systems, with intervals and paired significance."""
    from jaxslt.api.comparison import is_model

    if any(is_model(system) for system in systems):
        o.configure_jax()
    result = jaxslt.compare(
        systems,
        references=references,
        split=split,
        data=data or None,
        root=root,
        columns=o.columns(column),
        tokenizer=tokenizer,
        lowercase=lowercase,
        clean_up=clean_up,
        match=match,
        field=field,
        reference_field=reference_field,
        **decoding,
    )
    if json:
        o.print_json(result)
        return
    names = [name for name in METRICS if hasattr(result.systems[0], name)]
    header = ["system"]
    for name in names:
        header += [label(name, result.signature), "p"]
    rows = []
    for system in result.systems:
        row = [system.name]
        for name in names:
            estimate = getattr(system, name)
            row.append(f"{estimate.score:.2f} ± {estimate.interval:.2f}")
            row.append("" if estimate.p is None else f"{estimate.p:.3f}")
        rows.append(row)
    o.print_table(header, rows)
    print(f"95% intervals, and p against the first, from {result.resamples} paired resamples.")
    print(f"Signature: {result.signature}")
    for system in result.systems:
        print(f"{system.name}: {system.matched}")
