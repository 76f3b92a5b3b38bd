"""The training loop: steps, validation, checkpoints, and stopping without loss."""

import contextlib
import dataclasses
import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from jax.experimental import multihost_utils
from msgspec.structs import replace

from jaxslt.backend import runtime
from jaxslt.config.schema import Config
from jaxslt.data.batching import Batch, Batches
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import splits
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Card, Model
from jaxslt.model.loss import Terms
from jaxslt.progress import bar, say
from jaxslt.storage import checkpoints, runs
from jaxslt.storage.checkpoints import Progress
from jaxslt.training import finetuning, schedule, setup, step
from jaxslt.training.tracking import Log

_ADVICE = "In a new run, raise train.accumulate, or lower train.batch_size or data.max_frames."
_AGREE_EVERY = 10  # Steps between the machines' votes on whether to stop.


class Stopped(Exception):
    """A signal ended the run, and its state is saved."""

    def __init__(self, number: int) -> None:
        self.number = number


def train(config: Config, run: Path) -> Progress:
    """Starts or resumes the run, and returns where it ended. The first process does the writing."""
    first = jax.process_index() == 0
    with contextlib.ExitStack() as stack:
        if first:
            runs.require_run_or_empty(run)
            stack.enter_context(runs.locked(run))
            config = setup.with_synthetic_data(config, run)
        _meet("data")
        config = config if first else setup.with_synthetic_data(config, run)
        data = setup.load_data(config)
        if (run / runs.RECORD).exists():
            record = setup.resumed_record(runs.read_record(run), config, data, run)
        else:
            record = setup.new_record(config, data)
        with runtime.memory_advice(_ADVICE):
            progress, state = _first_state(record.card, run)
            _meet("record")
            log = None
            if first:
                runs.write_record(run, record)
                log = Log(run, progress.log_bytes, config.train.tensorboard)
                stack.callback(log.close)
            loop = _Loop(run, record.card, data, data.batches(record.card), log, progress, state)
            del state  # The loop donates it.
            return loop.run_to_end()


def _meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def _agreed(value: float) -> float:
    """The largest of the processes' values, so that all take the same decision."""
    if jax.process_count() == 1:
        return value
    bits = multihost_utils.process_allgather(np.array([value], np.float64).view(np.uint32))
    return float(np.ascontiguousarray(bits).view(np.float64).max())


def _first_state(card: Card, run: Path) -> tuple[Progress, step.State]:
    if (progress := runs.latest_progress(run)) is None:
        state = step.initial_state(finetuning.first_variables(card))
        return Progress(0, card.config.train.learning_rate), step.replicate(state)
    say(f"Resuming {run} from step {progress.step}.")
    model, adam = (
        checkpoints.restore(run / runs.CHECKPOINTS, progress.step, name)
        for name in ("model", "optimizer")
    )
    state = step.State(model["params"], model["batch_stats"], optax.ScaleByAdamState(**adam))
    return progress, step.replicate(state)


