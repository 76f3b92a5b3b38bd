"""`score` and `compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.cli.evaluate import load_data
from jaxslt.errors import JaxsltError

Tokenizer = Annotated[
    Literal["auto", "none", "13a", "zh", "char"],
    Option(help="BLEU's tokeniser; auto chooses by the references."),
]
Lowercase = Annotated[bool, Option("--lowercase", help="Ignore case.")]


def score(
    hypotheses: Annotated[
        Path, Argument(metavar="HYPOTHESES", help="id|sentence lines, or plain lines.")
    ],
    references: Annotated[Path, Argument(metavar="REFERENCES", help="The same, or a manifest.")],
    tokenizer: Tokenizer = "auto",
    lowercase: Lowercase = False,
    json: o.Json = False,
) -> None:
    """Score a file of translations."""
    from jaxslt.data.formats.sentences import align, read_references, read_sentences
    from jaxslt.evaluation.scores import Scorer

    wanted = read_references([references], o.data_config(None, None))
    scorer = Scorer(wanted.texts, tokenizer, lowercase)
    scores = dataclasses.asdict(scorer(align(read_sentences(hypotheses), wanted)))
    (o.print_json if json else o.print_scores)(scores)


def _is_model(path: Path) -> bool:
    """A model file starts with its header's length in eight bytes, the last three of them zero."""
    if not path.is_file():
        return True
    with path.open("rb") as file:
        return file.read(9)[5:] == b"\0\0\0{"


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
    samples: o.Samples = None,
    deterministic: o.Deterministic = None,
    weights: o.Weights = None,
    beam: o.Beam = None,
    alpha: o.Alpha = None,
    seed: o.Seed = None,
    max_length: o.MaxLength = None,
    block_repeats: o.BlockRepeats = None,
    batch_size: o.BatchSize = None,
    root: o.Root = None,
    column: o.Column = None,
    tokenizer: Tokenizer = "auto",
    lowercase: Lowercase = False,
    json: o.Json = False,
) -> None:
    """Compare systems, with intervals and paired significance."""
    arguments = dict(locals())
    if len(systems) < 2:
        raise JaxsltError("There is nothing to compare with. Name at least two systems.")
    if missing := [path for path in systems if not path.exists()]:
        raise JaxsltError(f"{missing[0]} does not exist. Name a model or a file of hypotheses.")
    models = [path for path in systems if _is_model(path)]
    if sum(map(bool, (references, split, data))) != 1 or (references if models else split):
        choices = "--split dev|test" if models else "--references FILE"
        raise JaxsltError(f"Say what to compare on: either {choices} or --data MANIFEST.")

    from jaxslt.data.formats.sentences import Sentences, align, read_references, read_sentences
    from jaxslt.evaluation.scores import Scorer
    from jaxslt.evaluation.significance import RESAMPLES, paired_bootstrap

    outputs: dict[Path, Sentences] = {p: read_sentences(p) for p in systems if p not in models}
    known = (
        []
        if models
        else [read_references(data or [Path(str(references))], o.data_config(root, column))]
    )
    for path in dict.fromkeys(models):
        from jaxslt.evaluation.splits import load_split

        session = o.open_session([path], arguments)
        if data:
            corpus = load_data(session, data, root, column, references=True)
        else:
            corpus = load_split(session, str(split))
        known.append(Sentences.of(corpus.name, corpus.clips))
        outputs[path] = Sentences(
            str(path), known[-1].ids, session.translate(session.clips(corpus))
        )
        if align(known[-1], known[0]) != known[0].texts:
            raise JaxsltError(f"{path} has other references than {models[0]}. Use --data MANIFEST.")
        lowercase |= session.card.vocabulary.lowercase
        tokenizer = session.card.config.text.bleu_tokenizer if tokenizer == "auto" else tokenizer
    scorer = Scorer(known[0].texts, tokenizer, lowercase)
    aligned = [align(outputs[path], known[0]) for path in systems]
    results = list(
        zip(map(str, systems), paired_bootstrap(aligned, scorer, seed or 0), strict=True)
    )
    if json:
        rows = [{"name": n} | {k: dataclasses.asdict(e) for k, e in r.items()} for n, r in results]
        o.print_json({"systems": rows, "resamples": RESAMPLES, "signature": scorer.signature})
        return
    cells = [
        [
            name,
            *(
                text
                for e in result.values()
                for text in (f"{e.score:.2f} ± {e.interval:.2f}", f"{e.p:.3f}" if e.p else "")
            ),
        ]
        for name, result in results
    ]
    o.print_table(["system", "BLEU-4", "p", "chrF", "p"], cells)
    print(f"95% intervals, and p against the first system, from {RESAMPLES} paired resamples.")
    print(f"Signature: {scorer.signature}")
