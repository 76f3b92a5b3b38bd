"""Trains a study's runs and measures them. Each measurement is stored once it is made."""

import dataclasses
import statistics
import time
from pathlib import Path
from typing import Any

import jax
import msgspec

from jaxslt.confidence.calibration import calibrate
from jaxslt.config.schema import Config
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import tuning
from jaxslt.evaluation.assessment import assess
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.evaluation.model_data import open_split
from jaxslt.inference.engine import Search
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.card import Model
from jaxslt.progress import say
from jaxslt.storage import compression, runs
from jaxslt.studies import folds, memory
from jaxslt.studies.plan import Plan, Settings
from jaxslt.studies.tables import METRICS, summary
from jaxslt.training import step, training_data
from jaxslt.training.tracking import read_log

VERSION = 1
SPLITS = ("dev", "test")
Json = dict[str, Any]
_TIMED_STEPS = 30


def run_study(plan: Plan, out: Path) -> Json:
    needed = "train" if plan.settings.folds else "test"
    for name, configs in plan.variants.items():
        data = next(iter(configs.values())).data
        if not (getattr(data, needed) or (data.synthetic and needed == "test")):
            raise JaxsltError(
                f"Variant {name} has no data.{needed}. Add --set data.{needed}=MANIFEST."
            )
    with runs.locked(out):
        variants = folds.measure(plan, out) if plan.settings.folds else _measure(plan, out)
    environment = msgspec.to_builtins(runs.current_environment())
    return {
        "version": VERSION,
        **msgspec.to_builtins(plan.settings),
        **environment,
        "variants": variants,
    }


def _measure(plan: Plan, out: Path) -> Json:
    folders = {
        name: {seed: out / "runs" / name / f"seed{seed}" for seed in configs}
        for name, configs in plan.variants.items()
    }
    for name, configs in plan.variants.items():
        for seed, config in configs.items():
            say(f"Variant {name}, seed {seed}.")
            memory.train(config, folders[name][seed])
    return {name: _Variant(plan.settings, each, out).measure() for name, each in folders.items()}


