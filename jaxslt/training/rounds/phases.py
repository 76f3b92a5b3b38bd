"""Splits a run into phases of training, between which its rounds take place."""

from collections.abc import Callable
from pathlib import Path

import jax

from jaxslt.backend import cluster
from jaxslt.data.batching import Batches
from jaxslt.progress import say
from jaxslt.trained.card import Card, Model
from jaxslt.training.mixture import Mixture
from jaxslt.training.rounds import records, self_training
from jaxslt.training.rounds.records import Round
from jaxslt.training.training_data import TrainingData


class Phases:
    """Gives the batches of each phase. A run without rounds has a single phase.

    Attributes:
        last: the step at which the run ends.
    """

    def __init__(self, run: Path, card: Card, data: TrainingData) -> None:
        self._run, self._card, self._data = run, card, data
        self._mixture = Mixture(card, data) if data.is_mixed else None
        self.last = card.config.train.last_step(-(-data.epoch // card.config.train.batch_size))
        self._rounds = self_training.steps_of_rounds(card, data, self.last)

    def describe_data(self) -> str:
        """Count what the run trains on, as in "300 clips, 40 sentences to stitch"."""
        data = self._data
        counts = {
            "clips": len(data.examples),
            "untranslated clips": len(data.untranslated.clips) if data.untranslated else 0,
            "signs": len(data.material.words) if data.material else 0,
            "sentences to stitch": len(data.material.written) if data.material else 0,
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    def end_of(self, step: int) -> int:
        """Return the last step of the phase that goes on after `step`."""
        return next((later for later in self._rounds if later > step), self.last)

    def run_round(self, step: int, model: Callable[[], Model]) -> None:
        """Run the round that follows `step`, unless there is none or the run has its result."""
        if step not in self._rounds:
            return
        path, number = records.path_of(self._run, step), self._rounds.index(step) + 1
        if jax.process_index() == 0 and not path.exists():
            previous, count = self._at(step - 1), len(self._rounds)
            say(f"Round {number} of {count}: the model labels its own data.")
            found = self_training.next_round(model(), self._data, previous, number, count)
            records.write(path, found)
        cluster.meet(f"round {number}")

    def batches(self, step: int) -> Batches:
        """Return the batches of the phase that goes on after `step`."""
        if self._mixture is None:
            return self._data.batches(self._card)
        return Batches(self._mixture.examples(self._at(step)), self._card.config.seed)

    def _at(self, step: int) -> Round:
        """Return the latest round that took place at or before a step."""
        earlier = [each for each in self._rounds if each <= step]
        if earlier:
            return records.read(records.path_of(self._run, earlier[-1]))
        return Round(mirrors_dictionary=bool(self._card.config.data.stitching.mirrored))
