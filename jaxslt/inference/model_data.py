"""Opens data as a trained model reads it. The model's card is all that this needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxslt.data import unknown_glosses
from jaxslt.data.clips import Rows
from jaxslt.data.corpus import Corpus
from jaxslt.data.manifests import manifests
from jaxslt.data.opening import open_corpus, open_rows
from jaxslt.data.overlap import clips_within
from jaxslt.data.spec import Data, DataSpec, MissingSplit
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import AnyPath
from jaxslt.progress import say
from jaxslt.scoring import recitation
from jaxslt.scoring.references import open_references
from jaxslt.trained.card import Card


def open_split(
    card: Card,
    split: str | None,
    data: Data | None = None,
    *,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    references: bool = True,
    argument: str = "data",
) -> Corpus:
    """Open the user's `data`, or else the split that the model's config names.

    Args:
        card: the model's card.
        split: train, dev or test. It also chooses the rows of a table that has several splits.
        data: a manifest, several manifests, or clips in memory.
        root: where a manifest's clips are, if not beside it.
        columns: the columns' names by their role.
        fps: the frame rate of clips that state none.
        references: whether every clip needs a sentence.
        argument: the name under which the user passes `data`, for messages.
    """
    config, reading = card.config.data, card.inputs.reading
    if data is not None:
        spec = DataSpec.of(
            data, config, split=split, root=root, columns=columns, fps=fps, name=argument
        )
        corpus = open_corpus(reading(spec), references=references)
    else:
        assert split is not None
        try:
            spec = DataSpec.of_split(config, split, root=root, columns=columns, fps=fps)
            corpus = open_corpus(reading(spec), references=references)
        except MissingSplit:
            message = f"The model has no data.{split}. Name a file with `{argument}=`."
            raise JaxsltError(message) from None
        except JaxsltError as error:
            raise JaxsltError(f"{error} If it has moved, use `{argument}=`.") from error
    if data is not None or fps:  # The model's own clips have its rate, whatever that is.
        _require_frame_rate(card, corpus)
    if references:
        manifests.require_one_split(corpus.clips, split, corpus.name)
    unknown_glosses.check(card.inputs, corpus, is_scored=references)
    return corpus


def open_clips(card: Card, clips: Iterable[Any], fps: float | None = None) -> Corpus:
    """Open a list of arrays, paths of clips, or strings of glosses."""
    corpus = open_corpus(card.inputs.reading(DataSpec.of_clips(clips, card.config.data, fps)))
    _require_frame_rate(card, corpus)
    unknown_glosses.check(card.inputs, corpus, is_scored=False)
    return corpus


def _require_frame_rate(card: Card, corpus: Corpus) -> None:
    for clip in corpus.clips:
        card.require_frame_rate(clip.fps, clip.id)


def require_held_out(card: Card, corpus: Corpus) -> None:
    """Refuse clips that trained the model or chose its checkpoint, where those can be found."""
    config = card.config.data
    splits = [] if config.dictionary and not config.train else ["train"]
    splits += ["dev"] * card.config.validates + ["untranslated"] * bool(config.untranslated)
    for split in splits:
        describe = DataSpec.of_key if split == "untranslated" else DataSpec.of_split
        try:
            own = open_corpus(card.inputs.reading(describe(config, split)), references=False)
        except JaxsltError:  # Someone else's model does not name its data, and data may move.
            say(f"The model's data.{split} is not here. Make sure that it has none of these clips.")
            continue
        if shared := clips_within(corpus, own):
            raise JaxsltError(
                f"{corpus.name} has {len(shared):,} clips of the model's data.{split} "
                f"({listing(shared, 3)}). Give clips that played no part in its training."
            )


def open_recordings(
    card: Card,
    clips: Iterable[Any] | None,
    data: Data | None,
    *,
    root: AnyPath | None,
    columns: Mapping[str, str] | None,
    fps: float | None,
) -> Rows:
    """List the recordings that `clips` or else `data` names, without reading any of them."""
    config = card.config.data
    if clips is not None:
        return open_rows(card.inputs.reading(DataSpec.of_clips(clips, config)))
    assert data is not None
    return open_rows(DataSpec.of(data, config, root=root, columns=columns, fps=fps))


def training_hashes(card: Card, train_data: Path | None = None) -> bytes:
    """Return the hashes of the model's training sentences, or none if they cannot be found.

    They come from `train_data` if it is given, then from the card, then from the config's file.
    """
    config = card.config.data
    if train_data is not None:
        spec = DataSpec.of(train_data, config, split="train")
    elif card.sentences or not config.train:
        return card.sentences
    else:
        spec = DataSpec.of_split(config, "train")
        if not spec.paths[0].is_file():
            return b""
    return recitation.hashes(open_references(spec).texts)
