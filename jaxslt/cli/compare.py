"""The commands `score` and `compare`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.evaluation.metrics import METRICS

MatchOption = Annotated[
    Literal["auto", "id", "order"],
    Option(help="Lines are an id and a sentence, or whole sentences in order."),
]
FieldOption = Annotated[
    int | None, Option(metavar="N", help="The sentence's field in a line, counted from 1.")
]
ReferenceFieldOption = Annotated[
    int | None, Option(metavar="N", help="The same, for the references.")
]


def score(
    hypotheses: Annotated[
        Path, Argument(metavar="HYPOTHESES", help="id|sentence lines, or plain lines.")
    ],
    references: Annotated[Path, Argument(metavar="REFERENCES", help="The same, or a manifest.")],
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    match: MatchOption = "auto",
    field: FieldOption = None,
    reference_field: ReferenceFieldOption = None,
    split: Annotated[
        Literal["train", "dev", "test"] | None, Option(help="Of a manifest that has several.")
    ] = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Score a file of translations."""
    result = jaxslt.score(
        hypotheses,
        references,
        tokenizer=tokenizer,
        lowercase=lowercase,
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
    print(result.matched)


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
        header += [METRICS[name].label, "p"]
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
