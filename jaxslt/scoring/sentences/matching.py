"""Pairs hypotheses with their references."""

import collections

from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, Segment, Sentences


def as_references(sentences: Sentences) -> Sentences:
    """Check that sentences can serve as references: unlike a hypothesis, none may be empty."""
    name, texts = sentences.name, sentences.texts
    if not texts or not all(texts):
        where = f"sentence {texts.index('') + 1}" if texts else "the file"
        advice = f" {ORDER_ADVICE}" if sentences.ids else ""
        raise JaxsltError(f"{name}: {where} is empty. Every reference needs words.{advice}")
    _require_unique_ids(sentences)
    return sentences


def _require_unique_ids(sentences: Sentences) -> None:
    if twice := [each for each, count in collections.Counter(sentences.ids).items() if count > 1]:
        raise JaxsltError(
            f"{sentences.name}: the id {twice[0]} appears twice. Give each sentence its own id, "
            'or add `match="order"`.'
        )


def align(hypotheses: Sentences, references: Sentences) -> tuple[list[str], str]:
    """Put the hypotheses in the references' order, and say how they were matched."""
    if hypotheses.ids is not None and references.ids is not None:
        texts = _by_id(hypotheses, hypotheses.ids, references, references.ids)
        how = f"by id, such as {references.ids[0]}"
    elif hypotheses.segments and references.segments:
        texts, how = _by_time(hypotheses, references), "by their times"
    else:
        texts, how = _by_order(hypotheses, references), "by their order"
    notes = (
        f" In {each.name}, {note}." for each in (hypotheses, references) for note in each.notes
    )
    return texts, f"Matched {len(texts):,} sentences {how}.{''.join(notes)}"


def _by_order(hypotheses: Sentences, references: Sentences) -> list[str]:
    count = len(references.texts)
    if len(hypotheses.texts) < count or any(hypotheses.texts[count:]):
        raise JaxsltError(
            f"{hypotheses.name} has {len(hypotheses.texts)} lines, but {references.name} has "
            f"{count}. Without ids they must match line by line."
        )
    return hypotheses.texts[:count]


def _by_id(
    hypotheses: Sentences, ids: list[str], references: Sentences, wanted: list[str]
) -> list[str]:
    _require_unique_ids(hypotheses)
    by_id, known = dict(zip(ids, hypotheses.texts, strict=True)), set(wanted)
    unmatched = (
        (references.name, [name for name in wanted if name not in by_id]),
        (hypotheses.name, [name for name in ids if name not in known]),
    )
    if parts := [f"Only in {file}: {listing(names)}." for file, names in unmatched if names]:
        raise JaxsltError(f"The ids do not match. {' '.join(parts)} {ORDER_ADVICE}")
    return [by_id[name] for name in wanted]


def _by_time(hypotheses: Sentences, references: Sentences) -> list[str]:
    """Match cues that have the same times. Subtitles have no cue for an empty sentence."""

    def milliseconds(segment: Segment) -> tuple[int, int]:
        return round(segment.start * 1000), round(segment.end * 1000)

    given, wanted = (list(map(milliseconds, each.segments)) for each in (hypotheses, references))
    if given == wanted:
        return hypotheses.texts
    by_time = dict(zip(given, hypotheses.texts, strict=True))
    are_unique = len(by_time) == len(given) and len(set(wanted)) == len(wanted)
    if not (are_unique and by_time.keys() <= set(wanted)):
        raise JaxsltError(
            f"The cues of {hypotheses.name} do not have the times of those in {references.name}. "
            'If they are the same sentences in the same order, add `match="order"`.'
        )
    return [by_time.get(times, "") for times in wanted]
