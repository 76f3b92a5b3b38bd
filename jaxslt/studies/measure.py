"""Trains a study's variants, and measures each on its own dev and test splits."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxslt.confidence.calibration import calibrate
from jaxslt.evaluation import tuning
from jaxslt.evaluation.assessment import Assessment, assess
from jaxslt.evaluation.evaluate import Evaluation, evaluate
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.progress import say
from jaxslt.scoring.metrics import search_metric, signed
from jaxslt.storage.compression import paper_rule
from jaxslt.studies.cache import ResultCache
from jaxslt.studies.paired_tests import HeldOutOutput
from jaxslt.studies.plan import Plan
from jaxslt.studies.results import (
    REPORTED,
    SCORED_SPLITS,
    EnsembleResult,
    ExampleTranslation,
    LearningCurve,
    ScoreSummaries,
    Seconds,
    SplitResult,
    Summary,
    UsedSearch,
)
from jaxslt.studies.settings import Settings
from jaxslt.studies.variants import Variant, runs_folder
from jaxslt.trained.card import Model
from jaxslt.training import step, training_data
from jaxslt.training.tracking import read_log

_TIMED_STEPS = 30


def measure_variants(plan: Plan, out: Path) -> dict[str, tuple[SplitResult, HeldOutOutput]]:
    """Train every run. Return each variant's results, and its runs' output on test."""
    folders = {
        name: {seed: runs_folder(out, name) / f"seed{seed}" for seed in plan.settings.seeds}
        for name in plan.variants
    }
    for name, variant in plan.variants.items():
        for seed, folder in folders[name].items():
            say(f"Training variant {name}, seed {seed}.")
            variant.train(seed, folder)
    measured = {}
    for name, variant in plan.variants.items():
        say(f"Measuring variant {name}.")
        measured[name] = _TrainedVariant(variant, plan.settings, folders[name], out).measure()
    return measured


class _TrainedVariant:
    """Measures the best checkpoints of a variant's runs, and caches each measurement."""

    def __init__(
        self, variant: Variant, settings: Settings, folders: dict[int, Path], out: Path
    ) -> None:
        self.extensions, self.settings, self.folders = variant.extensions, settings, folders
        self.models = {seed: variant.load(folder) for seed, folder in folders.items()}
        self.first = next(iter(self.models.values()))
        self.corpora = {split: open_split(self.first.card, split) for split in SCORED_SPLITS}
        self.cache = ResultCache(out, list(self.corpora.values()))

    def measure(self) -> tuple[SplitResult, HeldOutOutput]:
        settings, card = self.settings, self.first.card
        searches = {seed: self._search([model]) for seed, model in self.models.items()}
        singles = {
            seed: self._evaluations([model], searches[seed]) for seed, model in self.models.items()
        }
        metric = card.config.train.select_by
        dev_scores = {seed: getattr(run["dev"], metric) for seed, run in singles.items()}
        ranked = sorted(singles, key=lambda seed: -signed(dev_scores[seed], metric))
        best = singles[ranked[0]]["test"]

        ensemble, ensemble_test, confidence, seconds = None, None, [], None
        if settings.measures_all:
            ensemble, ensemble_test = self._best_ensemble(ranked, searches[ranked[0]])
            confidence = [self._confidence(x, searches[seed]) for seed, x in self.models.items()]
            seconds = self.cache.get([self.first], "seconds", Seconds, self._seconds)
        result = SplitResult(
            synthetic=card.config.data.synthetic,
            stochastic=self.first.has_posterior or self.first.has_winners,
            extensions=card.extensions,
            decoding=self._ensemble([self.first]).options,
            searches=list(searches.values()),
            signature=best.signature,
            scores={
                split: {
                    key: Summary.of([getattr(run[split], key) for run in singles.values()])
                    for key in REPORTED
                }
                for split in SCORED_SPLITS
            },
            ensemble=ensemble,
            sampling=self._sampling(searches),
            confidence=confidence,
            seconds=seconds,
            curves=[_learning_curve(folder) for folder in self.folders.values()],
            examples=self._examples(best, ensemble_test),
        )
        scorer = scorer_for(card, self.corpora["test"].clips)
        hypotheses = [run["test"].hypotheses for run in singles.values()]
        return result, HeldOutOutput(hypotheses, scorer, [len(scorer.references)])

    def _ensemble(
        self, models: Sequence[Model], search: UsedSearch | None = None, **decoding: Any
    ) -> Ensemble:
        ensemble = Ensemble(models, self.extensions, **decoding)
        return ensemble.with_search(search.beam, search.alpha) if search else ensemble

    def _search(self, models: list[Model]) -> UsedSearch:
        """Return the config's search, or under `tune` the one that is chosen on dev."""
        if not self.settings.tune:
            decode = self.first.card.config.decode
            return UsedSearch(decode.beam, decode.alpha)

        def tuned() -> UsedSearch:
            chosen = tuning.tune(self._ensemble(models), self.corpora["dev"])[0]
            return UsedSearch(chosen.beam, chosen.alpha)

        return self.cache.get(models, "tune", UsedSearch, tuned)

    def _evaluation(
        self, models: list[Model], search: UsedSearch, split: str, **decoding: Any
    ) -> Evaluation:
        def evaluated() -> Evaluation:
            ensemble = self._ensemble(models, search, **decoding)
            by_glosses = ensemble.card.config.train.select_by == "gloss_wer"
            result = evaluate(ensemble, self.corpora[split], recognize=by_glosses)
            words = [" + ".join(model.name for model in models)]
            words += [f"{name} {value}" for name, value in decoding.items()]
            say(f"{', '.join(words)}: {split} BLEU-4 {result.bleu4:.2f}.")
            return result

        return self.cache.get(models, [search, split, decoding], Evaluation, evaluated)

    def _evaluations(
        self, models: list[Model], search: UsedSearch, **decoding: Any
    ) -> dict[str, Evaluation]:
        return {
            split: self._evaluation(models, search, split, **decoding) for split in SCORED_SPLITS
        }

    def _best_ensemble(
        self, ranked: list[int], search: UsedSearch
    ) -> tuple[EnsembleResult, Evaluation]:
        """Choose an ensemble on dev. Return its results, and its evaluation on test."""
        seeds = self._members(ranked, search)
        models = [self.models[seed] for seed in seeds]
        own_search = self._search(models)
        evaluations = self._evaluations(models, own_search)
        dev, test = evaluations["dev"], evaluations["test"]
        return EnsembleResult(seeds=seeds, search=own_search, dev=dev.bleu4, test=test.bleu4), test

    def _members(self, ranked: list[int], search: UsedSearch) -> list[int]:
        """Choose the ensemble's seeds: the best k on dev, for the k ≥ 2 that does best on dev."""
        metric = search_metric(self.first.card.config.train.select_by)

        def merit(seeds: list[int]) -> float:
            result = self._evaluation([self.models[seed] for seed in seeds], search, "dev")
            return signed(getattr(result, metric), metric)

        candidates = [ranked[:size] for size in range(2, len(ranked) + 1)]
        return max(candidates, key=merit, default=ranked)

    def _examples(
        self, single: Evaluation, ensemble: Evaluation | None
    ) -> list[ExampleTranslation]:
        """Return the translations of some evenly spaced test clips."""
        clips, count = self.corpora["test"].clips, self.settings.examples
        shown = range(0, len(clips), max(1, len(clips) // count))[:count]
        return [
            ExampleTranslation(
                clips[index].id,
                clips[index].text,
                single.hypotheses[index],
                ensemble.hypotheses[index] if ensemble else None,
            )
            for index in shown
        ]

    def _sampling(self, searches: dict[int, UsedSearch]) -> dict[str, ScoreSummaries]:
        """Measure the paper's Table 1. A compressed model has no σ, so it draws only winners."""
        if not (self.settings.measures_sampling and self.first.has_posterior):
            return {}
        compressed = {seed: paper_rule.compress(model) for seed, model in self.models.items()}

        def bleu4(models: dict[int, Model], **decoding: Any) -> dict[str, Summary]:
            runs = [self._evaluations([models[s]], searches[s], **decoding) for s in models]
            return {
                split: Summary.of([run[split].bleu4 for run in runs]) for split in SCORED_SPLITS
            }

        table = {
            "deterministic": {
                "32-bit": bleu4(self.models, deterministic=True),
                "reduced": bleu4(compressed, deterministic=True),
            }
        }
        for samples in self.settings.samples:
            table[str(samples)] = {
                "32-bit": bleu4(self.models, samples=samples, weights="sampled"),
                "reduced": bleu4(compressed, samples=samples, weights="mean"),
            }
        return table

    def _confidence(self, model: Model, search: UsedSearch) -> dict[str, Assessment]:
        """Assess a run's confidences on test, as they are and after calibration on dev."""

        def assessed() -> dict[str, Assessment]:
            calibrated = calibrate(self._ensemble([model]), self.corpora["dev"])
            return assess(self._ensemble([calibrated], search), self.corpora["test"])[1]

        return self.cache.get([model], [search, "confidence"], dict[str, Assessment], assessed)

    def _seconds(self) -> Seconds:
        """Measure the paper's Table 2: time the first training batches, and translating dev."""
        card, dev = self.first.card, self.corpora["dev"]
        batches = training_data.open_training_data(card.config).batches(card)
        chosen = [step.local_batch(batches, card.config.train, n) for n in range(_TIMED_STEPS)]
        take_step = step.make_step(card, self.extensions)
        state = step.replicate(
            step.initial_state(self.first.variables, self.extensions, card.config.train)
        )
        ensemble = self._ensemble([self.first])
        for _ in range(2):  # The first round compiles, and only the second counts.
            start = time.perf_counter()
            for batch in chosen:
                state, _ = take_step(state, batch, step.Controls.of(0, 0, 0))
            jax.block_until_ready(state)
            trained = time.perf_counter()
            ensemble.translate(dev)
            translated = time.perf_counter()
        return Seconds((trained - start) / len(chosen), (translated - trained) / len(dev.clips))


def _learning_curve(run: Path) -> LearningCurve:
    curve = LearningCurve([], [], [])
    losses: list[float] = []  # Since the last validation.
    for line in read_log(run):
        if "dev_bleu4" in line:
            curve.step.append(int(line["step"]))
            curve.dev_bleu4.append(line["dev_bleu4"])
            curve.cross_entropy_per_token.append(statistics.fmean(losses))
            losses = []
        else:
            losses.append(line["cross_entropy_per_token"])
    return curve
