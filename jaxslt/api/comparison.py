"""Scoring translations, and comparing systems with intervals and paired significance."""

import dataclasses
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from jaxslt.api.arguments import AnyPath, Paths, public
from jaxslt.config.loading import build, located
from jaxslt.config.schema import SPLITS, BleuTokenizer, DataConfig, DecodeConfig
from jaxslt.data.formats import sentences
from jaxslt.data.formats.sentences import Match, Sentences
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.scores import Scorer, Scores
from jaxslt.evaluation.significance import RESAMPLES, Estimate, paired_bootstrap

Texts = AnyPath | Sequence[str] | Mapping[str, str]  # A file, sentences, or sentences by id.


@dataclasses.dataclass(frozen=True)
class Scoring(Scores):
    """`matched` says how the hypotheses were paired with the references."""

    matched: str


@dataclasses.dataclass(frozen=True)
class System:
    name: str
    bleu4: Estimate
    chrf: Estimate
    wer: Estimate
    sentence_accuracy: Estimate
    matched: str


@dataclasses.dataclass(frozen=True)
class Comparison:
    systems: list[System]
    resamples: int
    signature: str


@public
def score(
    hypotheses: Texts,
    references: Texts,
    *,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    match: Match = "auto",
    field: int | None = None,
    reference_field: int | None = None,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Scoring:
    """Scores a file or a list of translations. The references may also be a manifest."""
    _check(tokenizer, match, field, reference_field)
    wanted = _references(references, split, columns, match, reference_field)
    texts, matched = _aligned(hypotheses, "hypotheses", wanted, match, field)
    scores = Scorer(wanted.texts, tokenizer, lowercase)(texts)
    return Scoring(**dataclasses.asdict(scores), matched=matched)


@public
def compare(
    systems: Sequence[Texts],
    *,
    references: Texts | None = None,
    split: str | None = None,
    data: Paths | Sequence[Mapping[str, Any]] | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    match: Match = "auto",
    field: int | None = None,
    reference_field: int | None = None,
    **decoding: Any,
) -> Comparison:
    """Scores models, files or lists of translations, and tests each against the first."""
    if not isinstance(systems, list | tuple) or len(systems) < 2:
        raise JaxsltError("There is nothing to compare with. Name at least two systems.")
    _check(tokenizer, match, field, reference_field)
    seed = build(DecodeConfig, {k: v for k, v in decoding.items() if v is not None}, "compare").seed
    names = [str(s) if _is_path(s) else f"system {n}" for n, s in enumerate(systems, 1)]
    models = [name for name, s in zip(names, systems, strict=True) if _is_path(s) and _is_model(s)]
    given = [each for each in (references, data) if each is not None]
    if len(given) > 1 or (references is not None or not (given or split) if models else not given):
        choices = "--split dev|test" if models else "--references FILE"
        raise JaxsltError(f"Say what to compare on: either {choices} or --data MANIFEST.")

    translated: dict[str, Any] = {}
    wanted = None
    for name in dict.fromkeys(models):
        from jaxslt.evaluation import splits  # Files alone need no JAX.
        from jaxslt.inference.translator import Translator

        translator = Translator.load(name, **decoding)
        corpus = splits.load(translator, split, data, root, columns)
        own = Sentences.of(corpus.name, corpus.clips)
        if sentences.align(own, wanted := wanted or own)[0] != wanted.texts:
            raise JaxsltError(f"{name} has other references than {models[0]}. Use --data MANIFEST.")
        translated[name] = dict(zip(own.ids or (), translator.translate(corpus), strict=True))
        lowercase |= translator.card.vocabulary.lowercase
        tokenizer = translator.card.config.text.bleu_tokenizer if tokenizer == "auto" else tokenizer
    if wanted is None:
        source = references if data is None else _sentences_of(data)
        wanted = _references(source, split, columns, match, reference_field)
    aligned = [
        _aligned(translated.get(name, system), name, wanted, match, field)
        for name, system in zip(names, systems, strict=True)
    ]
    scorer = Scorer(wanted.texts, tokenizer, lowercase)
    estimates = paired_bootstrap([texts for texts, _ in aligned], scorer, seed)
    rows = zip(names, estimates, aligned, strict=True)
    found = [System(name, **each, matched=matched) for name, each, (_, matched) in rows]
    return Comparison(found, RESAMPLES, scorer.signature)


def _check(tokenizer: Any, match: Any, *fields: Any) -> None:
    for name, value, kind in (("tokenizer", tokenizer, BleuTokenizer), ("match", match, Match)):
        if value not in get_args(kind):
            raise JaxsltError(f"{name} cannot be {value!r}. Use {', '.join(get_args(kind))}.")
    if any(field is not None and (not isinstance(field, int) or field < 1) for field in fields):
        raise JaxsltError("A field is a whole number, counted from 1.")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_model(path: Any) -> bool:
    """A model file starts with its header's length in eight bytes, the last three of them zero."""
    if not os.path.exists(path):
        raise JaxsltError(f"{path} does not exist. Name a model or a file of hypotheses.")
    if not os.path.isfile(path):
        return Path(path).is_dir()
    with Path(path).open("rb") as file:
        return file.read(9)[5:] == b"\0\0\0{"


def _sentences_of(data: Any) -> Any:
    """Of `data`: its first file, or its clips' sentences."""
    if not isinstance(data, list | tuple) or not data:
        return data
    if all(isinstance(clip, Mapping) for clip in data):
        return {clip.get("id", index): clip.get("text") for index, clip in enumerate(data)}
    return data[0]


def _listed(given: Any, name: str) -> Sentences:
    ids = list(map(str, given)) if isinstance(given, Mapping) else None
    texts: Any = [*given.values()] if ids else [*given] if isinstance(given, Iterable) else [None]
    if not all(isinstance(text, str) for text in texts):
        raise JaxsltError(f"{name} must be a path, or a list with one string for each sentence.")
    return Sentences(name, ids, [unicodedata.normalize("NFC", " ".join(x.split())) for x in texts])


def _references(
    given: Any, split: str | None, columns: Any, match: Match, field: int | None
) -> Sentences:
    if split not in (None, *SPLITS):
        raise JaxsltError(f"There is no split {split!r}. Use train, dev or test.")
    if not _is_path(given):
        return sentences.as_references(_listed(given, "references"))
    config = located(DataConfig(), None, columns)
    return sentences.read_references([Path(given)], config, split, match, field)


def _aligned(
    given: Any, name: str, references: Sentences, match: Match, field: int | None
) -> tuple[list[str], str]:
    if not _is_path(given):
        return sentences.align(_listed(given, name), references)
    found = sentences.read_sentences(Path(given), match, field, references)
    return sentences.align(found, references)
