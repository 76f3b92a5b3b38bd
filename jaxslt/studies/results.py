"""The records of a study's results. Their fields are those of its results.json."""

import statistics
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from jaxslt.config.schema import DecodeConfig
from jaxslt.evaluation.assessment import Assessment
from jaxslt.evaluation.significance import Estimate
from jaxslt.studies.settings import Settings

VERSION = 1  # Fields that were added to it later have defaults.
# The keys of `evaluation.metrics.METRICS` that a study reports.
REPORTED = ("bleu4", "chrf", "rouge_l", "wer", "sentence_accuracy")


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


class UsedSearch(Struct, frozen=True):
    """The beam size and the length penalty that a score was measured with."""

    beam: int
    alpha: float


class Significance(Struct, frozen=True):
    """A paired bootstrap test of one run of a variant against one run of the first variant.

    Attributes:
        seed: the seed of the run.
        estimates: its scores by metric, with their intervals and p-values.
    """

    seed: int
    estimates: dict[str, Estimate]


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
        significance: None if the variant's test sentences are not those of the first variant.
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
    """A test clip's sentence, as the best single model and as the ensemble translate it."""

    id: str
    reference: str
    single: str
    ensemble: str


class SplitResult(VariantResult, frozen=True, kw_only=True):
    """A variant's results on its own dev and test splits.

    Attributes:
        sampling: BLEU-4 by the number of samples, by "32-bit" or "reduced", and by split.
        confidence: for each seed, the quality of its "plain" and its "calibrated" confidences.
        seconds: None under `measure: scores`, where `sampling` and `confidence` are empty.
    """

    ensemble: EnsembleResult
    sampling: dict[str, ScoreSummaries]
    confidence: list[dict[str, Assessment]]
    seconds: Seconds | None
    curves: list[LearningCurve]
    examples: list[ExampleTranslation]


class SignerResult(Struct, frozen=True):
    """The number of clips and the scores of one held-out signer, by all, known and new."""

    signer: str
    clips: dict[str, int]
    scores: ScoreSummaries


class AdaptationResult(Struct, frozen=True):
    """The scores of adapted models by fold, and their means, for "new_signer" and "own_signers"."""

    scores: ScoreSummaries
    folds: list[SignerResult]


class FoldsResult(VariantResult, frozen=True, kw_only=True):
    """A variant's results on held-out signers. Its `scores` are means over the folds.

    If the plan has `adaptations`, they are here by name, after "parent" for the runs as they were.
    """

    folds: list[SignerResult]
    adaptations: dict[str, AdaptationResult] = {}


V = TypeVar("V", SplitResult, FoldsResult)


class StudyResult(Settings, Generic[V], frozen=True, kw_only=True):
    """A study's settings, the libraries and devices that it ran on, and each variant's results."""

    version: int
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
