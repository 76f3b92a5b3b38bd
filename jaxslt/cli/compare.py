"""`score` and `compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o

Match = Annotated[
    Literal["auto", "id", "order"],
    Option(help="Lines are an id and a sentence, or whole sentences in order."),
]
Field = Annotated[
    int | None, Option(metavar="N", min=1, help="The sentence's field in a line, counted from 1.")
]
ReferenceField = Annotated[
    int | None, Option(metavar="N", min=1, help="The same, for the references.")
]
_METRICS = {"bleu4": "BLEU-4", "chrf": "chrF", "wer": "WER", "sentence_accuracy": "sentences right"}


def score(
    hypotheses: Annotated[
        Path, Argument(metavar="HYPOTHESES", help="id|sentence lines, or plain lines.")
    ],
    references: Annotated[Path, Argument(metavar="REFERENCES", help="The same, or a manifest.")],
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    match: Match = "auto",
    field: Field = None,
    reference_field: ReferenceField = None,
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
        return o.print_json(result)
    o.print_scores(dataclasses.asdict(result))
    return print(result.matched)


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
    data: o.Data = None,
    root: o.Root = None,
    column: o.Column = None,
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    match: Match = "auto",
    field: Field = None,
    reference_field: ReferenceField = None,
    json: o.Json = False,
    **decoding: Any,
) -> None:
    """Compare systems, with intervals and paired significance."""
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
        return o.print_json(result)
    rows = [[system.name] for system in result.systems]
    for row, system in zip(rows, result.systems, strict=True):
        for each in (getattr(system, key) for key in _METRICS):
            row += [f"{each.score:.2f} ± {each.interval:.2f}", f"{each.p:.3f}" if each.p else ""]
    o.print_table(["system", *(cell for name in _METRICS.values() for cell in (name, "p"))], rows)
    print(f"95% intervals, and p against the first, from {result.resamples} paired resamples.")
    print(f"Signature: {result.signature}")
    return print(*(f"{system.name}: {system.matched}" for system in result.systems), sep="\n")
