"""What a new run's card keeps of its parent's: the words, the glosses and the preprocessing."""

import json
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from jaxslt.config.schema import Config, NetworkPart
from jaxslt.data import labels, vocabulary
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.poses.layouts import stored_components
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.preparation.splitting import sentence_key
from jaxslt.progress import say, warn
from jaxslt.trained.card import Card

# The `data.pose` keys that change what a frame's features mean.
_POSE_KEYS = ("normalize", "sort_hands", "relative", "velocities", "bones")


def chosen_parts(config: Config) -> set[NetworkPart]:
    """Return the parts that `train.init_parts` asks for. An encoder comes with its input layer."""
    chosen = set(config.train.init_parts or get_args(NetworkPart))
    if "encoder" in chosen:
        chosen.add("input")
    return chosen


def input_difference(parent: Inputs, ours: Inputs) -> str | None:
    """Say why the parent's input layer cannot read our input, or return None if it can."""
    if (parent.kind, parent.width) != (ours.kind, ours.width):
        return f"data.train has {ours.describe()}, but train.init_from takes {parent.describe()}"
    if not (ours.pose and parent.pose):
        return None
    differing = [key for key in _POSE_KEYS if getattr(ours.pose, key) != getattr(parent.pose, key)]
    if stored_components(ours.kind, ours.pose) != stored_components(ours.kind, parent.pose):
        differing.append("components")
    if not differing:
        return None
    value = json.dumps(getattr(parent.pose, differing[0]))
    return f"train.init_from has data.pose.{differing[0]}: {value}"


def inputs(parent: Card, config: Config, clips: Sequence[Clip], fitted: Inputs) -> Inputs:
    """Return the inputs of a run that may take the parent's input layer.

    `fitted` are those that the run would have without a parent.
    """
    theirs = parent.inputs
    difference = input_difference(theirs, fitted)
    if difference and not config.train.init_parts:
        raise JaxsltError(
            f"{difference}. Give this run the same input, or set train.init_parts to [encoder] "
            "for a new input layer."
        )
    if difference or "input" not in chosen_parts(config) or (fitted.glosses and parent.pretrained):
        return fitted
    if theirs.glosses:
        glosses = _extended(theirs.glosses, [clip.gloss for clip in clips], "glosses")
        return replace(fitted, glosses=glosses)
    if (theirs.stride, theirs.pool) != (fitted.stride, fitted.pool):
        warn(
            f"train.init_from has data.stride: {theirs.stride} and data.pool: "
            f"{json.dumps(theirs.pool)}. Unless the clips have another frame rate, set the same."
        )
    if theirs.units and fitted.units not in (None, theirs.units):
        warn(
            f"train.init_from was trained on points in {theirs.units}, but data.train has "
            f"{fitted.units}, so the signers' proportions differ. See data.pose.aspect_ratio."
        )
    if theirs.fps and fitted.fps:
        fitted = replace(fitted, fps=theirs.fps)
    if config.data.pose.detect_mirroring:
        fitted = replace(fitted, mirroring=theirs.mirroring)
    return replace(fitted, mean=theirs.mean, deviation=theirs.deviation)


def words(parent: Card, config: Config, sentences: Sequence[str]) -> Vocabulary:
    """Return the parent's vocabulary with the new tokens, unless the config asks for another."""
    theirs, text = parent.vocabulary, config.text
    if text.vocabulary or text.level != theirs.level:
        ours = vocabulary.build(sentences, text)
        if lost := sorted(set(theirs.tokens) - set(ours.tokens)):
            key = "text.vocabulary" if text.vocabulary else "text.level"
            warn(f"{key} leaves out {len(lost):,} tokens of train.init_from: {listing(lost)}.")
        return ours
    if text.lowercase and text.level != "subword":
        tokens = tuple(dict.fromkeys(token.lower() for token in theirs.tokens))
        theirs = replace(theirs, tokens=tokens, lowercase=True)
    return _extended(theirs, sentences, "words" if text.level == "word" else "tokens")


def _extended(known: Vocabulary, sentences: Sequence[str], what: str) -> Vocabulary:
    """Add the sentences' new tokens and name them. Warn of any that is an old one, respelt."""
    ours = vocabulary.extended(known, sentences)
    if new := ours.tokens[len(known) :]:
        say(f"New {what} ({len(new):,}): {listing(new)}.")
    spellings = {sentence_key(token): token for token in known.tokens[len(SPECIALS) :]}
    spellings.pop("", None)  # All punctuation has this key.
    alike = [f"{x} and {spellings[key]}" for x in new if (key := sentence_key(x)) in spellings]
    if alike and known.level == "word":
        warn(
            f"some new {what} differ from the parent's only in case or punctuation: "
            f"{listing(alike, 3)}. If they mean the same, spell them as the parent does."
        )
    return ours


def ctc_labels(parent: Card, config: Config, clips: Sequence[Clip], words: Vocabulary) -> Labels:
    """Return the labels of a run's CTC head. They include any glosses that the parent's has."""
    theirs, source = parent.labels, config.train.ctc_labels
    glossed = [clip for clip in clips if clip.gloss]
    if theirs is None or "text" in (source, theirs.source):
        ours = labels.choose(clips, words, source)
        if ours.source == "gloss" and ours.joint:
            return _joint_glosses({}, glossed, words)
        return ours
    if theirs.joint and words.level == parent.vocabulary.level:
        others = [clip.id for clip in glossed if not _repeats_sentence(clip, words)]
        if not others:
            known = zip(parent.vocabulary.tokens, theirs.vocabulary.tokens, strict=True)
            return _joint_glosses(dict(known), glossed, words)
        warn(
            f"the parent's glosses repeat its sentences, but those of {listing(others, 3)} do not. "
            "If that is a mistake, correct them and begin a new run."
        )
    glosses = _extended(theirs.vocabulary, [clip.gloss for clip in glossed], "glosses")
    return Labels(glosses, "gloss", joint=False)


def _repeats_sentence(clip: Clip, words: Vocabulary) -> bool:
    tokens = [token.casefold() for token in words.split(clip.text)]
    return tokens == clip.gloss.casefold().split()


def _joint_glosses(known: dict[str, str], glossed: Sequence[Clip], words: Vocabulary) -> Labels:
    """Return a gloss for each word: the `known` one, a clip's, or the word in the others' case.

    The glosses repeat the sentences, so the sentences give the labels, even of unglossed clips.
    """
    spelling = {
        token: gloss
        for clip in glossed
        for token, gloss in zip(words.split(clip.text), clip.gloss.split(), strict=True)
    } | known
    in_capitals = "".join(x for x in (known or spelling).values() if x not in SPECIALS).isupper()
    ordinary = words.tokens[len(SPECIALS) :]
    tokens = (spelling.get(x, x.upper() if in_capitals else x) for x in ordinary)
    glosses = replace(words, tokens=(*SPECIALS, *tokens), lowercase=False)
    return Labels(glosses, "gloss", joint=True, words=words)


def with_history(parent: Card, card: Card) -> Card:
    """Count the parent's training clips as the run's too, if the run takes its decoder."""
    train = card.config.train
    if "decoder" not in chosen_parts(card.config):
        return card
    longest = None
    if card.longest_clip and parent.longest_clip:
        longest = max(card.longest_clip, parent.longest_clip)
    keeps_segmenter = train.keep_segmenter and not train.segmenter_steps
    return replace(
        card,
        max_length=max(card.max_length, parent.max_length),
        sentences=parent.sentences + card.sentences,
        longest_clip=longest,
        segmenter=parent.segmenter if keeps_segmenter else None,
    )
