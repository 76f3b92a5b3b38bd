"""Divides a corpus into parts, or into folds, that share no signer or no sentence."""

import collections
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxslt.data.clips import Clip
from jaxslt.errors import JaxsltError, listing

By = Literal["signer", "sentence", "both"]
UNUSED = "unused"
_TRIES = 100  # Orders of the signers and sentences, before a split by both counts as impossible.


def sentence_key(text: str) -> str:
    """Return a key that is equal for sentences that differ in case, spacing or punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(each for each in folded if unicodedata.category(each)[0] not in "PZC")


def groups(clips: Sequence[Clip], by: str, name: object) -> dict[str, list[int]]:
    """Group the clips by signer or sentence. The groups are sorted by their names."""
    role, key = ("signer", str.casefold) if by == "signer" else ("text", sentence_key)
    values = [getattr(clip, role) for clip in clips]
    if not any(values):
        raise JaxsltError(
            f"No clip of {name} has a {by}. Add a {role} column, or name yours with "
            f'`columns={{"{role}": "NAME"}}` or data.columns.{role}.'
        )
    if empty := [clip.id for clip, value in zip(clips, values, strict=True) if not value]:
        raise JaxsltError(f"{name} has no {by} for {listing(empty, 3)}. Fill it in.")
    found = collections.defaultdict(list)
    for index, value in enumerate(values):
        found[key(value)].append(index)
    named = {min(values[index] for index in each): each for each in found.values()}
    return {value: named[value] for value in sorted(named, key=str.casefold)}


def split(
    clips: Sequence[Clip], by: By, shares: Mapping[str, float], seed: int, name: object
) -> list[str]:
    """Return each clip's part. A clip whose signer and sentence are in two parts is `UNUSED`."""
    kinds = ("signer", "sentence") if by == "both" else (by,)
    grouped = {kind: list(groups(clips, kind, name).values()) for kind in kinds}
    for kind, each in grouped.items():
        if len(each) < len(shares):
            advice = "Split it another way, or add clips."
            if len(each) == 2:
                advice = "With `dev=0`, two are enough."
            counted = f"1 {kind}" if len(each) == 1 else f"{len(each)} {kind}s"
            raise JaxsltError(
                f"{name} has {counted}, and {listing(shares)} need one each. {advice}"
            )
    # A split by both keeps a clip only if its signer and its sentence get the same part. Where
    # everyone signs the same sentences, a part keeps the product of its two shares. The signers are
    # then divided by the square roots of the shares.
    common = [each for each in grouped[kinds[-1]] if len({clips[i].signer for i in each}) > 1]
    power = 1 - sum(map(len, common)) / len(clips) / 2 if by == "both" else 1
    first = {part: share**power for part, share in shares.items()}
    random = np.random.RandomState(seed)  # Its stream is the same in every version of NumPy.
    for _ in range(_TRIES):
        parts = _assign(grouped[kinds[0]], [None] * len(clips), first, random)
        if by == "both":
            parts = _assign(grouped["sentence"], parts, shares, random)
        if shares.keys() <= set(parts):
            return parts
    raise JaxsltError(
        f"{name}: no split by both was found that leaves clips in each of {listing(shares)}. "
        'More signers need sentences of their own. Use `by="signer"` or `by="sentence"`.'
    )


def _assign(
    grouped: Sequence[list[int]],
    before: Sequence[str | None],
    shares: Mapping[str, float],
    random: np.random.RandomState,
) -> list[str]:
    """Give each group in turn to an empty part, or else to the one furthest below its share.

    A clip that has a part `before` can only stay in it. Groups with no choice go first.
    """

    def choices(group: list[int]) -> list[str]:
        had = {before[index] for index in group}
        return [part for part in shares if had & {None, part}]

    parts, sizes = [UNUSED] * len(before), dict.fromkeys(shares, 0)
    shuffled = (grouped[index] for index in random.permutation(len(grouped)))
    for group in sorted(shuffled, key=lambda group: len(choices(group)) > 1):
        kept = {x: [i for i in group if before[i] in (None, x)] for x in choices(group)}
        part = min(kept, key=lambda x: (sizes[x] > 0, (sizes[x] + len(kept[x]) / 2) / shares[x]))
        sizes[part] += len(kept[part])
        for index in kept[part]:
            parts[index] = part
    return parts


class Fold(NamedTuple):
    """A held-out group's name, with the indices of its clips and of the clips to train on."""

    name: str
    train: list[int]
    test: list[int]


def folds(
    clips: Sequence[Clip], groups: Mapping[str, list[int]], held_out: set[str], name: object
) -> list[Fold]:
    """Make a fold for each group. No fold trains on the sentences with keys in `held_out`."""
    allowed = {index for index, clip in enumerate(clips) if sentence_key(clip.text) not in held_out}
    found = [Fold(group, sorted(allowed - set(own)), own) for group, own in groups.items()]
    if empty := [fold.name for fold in found if not fold.train]:
        raise JaxsltError(
            f"{name} has nothing to train on without {empty[0]}. Folds need two signers or other "
            "groups, with sentences that are not held out."
        )
    return found