@contextlib.contextmanager
def _deferred_signals() -> Iterator[Callable[[], int]]:
    """Yields a function that tells which signal has asked to stop, or 0."""
    received = [0]

    def note(number: int, frame: Any) -> None:
        received[0] = number

    numbers = (signal.SIGINT, signal.SIGTERM)
    in_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in numbers if in_main}
    try:
        yield lambda: received[0]
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@dataclasses.dataclass
class _Loop:
    run: Path
    card: Card
    data: setup.Data
    batches: Batches
    log: Log | None
    progress: Progress
    state: step.State
    # Steps that were sent to the device and are not yet in the log.
    pending: list[tuple[int, float, Terms]] = dataclasses.field(default_factory=list)
    loss: float = math.nan
    waited: float = 0.0

    def run_to_end(self) -> Progress:
        config, first, began = self.card.config, self.progress.step, time.monotonic()
        train, take_step = config.train, step.make_step(self.card.network, config)
        last = min(train.steps or 2**31 - 1, train.epochs * self.batches.per_epoch)
        if first < last and not self._rate_is_spent():
            self._compile(take_step, last)
        recent: list[float] = []
        with _deferred_signals() as signalled, bar("Training", last, first) as advance:
            for batch in self._prefetched(first, last):
                if self._rate_is_spent():
                    say("The learning rate has fallen below train.plateau.min_learning_rate.")
                    break
                number, rate = self.progress.step, schedule.learning_rate(self.progress, train)
                controls = step.Controls.of(config.seed, number, rate)
                self.state, terms = take_step(self.state, batch, controls)
                self.progress = replace(self.progress, step=number + 1)
                self.pending.append((number + 1, rate, terms))
                self._record(leave=1)  # The device always has a step to work on.
                recent = [*recent[-20:], time.monotonic()]
                speed = (len(recent) - 1) / max(recent[-1] - recent[0], 1e-9)
                advance(1, f"loss {self.loss:.2f}, {speed:.1f} steps/s")
                validated = (number + 1) % train.validate_every == 0 or number + 1 == last
                if validated:
                    self._checkpoint(validate=True)
                voting = jax.process_count() == 1 or (number + 1) % _AGREE_EVERY == 0
                if voting and (stop := int(_agreed(signalled()))):
                    self._stop(stop, saved=validated)
        if self.progress.step > first:
            seconds = time.monotonic() - began
            say(f"Trained for {seconds:.0f} s, {self.waited / seconds:.1%} of it waiting for data.")
        return self.progress

    def _compile(self, take_step: runtime.PerShape, last: int) -> None:
        numbers = self.batches.one_of_each_shape(self.progress.step, last)
        say(
            f"{len(self.data.used):,} clips, {len(self.card.vocabulary):,} tokens, "
            f"{self.batches.per_epoch} steps an epoch. Compiling {len(numbers)} batch shape(s) "
            f"for {jax.device_count()} × {jax.devices()[0].device_kind}."
        )
        batches = (step.local_batch(self.batches, self.card.config.train, n) for n in numbers)
        take_step.prepare((self.state, batch, step.Controls.of(0, 0, 0)) for batch in batches)

    def _rate_is_spent(self) -> bool:
        train = self.card.config.train
        return self.progress.learning_rate < min(
            train.plateau.min_learning_rate, train.learning_rate
        )

    def _stop(self, number: int, *, saved: bool) -> None:
        if not saved:
            self._checkpoint(validate=False)
        say(f"Saved step {self.progress.step}. Run the same command to resume.")
        raise Stopped(number)

    def _prefetched(self, first: int, last: int) -> Iterator[Batch]:
        """Each batch, assembled while the step before runs."""
        assemble = functools.partial(step.local_batch, self.batches, self.card.config.train)
        with ThreadPoolExecutor(1) as worker:
            coming = worker.submit(assemble, first)
            for number in range(first, last):
                asked = time.monotonic()
                batch = coming.result()
                self.waited += time.monotonic() - asked
                coming = worker.submit(assemble, number + 1)
                yield batch

    def _record(self, *, leave: int) -> None:
        while len(self.pending) > leave:
            number, rate, on_device = self.pending.pop(0)
            terms = {name: float(x) for name, x in step.to_host(on_device)._asdict().items()}
            self.loss = sum(terms.values())
            if not math.isfinite(self.loss):
                raise self._diverged(number)
            if self.log:
                sentences, tokens = self.batches.count(number - 1)
                self.log.write(
                    number,
                    loss=self.loss,
                    **terms,
                    cross_entropy_per_token=terms["cross_entropy"] * sentences / tokens,
                    learning_rate=rate,
                )

    def _diverged(self, number: int) -> JaxsltError:
        saved = checkpoints.steps(self.run / runs.CHECKPOINTS)
        kept = f"The checkpoint of step {saved[-1]} is intact." if saved else "Nothing was saved."
        return JaxsltError(
            f"The loss or the weights are not finite at step {number}. {kept} In a new run, "
            "lower train.learning_rate or set data.standardize: true."
        )

    def _checkpoint(self, *, validate: bool) -> None:
        self._record(leave=0)
        params, stats, adam = step.to_host(self.state)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves((params, stats, adam))):
            raise self._diverged(self.progress.step)
        variables = {"params": params, "batch_stats": stats}
        if validate:
            self._validate(Model(str(self.run), self.card, variables))
        if self.log:
            self.progress = replace(self.progress, log_bytes=self.log.sync())
            trees = {"model": variables, "optimizer": adam._asdict()}
            checkpoints.save(self.run / runs.CHECKPOINTS, self.progress, trees)

    def _validate(self, model: Model) -> None:
        """Greedy dev BLEU-4 with mean weights, as in the paper."""
        translator, train = Translator([model], weights="mean", beam=1), self.card.config.train
        hypotheses = translator.translate(self.data.dev)
        bleu = _agreed(splits.scorer_for(self.card, self.data.dev).bleu4(hypotheses))
        self.progress = schedule.note_best(self.progress, bleu)
        # An extra validation at the last step must not change a run that is later extended.
        if self.progress.step % train.validate_every == 0:
            self.progress = schedule.follow_plateau(self.progress, bleu, train.plateau)
        if self.log:
            self.log.write(self.progress.step, dev_bleu4=bleu)
        best = ", the best so far" if self.progress.best_step == self.progress.step else ""
        say(f"Step {self.progress.step}: loss {self.loss:.2f}, greedy dev BLEU-4 {bleu:.2f}{best}.")
