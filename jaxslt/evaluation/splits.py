"""A split as a model reads it, and how its translations are scored and diagnosed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt.config.loading import located
from jaxslt.config.schema import SPLITS, Columns
from jaxslt.data import corpus as corpora
from jaxslt.data.corpus import Corpus
from jaxslt.data.formats.sentences import read_references
from jaxslt.data.published import warn_if_not_as_published
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import diagnosis
from jaxslt.evaluation.scores import Scorer
from jaxslt.inference.translator import AnyPath, Translator
from jaxslt.model.card import Card
from jaxslt.progress import say

Data = AnyPath | Sequence[AnyPath]


def load(
    translator: Translator,
    split: str | None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    references: bool = True,
) -> Corpus:
    """`data`, or else that split of the model's own, read as its training data was."""
    own, inputs = translator.card.config.data, translator.card.inputs
    own = replace(own, pose=inputs.pose or own.pose)
    if split not in (None, *SPLITS):
        raise JaxsltError(f"There is no split {split!r}. Use train, dev or test.")
    if data is None:
        if not (files := getattr(own, str(split))):
            name = translator.models[0].name
            raise JaxsltError(f"{name} has no data.{split}. Name a file with --data.")
        warn_if_not_as_published(files)
        try:
            return corpora.load(files, located(own, root, columns)).checked(references=references)
        except JaxsltError as error:
            raise JaxsltError(f"data.{split}: {error} If it has moved, use --data.") from error
    files = [str(each) for each in (data if isinstance(data, list | tuple) else [data])]
    warn_if_not_as_published(files)
    try:
        corpus = corpora.load(files, located(replace(own, root=None), root, columns))
    except JaxsltError:  # Another table need not have the columns that the model's had.
        if own.columns == Columns():
            raise
        corpus = corpora.load(
            files, located(replace(own, root=None, columns=Columns()), root, columns)
        )
    return corpus.checked(references=references)


def training_sentences(card: Card, given: Path | None) -> list[str] | None:
    data = card.config.data
    first = data.train[0] if isinstance(data.train, tuple) and data.train else data.train
    if given or (isinstance(first, str) and Path(first).is_file()):
        return read_references([given or Path(str(first))], data).texts
    say("The model's training sentences are not here. For seen and unseen, add --train-data FILE.")
    return None


def scorer_for(card: Card, corpus: Corpus) -> Scorer:
    references = [clip.text for clip in corpus.clips]
    return Scorer(references, card.config.text.bleu_tokenizer, card.vocabulary.lowercase)


def diagnose(
    card: Card, corpus: Corpus, hypotheses: Sequence[str], training: Sequence[str] | None
) -> diagnosis.Diagnosis:
    """`training` has the sentences that the model learnt from, where they are known."""

    def tokens(sentence: str) -> tuple[str, ...]:
        return tuple(card.vocabulary.split(sentence))

    known = set(map(tokens, training or ()))
    return diagnosis.diagnose(
        hypotheses,
        scorer_for(card, corpus),
        signers=[clip.signer for clip in corpus.clips],
        lengths=[clip.frames for clip in corpus.clips],
        seen=[tokens(clip.text) in known for clip in corpus.clips] if known else None,
    )
