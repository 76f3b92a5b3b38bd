"""Comparing models and files of translations, with intervals and paired significance."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxslt.api.arguments import AnyPath, as_path, paths_in
from jaxslt.config.loading import located
from jaxslt.config.schema import BleuTokenizer, DataConfig
from jaxslt.data.formats.sentences import Sentences, align, read_references, read_sentences
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.scores import Scorer
from jaxslt.evaluation.significance import RESAMPLES, Estimate, paired_bootstrap

if TYPE_CHECKING:
    from jaxslt.evaluation.splits import Data


@dataclasses.dataclass(frozen=True)
class System:
    name: str
    bleu4: Estimate
    chrf: Estimate
    wer: Estimate
    sentence_accuracy: Estimate


@dataclasses.dataclass(frozen=True)
class Comparison:
    systems: list[System]
    resamples: int
    signature: str


def _is_model(path: Path) -> bool:
    """A model file starts with its header's length in eight bytes, the last three of them zero."""
    if not path.exists():
        raise JaxsltError(f"{path} does not exist. Name a model or a file of hypotheses.")
    if not path.is_file():
        return True
    with path.open("rb") as file:
        return file.read(9)[5:] == b"\0\0\0{"


def compare(
    systems: Sequence[AnyPath],
    *,
    references: AnyPath | None = None,
    split: str | None = None,
    data: "Data | None" = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    **decoding: Any,
) -> Comparison:
    """Scores models or files of translations, and tests each against the first."""
    if not isinstance(systems, list | tuple) or len(systems) < 2:
        raise JaxsltError("There is nothing to compare with. Name at least two systems.")
    paths = [as_path(each, "A system") for each in systems]
    models = list(dict.fromkeys(filter(_is_model, paths)))
    if bool(references) == bool(split or data) or (references if models else split and not data):
        choices = "--split dev|test" if models else "--references FILE"
        raise JaxsltError(f"Say what to compare on: either {choices} or --data MANIFEST.")

    outputs = {path: read_sentences(path) for path in paths if path not in models}
    known = []
    if not models:
        config = located(DataConfig(), root, columns)
        known.append(read_references(paths_in(data, references), config))
    for path in models:
        from jaxslt.evaluation import splits  # Files alone need no JAX.
        from jaxslt.inference.translator import Translator

        translator = Translator.load(path, **decoding)
        corpus = splits.load(translator, split, data, root, columns)
        known.append(Sentences.of(corpus.name, corpus.clips))
        outputs[path] = Sentences(str(path), known[-1].ids, translator.translate(corpus))
        if align(known[-1], known[0]) != known[0].texts:
            raise JaxsltError(f"{path} has other references than {models[0]}. Use --data MANIFEST.")
        lowercase |= translator.card.vocabulary.lowercase
        tokenizer = translator.card.config.text.bleu_tokenizer if tokenizer == "auto" else tokenizer
    scorer = Scorer(known[0].texts, tokenizer, lowercase)
    aligned = [align(outputs[path], known[0]) for path in paths]
    results = zip(paths, paired_bootstrap(aligned, scorer, decoding.get("seed") or 0), strict=True)
    return Comparison([System(str(p), **each) for p, each in results], RESAMPLES, scorer.signature)
