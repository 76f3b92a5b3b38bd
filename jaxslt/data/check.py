"""A report on a corpus before training: its figures, and every problem at once."""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence

from jaxslt.config.schema import SPLITS, Config
from jaxslt.data import corpus as corpora
from jaxslt.data import published, vocabulary
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses.video import NoEstimator
from jaxslt.errors import JaxsltError, listing


@dataclasses.dataclass(frozen=True)
class Figures:
    """For glosses, `frames` counts glosses. Lengths are the least, the median and the most."""

    clips: int
    frames: int
    kind: str
    width: int
    clip_lengths: dict[str, float]
    sentence_lengths: dict[str, float]
    vocabulary: int
    unknown_rate: float  # Of tokens, against the training vocabulary.
    signers: int


@dataclasses.dataclass
class Report:
    """Problems must be mended. Warnings are what a reader of your scores should know."""

    splits: dict[str, Figures]
    problems: list[str]
    warnings: list[str]


def check(config: Config) -> Report:
    report, loaded = Report({}, [], []), {}
    for split in SPLITS:
        if not (files := getattr(config.data, split)):
            continue
        report.warnings += published.differences(files)
        try:
            loaded[split] = corpora.load(files, config.data, split)
        except NoEstimator:
            raise
        except JaxsltError as error:
            report.problems.append(f"{split}: {error}")
            continue
        report.problems += [f"{split}: {p}" for p in loaded[split].all_problems(references=True)]
    train, limit = loaded.get("train"), config.data.max_frames
    clips = train.clips if train else []
    if long := [clip.id for clip in clips if limit and clip.frames > limit]:
        report.warnings.append(
            f"train: {len(long)} clips are over data.max_frames ({limit}), and training leaves "
            f"them out: {listing(long)}."
        )
    sentences = [clip.text for clip in clips if clip.text and clip.frames <= (limit or clip.frames)]
    words = vocabulary.Vocabulary(vocabulary.SPECIALS)
    try:
        words = vocabulary.build(sentences, config.text) if sentences else words
    except JaxsltError as error:
        report.problems.append(str(error))
    report.splits = {split: _figures(corpus, words) for split, corpus in loaded.items()}
    for pair in itertools.combinations(loaded, 2):
        _compare(pair, loaded[pair[0]], loaded[pair[1]], report)
    return report


def _spread(values: Sequence[int]) -> dict[str, float]:
    values = [value for value in values if value] or [0]
    return {"min": min(values), "median": statistics.median(values), "max": max(values)}


def _figures(corpus: corpora.Corpus, words: vocabulary.Vocabulary) -> Figures:
    encoded = [words.encode(clip.text) for clip in corpus.clips]
    unknown = sum(ids.count(vocabulary.UNK) for ids in encoded)
    return Figures(
        clips=len(corpus.clips),
        frames=sum(clip.frames for clip in corpus.clips),
        kind=corpus.kind,
        width=corpus.width,
        clip_lengths=_spread([clip.frames for clip in corpus.clips]),
        sentence_lengths=_spread([len(ids) for ids in encoded]),
        vocabulary=len({token for clip in corpus.clips for token in words.split(clip.text)}),
        unknown_rate=unknown / max(1, sum(map(len, encoded))),
        signers=len({clip.signer for clip in corpus.clips} - {""}),
    )


def _compare(
    names: tuple[str, str], first: corpora.Corpus, second: corpora.Corpus, report: Report
) -> None:
    def shared(field: str) -> list[str]:
        seen = {getattr(clip, field) for clip in first.clips} - {""}
        return [clip.id for clip in second.clips if getattr(clip, field) in seen]

    if first.width and second.width and (first.kind, first.width) != (second.kind, second.width):
        ours, theirs = (Inputs(each.kind, each.width).describe() for each in (first, second))
        report.problems.append(f"{names[1]}: has {theirs}, but {names[0]} has {ours}.")
    # Different clips may well have the same glosses, and unnamed rows have the same numbers.
    same_signal = [] if first.kind == "gloss" else shared("digest")
    report.problems += [
        f"{names[1]}: {name} has the frames of a clip in {names[0]}." for name in same_signal
    ]
    if same_id := sorted(set(shared("id")) - set(same_signal)):
        report.warnings.append(f"{names[1]}: ids that {names[0]} has too: {listing(same_id)}.")
    for field, what in (("text", "sentence"), ("signer", "signer")):
        if names[0] == "train" and (count := len(shared(field))):
            report.warnings.append(
                f"{names[1]}: {count} of {len(second.clips)} clips have a {what} that is in train."
            )
