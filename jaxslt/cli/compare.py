"""`score` and `compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o


def score(
    hypotheses: Annotated[
        Path, Argument(metavar="HYPOTHESES", help="id|sentence lines, or plain lines.")
    ],
    references: Annotated[Path, Argument(metavar="REFERENCES", help="The same, or a manifest.")],
    tokenizer: o.Tokenizer = "auto",
    lowercase: o.Lowercase = False,
    json: o.Json = False,
) -> None:
    """Score a file of translations."""
    from jaxslt.data.formats.sentences import align, read_references, read_sentences
    from jaxslt.evaluation.scores import Scorer

    wanted = read_references([references], o.data_config(None, None))
    scorer = Scorer(wanted.texts, tokenizer, lowercase)
    scores = dataclasses.asdict(scorer(align(read_sentences(hypotheses), wanted)))
    (o.print_json if json else o.print_scores)(scores)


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
        **decoding,
    )
    if json:
        return o.print_json(result)
    metrics = {"bleu4": "BLEU-4", "chrf": "chrF", "wer": "WER", "sentence_accuracy": "accuracy"}
    rows = [[system.name] for system in result.systems]
    for row, system in zip(rows, result.systems, strict=True):
        for each in (getattr(system, key) for key in metrics):
            row += [f"{each.score:.2f} ± {each.interval:.2f}", f"{each.p:.3f}" if each.p else ""]
    o.print_table(["system", *(cell for name in metrics.values() for cell in (name, "p"))], rows)
    print(
        f"95% intervals, and p against the first system, from {result.resamples} paired resamples."
    )
    return print(f"Signature: {result.signature}")
