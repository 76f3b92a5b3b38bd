"""`score` scores a system's sentences or subtitles against their references. It needs no JAX."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from jaxslt.api.arguments import public
from jaxslt.config.schema import BleuTokenizer, DataConfig, SplitName
from jaxslt.data.manifests import cues
from jaxslt.data.manifests.cues import Cue
from jaxslt.data.opening import open_rows
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.scoring import cue_scores
from jaxslt.scoring.gloss_clean_up import CleanUp
from jaxslt.scoring.metrics import counts_characters
from jaxslt.scoring.scores import Scores
from jaxslt.scoring.sentences import Match, Sentences
from jaxslt.scoring.systems import (
    AlignedSystem,
    ReadyToScore,
    aligned,
    chosen_tokenizer,
    is_path,
    ready_to_score,
    references_of,
)

Texts = AnyPath | Sequence[str] | Mapping[str, str]  # A file, sentences, or sentences by id.
FieldNumber = Annotated[int, Meta(ge=1, description="Fields are counted from 1.")]


@dataclasses.dataclass(frozen=True)
class Scoring(Scores):
    """The scores, and how the sentences were read.

    Attributes:
        matched: a sentence on how hypotheses were paired with references.
        first_hypothesis, first_reference: the first pair, as it was scored.
        error_unit: what `wer` counts.
    """

    matched: str
    first_hypothesis: str = ""
    first_reference: str = ""
    error_unit: Literal["word", "character"] = "word"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SubtitleScoring(Scoring):
    """The scores of subtitles against others, with those of the cues' times, in percent.

    A cue is found if it shares over half of its combined time with a cue of the references.
    """

    time_precision: float
    time_recall: float
    time_f1: float


@public
def score(
    hypotheses: Texts,
    references: Texts,
    *,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    clean_up: CleanUp = "none",
    match: Match = "auto",
    field: FieldNumber | None = None,
    reference_field: FieldNumber | None = None,
    split: SplitName | None = None,
    columns: Mapping[str, str] | None = None,
) -> Scoring:
    """Score translations against their references.

    If both are .srt, .vtt or .eaf files, their cues may differ. The words are then re-aligned to
    the references' cues, and the result is a `SubtitleScoring`. `match="order"` turns that off.

    Args:
        hypotheses: a file of sentences, a list of them, or a dict of them by id.
        references: the same, or a manifest.
        tokenizer: BLEU's tokeniser. "auto" chooses one by the references.
        lowercase: whether to ignore case.
        clean_up: the corpus whose official clean-up is applied to the glosses of both sides.
        match: whether a file's lines start with an "id", or are whole sentences in "order".
        field: which field of a line of `hypotheses` is the sentence, counted from 1.
        reference_field: the same, for `references`.
        split: the rows to read from a manifest that has several splits.
        columns: the manifest's columns by their role, as in {"text": "Satz"}.
    """
    if _has_cues(hypotheses) and _has_cues(references) and match != "order":
        if match == "id" or field or reference_field:
            raise JaxsltError(
                "Subtitles have no ids or fields. Drop `match=`, `field=` and `reference_field=`."
            )
        return _score_cues(hypotheses, references, tokenizer, lowercase, clean_up, columns)
    wanted = references_of(references, split, columns, match, reference_field)
    system = aligned(hypotheses, "hypotheses", wanted, match, field)
    ready = ready_to_score([system], wanted, tokenizer, lowercase, clean_up)
    return _scoring(ready.systems[0], ready, system.matched)


def _scoring(texts: list[str], ready: ReadyToScore, matched: str) -> Scoring:
    return Scoring(
        **vars(dataclasses.replace(ready.scorer(texts), signature=ready.signature)),
        matched=matched,
        first_hypothesis=texts[0],
        first_reference=ready.scorer.references[0],
        error_unit="character" if counts_characters(ready.signature) else "word",
    )


def _has_cues(given: Any) -> bool:
    return is_path(given) and Path(given).suffix.lower() in cues.SUFFIXES


def _read_cues(path: Any, columns: Mapping[str, str] | None) -> list[Cue]:
    """Return a file's cues that have a text, in the order of their times."""
    rows = open_rows(DataSpec.of(path, DataConfig(), columns=columns))
    timed = ((at.span, clip.text) for clip, at in rows if clip.text)
    return sorted(Cue(span.start, span.end, text) for span, text in timed if span and span.end)


def _score_cues(
    hypotheses: Any,
    references: Any,
    tokenizer: BleuTokenizer,
    lowercase: bool,
    clean_up: CleanUp,
    columns: Mapping[str, str] | None,
) -> SubtitleScoring:
    ours, theirs = _read_cues(hypotheses, None), _read_cues(references, columns)
    if not theirs:
        raise JaxsltError(f"{references} has no cue with a sentence. Name the references.")
    matched = f"Re-aligned the words of {len(ours):,} cues to the {len(theirs):,} references."
    system = AlignedSystem([cue.text for cue in ours], matched, are_glosses=False)
    wanted = Sentences(str(references), None, [cue.text for cue in theirs])
    tokenizer = chosen_tokenizer(tokenizer, [system], wanted, clean_up)
    cue_scores.require_alignable(system.texts, tokenizer, hypotheses)
    cue_scores.require_alignable(wanted.texts, tokenizer, references)
    ready = ready_to_score([system], wanted, tokenizer, lowercase, clean_up)
    texts = cue_scores.realigned(ready.systems[0], ready.scorer)
    found = len(cue_scores.pairs_in_time(ours, theirs))
    return SubtitleScoring(
        **vars(_scoring(texts, ready, matched)),
        time_precision=100 * found / max(len(ours), 1),
        time_recall=100 * found / len(theirs),
        time_f1=200 * found / (len(ours) + len(theirs)),
    )
