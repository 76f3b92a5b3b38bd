"""Makes systems' sentences ready to be scored: reads them, pairs them and cleans them up."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxslt.config.schema import BleuTokenizer, DataConfig
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.scoring import sentences
from jaxslt.scoring.gloss_clean_up import CleanUp, cleaned
from jaxslt.scoring.references import open_references
from jaxslt.scoring.scores import Scorer, fitting_tokenizer
from jaxslt.scoring.sentences import Match, Sentences


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _sentences_in_memory(given: Any, name: str) -> Sentences:
    """Check a list of sentences or a dict of them by id, and normalise them as a file's are."""
    ids = None
    if isinstance(given, Mapping):
        ids, given = [str(key) for key in given], given.values()
    texts = list(given) if isinstance(given, Iterable) else None
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise JaxsltError(f"{name} must be a path, or a list with one string for each sentence.")
    return Sentences(name, ids, [unicodedata.normalize("NFC", " ".join(x.split())) for x in texts])


def references_of(
    given: Any,
    split: str | None,
    columns: Mapping[str, str] | None,
    match: Match,
    field: int | None,
) -> Sentences:
    """Return the references in a file, a manifest, a list, or a dict by id."""
    if not is_path(given):
        return sentences.as_references(_sentences_in_memory(given, "references"))
    spec = DataSpec.of(given, DataConfig(), split=split, columns=columns)
    return open_references(spec, match, field)


class AlignedSystem(NamedTuple):
    """A system's sentences in the references' order, and how they were matched."""

    texts: list[str]
    matched: str
    are_glosses: bool


def aligned(
    given: Any, name: str, references: Sentences, match: Match, field: int | None
) -> AlignedSystem:
    """Return the hypotheses in a file, a list or a dict, in the order of their references."""
    if is_path(given):
        found = sentences.read_sentences(Path(given), match, field, references)
    else:
        found = _sentences_in_memory(given, name)
    return AlignedSystem(*sentences.align(found, references), found.are_glosses)


class ReadyToScore(NamedTuple):
    """The systems' sentences as they are scored, their scorer, and the scores' signature."""

    systems: list[list[str]]
    scorer: Scorer
    signature: str


def chosen_tokenizer(
    given: BleuTokenizer, systems: Sequence[AlignedSystem], references: Sentences, clean_up: CleanUp
) -> BleuTokenizer:
    """Return the user's tokeniser, or else the one that fits the references."""
    if given != "auto":
        return given
    are_glosses = references.are_glosses or any(each.are_glosses for each in systems)
    return "none" if are_glosses or clean_up != "none" else fitting_tokenizer(references.texts)


def ready_to_score(
    systems: Sequence[AlignedSystem],
    references: Sentences,
    tokenizer: BleuTokenizer,
    lowercase: bool,
    clean_up: CleanUp,
) -> ReadyToScore:
    """Choose the tokeniser, and apply the clean-up to all sentences."""
    tokenizer = chosen_tokenizer(tokenizer, systems, references, clean_up)

    def prepared(text: str) -> str:
        # Khmer and Burmese may have spaces without width, which are no characters to count.
        return cleaned(text.replace("\u200b", "") if tokenizer == "char" else text, clean_up)

    scorer = Scorer(list(map(prepared, references.texts)), tokenizer, lowercase)
    signature = scorer.signature + ("" if clean_up == "none" else f"|clean-up:{clean_up}")
    return ReadyToScore([list(map(prepared, each.texts)) for each in systems], scorer, signature)
