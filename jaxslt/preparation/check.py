"""Checks a corpus before training, and reports its figures and all its problems at once."""

import collections
import dataclasses
import itertools
import statistics
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from jaxslt.config.schema import SPLITS, Config, DataConfig, TextConfig
from jaxslt.data import frame_rates, saved_clips, vocabulary
from jaxslt.data.corpus import Corpus
from jaxslt.data.frames import pickles
from jaxslt.data.frames.estimator import NoEstimator
from jaxslt.data.inputs import Inputs
from jaxslt.data.manifests import manifests
from jaxslt.data.manifests.columns import ColumnUse
from jaxslt.data.opening import read_corpus, read_rows
from jaxslt.data.overlap import shared_clips
from jaxslt.data.poses import layouts, units
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, listing

_LARGE = 2**27  # Bytes. A larger file holds one split's frames, and is slow to read.
_NO_HANDS = (
    "have no point of either hand. Estimate them again with hands (OpenPose needs --hand), or "
    "take the hands out of data.pose.components"
)
_CONSTANT = "have constant features, like a placeholder. Extract them again, or check data.root"
_COPIES = "have the same frames as a clip with another sentence. Check their paths and times"
_ONE_GLOSS = "have one gloss for a whole sentence, such as {!r}. Put spaces between glosses"


@dataclasses.dataclass(frozen=True)
class Figures:
    """A split's sizes. Lengths are the least, the median and the most, in frames or glosses."""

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
class DataCheck:
    """The result of a check: problems that must be mended, and warnings about the scores.

    `columns` says for each manifest which of its columns or tiers were used, and which ignored.
    `lacking_glosses` has the glosses without a clip to stitch, and how many sentences need each.
    """

    splits: dict[str, Figures]
    problems: list[str]
    warnings: list[str]
    columns: dict[str, ColumnUse] = dataclasses.field(default_factory=dict)
    lacking_glosses: dict[str, int] = dataclasses.field(default_factory=dict)


def splits_in(path: Path, config: DataConfig) -> list[str]:
    """Return the splits that a manifest has. One without splits is the training set."""
    try:
        is_small = path.stat().st_size < _LARGE
        rows = read_rows(path, DataSpec.of(path, config), lambda warning: None) if is_small else []
    except (OSError, JaxsltError):  # The check will report it.
        rows = []
    found = {manifests.split_of(clip) for clip, _ in rows}
    return [split for split in SPLITS if split in found and len(found) > 1] or ["train"]


def check(config: Config) -> DataCheck:
    """Read every split that a config names, and compare the splits with each other."""
    report, loaded = DataCheck({}, [], []), {}
    for split in SPLITS:
        if not getattr(config.data, split):
            continue
        try:
            spec = DataSpec.of_split(config.data, split)
            loaded[split] = read_corpus(spec, report.warnings.append)
        except NoEstimator:
            raise
        except JaxsltError as error:
            report.problems.append(f"{split}: {error}")
            continue
        for path in spec.paths:
            if str(path) not in report.columns and (use := _column_use(path, config.data)).used:
                report.columns[str(path)] = use
        report.problems += [f"{split}: {p}" for p in loaded[split].all_problems(references=True)]
        _report_unlearnable(split, loaded[split], config.data, report)
    report.warnings = list(dict.fromkeys(report.warnings))
    read = [clip for corpus in loaded.values() for clip in corpus.clips if clip.frames]
    report.problems += frame_rates.unknown_rate_problems(read)
    train, limit = loaded.get("train"), config.data.max_frames
    clips = train.clips if train else []
    if long := [clip.id for clip in clips if limit and clip.frames > limit]:
        report.warnings.append(
            f"train: {len(long)} clips are over data.max_frames ({limit}), and training leaves "
            f"them out: {listing(long)}."
        )
    sentences = [clip.text for clip in clips if clip.text and clip.frames <= (limit or clip.frames)]
    known = vocabulary.Vocabulary(vocabulary.SPECIALS)
    try:
        if sentences:
            known = vocabulary.build(sentences, config.text)
    except JaxsltError as error:
        report.problems.append(str(error))
    report.splits = {split: _figures(corpus, known) for split, corpus in loaded.items()}
    for pair in itertools.combinations(loaded, 2):
        _compare_splits(pair, loaded[pair[0]], loaded[pair[1]], report)
    return report


def add_further_data(
    report: DataCheck, corpora: dict[str, Corpus], sentences: Sequence[str]
) -> None:
    """Add the figures of a dictionary or of untranslated clips. `sentences` give the words."""
    known = vocabulary.build(sentences, TextConfig())
    report.splits |= {name: _figures(corpus, known) for name, corpus in corpora.items()}


def _column_use(path: Path, config: DataConfig) -> ColumnUse:
    is_slow = path.stat().st_size >= _LARGE and pickles.is_one(path)
    if is_slow or saved_clips.is_saved_manifest(path):
        return ColumnUse()
    return manifests.column_use(path, Path(config.root) if config.root else None, config.columns)