class _Variant:
    def __init__(self, settings: Settings, folders: dict[int, Path], out: Path) -> None:
        self.settings, self.folders = settings, folders
        self.models = {seed: runs.load_model(folder) for seed, folder in folders.items()}
        self.first = next(iter(self.models.values()))
        self.config: Config = self.first.card.config
        self.corpora: dict[str, Corpus] = {s: open_split(self.first.card, s) for s in SPLITS}
        self._remembered = memory.Memory(out, list(self.corpora.values()))

    def measure(self) -> Json:
        searches = {seed: self._search([model]) for seed, model in self.models.items()}
        singles = {
            seed: self._scores([model], searches[seed]) for seed, model in self.models.items()
        }
        ranked = sorted(singles, key=lambda seed: -singles[seed]["dev"]["bleu4"])
        members = self._members(ranked, searches[ranked[0]])
        together = [self.models[seed] for seed in members]
        ensemble = self._scores(together, joint_search := self._search(together))
        test = self.corpora["test"].clips
        shown = range(0, len(test), max(1, len(test) // self.settings.examples))
        return {
            "synthetic": self.config.data.synthetic,
            "stochastic": self.first.has_posterior or self.config.model.has_winners,
            "decoding": msgspec.to_builtins(Ensemble([self.first]).options),
            "searches": [search._asdict() for search in searches.values()],
            "signature": singles[ranked[0]]["test"]["signature"],
            "scores": {
                split: {
                    metric: summary([single[split][metric] for single in singles.values()])
                    for metric in METRICS
                }
                for split in SPLITS
            },
            "ensemble": {
                "seeds": members,
                "search": joint_search._asdict(),
                **{split: ensemble[split]["bleu4"] for split in SPLITS},
            },
            "sampling": self._sampling(searches),
            "confidence": [
                self._confidence(model, searches[seed])
                for seed, model in self.models.items()
                if self.settings.confidence
            ],
            "seconds": self._remembered([self.first], "seconds", self._seconds),
            "curves": [self._curve(folder) for folder in self.folders.values()],
            "examples": [
                {
                    "id": test[index].id,
                    "reference": test[index].text,
                    "single": singles[ranked[0]]["test"]["hypotheses"][index],
                    "ensemble": ensemble["test"]["hypotheses"][index],
                }
                for index in shown[: self.settings.examples]
            ],
        }

    def _search(self, models: list[Model]) -> Search:
        if not self.settings.tune:
            return Search(self.config.decode.beam, self.config.decode.alpha)

        def best() -> Search:
            trial = tuning.tune(Ensemble(models), self.corpora["dev"])[0]
            return Search(trial.beam, trial.alpha)

        return Search(*self._remembered(models, "tune", best))

    def _score(self, models: list[Model], search: Search, split: str, **options: Any) -> Json:
        def answer() -> Json:
            corpus = self.corpora[split]
            hypotheses = Ensemble(models, **options).with_search(*search).translate(corpus)
            scores = scorer_for(self.first.card, corpus.clips)(hypotheses)
            names = " + ".join(model.name for model in models)
            say(f"{names} {options or ''}: {split} BLEU-4 {scores.bleu4:.2f}.")
            return dataclasses.asdict(scores) | {"hypotheses": hypotheses}

        return self._remembered(models, [search, split, options], answer)

    def _scores(self, models: list[Model], search: Search, **options: Any) -> Json:
        return {split: self._score(models, search, split, **options) for split in SPLITS}

    def _members(self, ranked: list[int], search: Search) -> list[int]:
        """The best k members on dev, with k, at least 2, chosen on dev as well."""

        def dev(seeds: list[int]) -> float:
            return self._score([self.models[seed] for seed in seeds], search, "dev")["bleu4"]

        return max((ranked[:size] for size in range(2, len(ranked) + 1)), key=dev, default=ranked)

    def _sampling(self, searches: dict[int, Search]) -> Json:
        """Table 1. Reduced models have no σ, so only their winners are drawn."""
        if not (self.first.has_posterior and self.settings.samples):
            return {}
        reduced = {seed: compression.compress(model) for seed, model in self.models.items()}
        table: Json = {}
        for samples in ("deterministic", *self.settings.samples):
            row = table[str(samples)] = {}
            for form, models, weights in (
                ("32-bit", self.models, "sampled"),
                ("reduced", reduced, "mean"),
            ):
                options: Json = {"samples": samples, "weights": weights}
                options = {"deterministic": True} if samples == "deterministic" else options
                found = [self._scores([models[seed]], searches[seed], **options) for seed in models]
                row[form] = {s: summary([each[s]["bleu4"] for each in found]) for s in SPLITS}
        return table

    def _confidence(self, model: Model, search: Search) -> Json:
        """On test, plain and after calibration on dev."""

        def answer() -> Json:
            calibrated = calibrate(Ensemble([model]), self.corpora["dev"])
            return assess(Ensemble([calibrated]).with_search(*search), self.corpora["test"])[1]

        return self._remembered([model], [search, "confidence"], answer)

    def _seconds(self) -> Json:
        """Table 2, without compilation: the same batches for every variant, and dev's clips."""
        card, train = self.first.card, self.config.train
        batches = training_data.open_training_data(self.config).batches(card)
        chosen = [step.local_batch(batches, train, number) for number in range(_TIMED_STEPS)]
        take_step = step.make_step(card)
        state = step.replicate(step.initial_state(self.first.variables))
        translator = Ensemble([self.first])
        clips = self.corpora["dev"]
        for _ in range(2):  # The first round compiles.
            start = time.perf_counter()
            for batch in chosen:
                state, _ = take_step(state, batch, step.Controls.of(0, 0, 0))
            jax.block_until_ready(state)
            trained = time.perf_counter()
            translator.translate(clips)
        per_clip = (time.perf_counter() - trained) / len(clips.clips)
        return {"batch": (trained - start) / len(chosen), "clip": per_clip}

    @staticmethod
    def _curve(folder: Path) -> Json:
        """At each validation: dev BLEU-4, and the mean training cross-entropy since the last."""
        curve: Json = {"step": [], "dev_bleu4": [], "cross_entropy_per_token": []}
        since: list[float] = []
        for line in read_log(folder):
            if "dev_bleu4" not in line:
                since.append(line["cross_entropy_per_token"])
                continue
            line["cross_entropy_per_token"] = statistics.fmean(since)
            for key, values in curve.items():
                values.append(line[key])
            since = []
        return curve
