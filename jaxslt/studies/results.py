"""The records of a study's results. Their fields are those of its results.json."""

import statistics
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from jaxslt.config.schema import DecodeConfig
from jaxslt.evaluation.assessment import Assessment
from jaxslt.scoring.significance import Estimate
from jaxslt.studies.settings import Settings

VERSION = 2  # Older ones lack fields that have defaults.
# The keys of `scoring.metrics.METRICS` that a study reports.
REPORTED = ("bleu4", "chrf", "rouge_l", "wer", "sentence_accuracy")
SCORED_SPLITS = ("dev", "test")  # In a study without folds.


class Summary(Struct, frozen=True):
    """A value for each seed, their mean, and their sample standard deviation if there are two."""

    mean: float
    std: float | None
    values: list[float]

    @classmethod
    def of(cls, values: Sequence[float]) -> "Summary":
        """Summarise the seeds' values."""
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), deviation, list(values))


ScoreSummaries = dict[str, dict[str, Summary]]  # By the group of clips, then by the metric.


def means_over_folds(by_fold: Sequence[Sequence[dict[str, dict[str, float]]]]) -> ScoreSummaries:
    """Average each seed's scores, by group and by metric, over the folds that have them."""
    values: dict[tuple[str, str], dict[int, list[float]]] = {}
    for by_seed in by_fold:
        for seed, scores in enumerate(by_seed):
            for group, metrics in scores.items():
                for metric, value in metrics.items():
                    values.setdefault((group, metric), {}).setdefault(seed, []).append(value)
    summaries: ScoreSummaries = {}
    for (group, metric), by_place in values.items():
        means = [statistics.fmean(each) for each in by_place.values()]
        summaries.setdefault(group, {})[metric] = Summary.of(means)
    return summaries


class UsedSearch(Struct, frozen=True):
    """The beam size and the length penalty that a score was measured with."""

    beam: int
    alpha: float


class Significance(Struct, frozen=True):
    """A variant's mean scores by metric, with intervals and p-values against the first variant.

    Only results of version 1 have a `seed`. They tested that one run.
    """

    estimates: dict[str, Estimate]
    seed: int | None = None


class VariantResult(Struct, frozen=True, kw_only=True):
    """What every study reports of a variant.

    Attributes:
        synthetic: whether the corpus is generated.
        stochastic: whether the model has Gaussian weights or draws winners.
        extensions: the names of the extensions that it was trained with.
        decoding: its decoding options.
        searches: the search of each seed. All the runs of folds share one.
        signature: how BLEU was computed.
        scores: by dev and test. With folds, by all, known and new sentences.
        significance: None with one seed, or with other test sentences than the first variant's.
    """

    synthetic: bool
    stochastic: bool
    extensions: dict[str, str] = {}
    decoding: DecodeConfig
    searches: list[UsedSearch]
    signature: str
    scores: ScoreSummaries
    significance: Significance | None = None


class EnsembleResult(Struct, frozen=True, kw_only=True):
    """The seeds of a variant's ensemble, its search, and its BLEU-4 on dev and on test."""

    seeds: list[int]
    search: UsedSearch | None = None
    dev: float
    test: float


class Seconds(Struct, frozen=True):
    """The time to train on one batch, and to translate one clip."""

    batch: float
    clip: float


class LearningCurve(Struct, frozen=True):
    """A run's dev BLEU-4 at each validation, and its mean training loss since the one before."""

    step: list[int]
    dev_bleu4: list[float]
    cross_entropy_per_token: list[float]


class ExampleTranslation(Struct, frozen=True):
    """A test clip's sentence, as the best single model and any ensemble translate it."""

    id: str
    reference: str
    single: str
    ensemble: str | None


class SplitResult(VariantResult, frozen=True, kw_only=True):
    """A variant's results on its own dev and test splits.

    Under `measure: scores`, `ensemble` and `seconds` are None, and `sampling` and `confidence` are
    empty.

    Attributes:
        sampling: BLEU-4 by the number of samples, by "32-bit" or "reduced", and by split.
        confidence: for each seed, the quality of its "plain" and its "calibrated" confidences.
    """

    ensemble: EnsembleResult | None
    sampling: dict[str, ScoreSummaries]
    confidence: list[dict[str, Assessment]]
    seconds: Seconds | None
    curves: list[LearningCurve]
    examples: list[ExampleTranslation]


class FoldResult(Struct, frozen=True):
    """The number of clips and the scores of one fold, by group. `name` is what it holds out."""

    name: str = field(name="signer")
    clips: dict[str, int]
    scores: ScoreSummaries


class AdaptationResult(Struct, frozen=True):
    """The scores of adapted models by fold, and their means, for "new_signer" and "own_signers"."""

    scores: ScoreSummaries
    folds: list[FoldResult]


class FoldsResult(VariantResult, frozen=True, kw_only=True):
    """A variant's results on held-out clips. Its `scores` are means over the folds.

    Their group "shuffled" pairs all clips with the wrong references.

    If the plan has `adaptations`, they are here by name, after "parent" for the runs as they were.
    """

    folds: list[FoldResult]
    adaptations: dict[str, AdaptationResult] = {}


V = TypeVar("V", SplitResult, FoldsResult)


class StudyResult(Settings, Generic[V], frozen=True, kw_only=True):
    """A study's settings, the libraries and devices that it ran on, and each variant's results.

    Only results of version 1 have `confidence`, which was a key of their plan.
    """

    version: int
    confidence: bool | UnsetType = UNSET
    versions: dict[str, str]
    devices: list[str]
    variants: dict[str, V]


def to_json(result: StudyResult[Any]) -> dict[str, Any]:
    """Return the contents of results.json."""
    return {"version": result.version} | msgspec.to_builtins(result)


def from_json(fields: dict[str, Any]) -> StudyResult[Any]:
    """Read the contents of a results.json."""
    if fields.get("folds"):
        return msgspec.convert(fields, StudyResult[FoldsResult])
    return msgspec.convert(fields, StudyResult[SplitResult])