def _report_unlearnable(split: str, corpus: Corpus, config: DataConfig, report: DataCheck) -> None:
    """Report clips that teach nothing: as a problem if most do, and else as a warning."""
    found = (
        {} if corpus.kind == "gloss" or corpus.problems else _uninformative_clips(corpus, config)
    )
    glossed = [clip for clip in corpus.clips if clip.gloss and _word_count(clip.text) > 2]
    single = [clip for clip in glossed if " " not in clip.gloss]
    if len(single) > 0.9 * len(glossed):
        found[_ONE_GLOSS.format(single[0].gloss[:40])] = [clip.id for clip in single]
    for fault, names in found.items():
        most = len(corpus.clips) * (0.9 if fault == _NO_HANDS else 0.5)  # Hands leave the picture.
        kind = report.problems if len(names) > most else report.warnings
        share = f"{len(names):,} of {len(corpus.clips):,} clips ({listing(names, 3)})"
        kind.append(f"{split}: {share} {fault}.")
    if len(corpus.clips) > 1 and len({clip.text for clip in corpus.clips} - {""}) == 1:
        report.warnings.append(f"{split}: all clips have one sentence. Is it the right column?")


def _uninformative_clips(corpus: Corpus, config: DataConfig) -> dict[str, list[str]]:
    """Return the clips whose frames cannot tell their sentence, grouped by their fault."""
    hands = [at for name, at in layouts.parts(corpus.kind, config.pose).items() if "hand" in name]
    found, sentences = collections.defaultdict(list), collections.defaultdict(set)
    for clip in corpus.clips:
        sentences[clip.digest].add(clip.text)
    for index, clip in enumerate(corpus.clips):
        values = corpus.read(index)
        if hands and not any(values[:, 2 * at.start : 2 * at.stop].any() for at in hands):
            found[_NO_HANDS].append(clip.id)
        elif (values == values[0]).all() and (len(values) > 1 or values.min() == values.max()):
            found[_CONSTANT].append(clip.id)
        elif len(sentences[clip.digest] - {""}) > 1:
            found[_COPIES].append(clip.id)
    return found


def _word_count(text: str) -> float:
    """Estimate the number of words. Two characters of Chinese or Japanese count as one."""
    return max(len(text.split()), sum(unicodedata.east_asian_width(c) == "W" for c in text) / 2)


def _length_summary(values: Sequence[int]) -> dict[str, float]:
    values = [value for value in values if value] or [0]
    return {"min": min(values), "median": statistics.median(values), "max": max(values)}


def _figures(corpus: Corpus, known: vocabulary.Vocabulary) -> Figures:
    encoded = [known.encode(clip.text) for clip in corpus.clips]
    unknown = sum(ids.count(vocabulary.UNK) for ids in encoded)
    return Figures(
        clips=len(corpus.clips),
        frames=sum(clip.frames for clip in corpus.clips),
        kind=corpus.kind,
        width=corpus.width,
        clip_lengths=_length_summary([clip.frames for clip in corpus.clips]),
        sentence_lengths=_length_summary([len(ids) for ids in encoded]),
        vocabulary=len({token for clip in corpus.clips for token in known.split(clip.text)}),
        unknown_rate=unknown / max(1, sum(map(len, encoded))),
        signers=len({clip.signer for clip in corpus.clips} - {""}),
    )


def _compare_splits(
    names: tuple[str, str], first: Corpus, second: Corpus, report: DataCheck
) -> None:
    def shared(field: str) -> list[str]:
        seen = {getattr(clip, field) for clip in first.clips} - {""}
        return [clip.id for clip in second.clips if getattr(clip, field) in seen]

    if first.width and second.width and (first.kind, first.width) != (second.kind, second.width):
        ours, theirs = (Inputs(each.kind, each.width).describe() for each in (first, second))
        report.problems.append(f"{names[1]}: has {theirs}, but {names[0]} has {ours}.")
    if {units.usual_units(first.clips), units.usual_units(second.clips)} == {"pixels", "shares"}:
        report.problems += units.mixture_problems(first.clips + second.clips)
    copies, content = shared_clips(second, first), "glosses" if first.kind == "gloss" else "frames"
    report.problems += [
        f"{names[1]}: {name} has the {content} of a clip in {names[0]}." for name in copies
    ]
    if same_id := sorted(set(shared("id")) - set(copies)):  # Unnamed rows have the same numbers.
        report.warnings.append(f"{names[1]}: ids that {names[0]} has too: {listing(same_id)}.")
    for field, what in (("text", "sentence"), ("signer", "signer")):
        if names[0] == "train" and (count := len(shared(field))):
            report.warnings.append(
                f"{names[1]}: {count} of {len(second.clips)} clips have a {what} that is in train."
            )
