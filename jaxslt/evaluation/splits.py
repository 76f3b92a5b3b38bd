"""A split as a model reads it, and how its translations are scored and diagnosed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxslt.config.loading import located
from jaxslt.config.schema import SPLITS, Columns
from jaxslt.data import corpus as corpora
from jaxslt.data.corpus import Corpus
from jaxslt.data.formats.sentences import read_references
from jaxslt.data.published import warn_if_not_as_published
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import diagnosis, recitation
from jaxslt.evaluation.scores import Scorer, word_error_rate
from jaxslt.inference.translator import AnyPath, Translator
from jaxslt.model.card import Card
from jaxslt.progress import say

Data = AnyPath | Sequence[AnyPath] | Sequence[Mapping[str, Any]]


def is_paths(data: object) -> bool:
    """Whether clips are named by a file, or by several whose features are joined."""
    listed = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(each, str | os.PathLike) for each in listed)


def load(
    translator: Translator,
    split: str | None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    references: bool = True,
    fps: float | None = None,
) -> Corpus:
    """`data`, or else that split of the model's own, read as its training data was."""
    own, inputs = translator.card.config.data, translator.card.inputs
    own = replace(own, pose=inputs.pose or own.pose, fps=fps or own.fps)
    if split not in (None, *SPLITS):
        raise JaxsltError(f"There is no split {split!r}. Use train, dev or test.")
    if data is None:
        if not (files := getattr(own, str(split))):
            name = translator.models[0].name
            raise JaxsltError(f"{name} has no data.{split}. Name a file with --data.")
        warn_if_not_as_published(files)
        try:
            return corpora.load(files, located(own, root, columns), split).checked(
                references=references
            )
        except JaxsltError as error:
            raise JaxsltError(f"data.{split}: {error} If it has moved, use --data.") from error
    if not is_paths(data):
        return corpora.of_mappings(data, own, "data", references)  # type: ignore[arg-type]
    files = [str(each) for each in (data if isinstance(data, list | tuple) else [data])]
    warn_if_not_as_published(files)
    try:
        corpus = corpora.load(files, located(replace(own, root=None), root, columns), split)
    except JaxsltError:  # Another table need not have the columns that the model's had.
        if own.columns == Columns():
            raise
        corpus = corpora.load(
            files, located(replace(own, root=None, columns=Columns()), root, columns), split
        )
    return corpus.checked(references=references)


def training_sentences(card: Card, given: Path | None = None) -> bytes:
    """Their hashes: from `given`, the model, or its training data. Empty if none is at hand."""
    if card.sentences and not given:
        return card.sentences
    data = card.config.data
    first = data.train[0] if isinstance(data.train, tuple) and data.train else data.train
    if given or (isinstance(first, str) and Path(first).is_file()):
        sentences = read_references([given or Path(str(first))], data).texts
        return recitation.hashes(sentences, card.vocabulary)
    return b""


def has_glosses(card: Card, corpus: Corpus) -> bool:
    """Whether the model has a gloss head, and the clips have glosses to score it by."""
    return bool(
        card.labels and card.labels.source == "gloss" and any(c.gloss for c in corpus.clips)
    )


def gloss_wer(found: Iterable[str], corpus: Corpus) -> float:
    """On the clips that have glosses."""
    pairs = [(x, clip.gloss) for x, clip in zip(found, corpus.clips, strict=True) if clip.gloss]
    return word_error_rate(*zip(*pairs, strict=True))


def scorer_for(card: Card, corpus: Corpus) -> Scorer:
    references = [clip.text for clip in corpus.clips]
    return Scorer(references, card.config.text.bleu_tokenizer, card.vocabulary.lowercase)


def diagnose(
    card: Card, corpus: Corpus, hypotheses: Sequence[str], known: bytes
) -> diagnosis.Diagnosis:
    """`known` comes from `training_sentences`."""
    if not known:
        say("The model's training sentences are not here. For seen and unseen, add --train-data.")
    references = (clip.text for clip in corpus.clips)
    return diagnosis.diagnose(
        hypotheses,
        scorer_for(card, corpus),
        signers=[clip.signer for clip in corpus.clips],
        lengths=[clip.frames for clip in corpus.clips],
        seen=recitation.seen(references, known, card.vocabulary) if known else None,
    )
