"""The training loop: steps, validation, checkpoints, and stopping without loss."""

import collections
import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from msgspec.structs import replace

from jaxslt.backend import cluster, runtime
from jaxslt.config.schema import Config
from jaxslt.data.batching import Batch, Batches
from jaxslt.data.inputs import Inputs
from jaxslt.errors import JaxsltError
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.loss import Terms
from jaxslt.progress import bar, say, warn
from jaxslt.scoring.metrics import signed
from jaxslt.storage import runs
from jaxslt.storage.checkpoints import Progress
from jaxslt.trained.card import Card, Model
from jaxslt.training import (
    checkpointing,
    initialization,
    prefetching,
    resuming,
    schedule,
    segmenter_training,
    setup,
    step,
    training_data,
)
from jaxslt.training.rounds.phases import Phases
from jaxslt.training.tracking import Log, Smoothed
from jaxslt.training.validation import Validation

_ADVICE = "In a new run, raise train.accumulate or data.stride, or lower train.batch_size."
_AGREE_EVERY = 10  # Steps between the machines' votes on whether to stop.
_AHEAD = 4  # The most steps that may wait on the device. More would delay Ctrl-C.


class Stopped(KeyboardInterrupt):
    """A signal ended the run, and its state is saved."""

    def __init__(self, number: int) -> None:
        self.number = number


def train(
    config: Config,
    run: Path,
    clips: training_data.ClipsInMemory | None = None,
    extensions: Extensions = NONE,
    origin: runs.Origin | None = None,
    like: Inputs | None = None,
) -> Progress:
    """Start or resume the run, and return where it ended. The first process does the writing.

    `like` is the inputs of a trained model, if the clips are to be read as that model reads them.
    """
    first = jax.process_index() == 0
    runtime.note_unused_gpu()
    runtime.make_room_for_programs()
    config = training_data.with_clip_manifests(config, run, clips or {})
    with contextlib.ExitStack() as stack:
        if first:
            runs.require_run_or_empty(run)
            stack.enter_context(runs.locked(run))
            config = training_data.with_synthetic_data(config, run)
        cluster.meet("data")
        config = config if first else training_data.with_synthetic_data(config, run)
        data = training_data.open_training_data(config, clips, like)

        def begin_compiling(card: Card) -> None:
            if not card.config.train.init_from:  # A parent may add a prior of unknown shapes.
                step.begin_compiling(card, extensions, Phases(run, card, data).batches(0))

        if (run / runs.RECORD).exists():
            record = resuming.resumed_record(config, data, run, extensions, origin)
        else:
            training_data.require_known_rates(data)
            training_data.require_held_out_dev(config, data, clips or {})
            record = setup.new_record(config, data, extensions, origin, like, begin_compiling)
        card = record.card
        phases = Phases(run, card, data)
        with runtime.memory_advice(_ADVICE):
            if (progress := runs.latest_progress(run)) is None:
                progress = Progress(0, config.train.learning_rate)
                variables, prior = initialization.initial_weights(card, extensions)
                state = step.initial_state(variables, extensions, config.train, prior)
                del variables, prior  # The devices get their own copy.
            else:
                say(f"Resuming {run} from step {progress.step}.")
                state = checkpointing.restore(run, progress.step, extensions, config)
            state = step.replicate(state)
            cluster.meet("record")
            log = saver = None
            if first:
                runs.write_record(run, record)
                training_data.save_clips(config, clips or {})
                log = Log(run, progress.log_bytes, config.train.tensorboard)
                stack.callback(log.close)
                saver = stack.enter_context(checkpointing.Saver(run))
            validation = Validation(card, data.dev, extensions) if data.dev else None
            trainer = _Trainer(
                run, card, extensions, phases, validation, log, saver, progress, state
            )
            del state  # The first step reuses its buffers.
            end = trainer.run_to_end()
            del trainer  # Frees the device for the segmenter.
            if first:
                steps = segmenter_training.step_count(config.train, origin, end.step)
                segmenter_training.add_segmenter(run, data, extensions, steps)
            return end


@contextlib.contextmanager
def _deferred_signals() -> Iterator[Callable[[], int]]:
    """Catch Ctrl-C and SIGTERM, and yield a function that tells which has come, or 0."""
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
class _Trainer:
    """A run in progress. Only the first process has a `log` and a `saver`."""

    run: Path
    card: Card
    extensions: Extensions
    phases: Phases
    validation: Validation | None
    log: Log | None
    saver: checkpointing.Saver | None
    progress: Progress
    state: step.State
    batches: Batches = dataclasses.field(init=False)  # Those of the current phase.
    waited: float = 0.0  # Seconds spent waiting for batches.
    # Steps that were sent to the device and are not yet in the log.
    pending: collections.deque[tuple[int, float, Terms]] = dataclasses.field(
        default_factory=collections.deque
    )
    recent: Smoothed = dataclasses.field(default_factory=Smoothed)

    def run_to_end(self) -> Progress:
        """Take the steps that are left, with their validations, checkpoints and rounds."""
        train, last, began = self.card.config.train, self.phases.last, time.monotonic()
        first = self.progress.step
        if first >= last or self._rate_is_too_low():
            return self.progress
        if train.steps and last < train.steps:
            warn(
                f"train.epochs ({train.epochs}) ends this run at step {last:,}, before train.steps "
                f"({train.steps:,}) and the end of any decay. Raise train.epochs to train longer."
            )
        finished = False
        while not finished:
            self.phases.run_round(self.progress.step, self._model)
            self.batches = self.phases.batches(self.progress.step)
            finished = self._run_phase(is_first=self.progress.step == first)
        seconds = time.monotonic() - began
        say(f"Trained for {seconds:.0f} s, {self.waited / seconds:.1%} of it waiting for data.")
        return self.progress

    def _run_phase(self, *, is_first: bool) -> bool:
        """Take the steps until the next round, and return whether the run has ended."""
        config, first, last = self.card.config, self.progress.step, self.phases.last
        end, finished = self.phases.end_of(first), False
        shapes = self.batches.one_of_each_shape(first, last)
        take_step = step.make_step(self.card, self.extensions, len(self.batches))
        feed = prefetching.Prefetcher(self._placed_batch)
        if is_first:
            say(
                f"{self.phases.describe_data()}, {len(self.card.vocabulary):,} tokens, "
                f"{self.batches.per_epoch} steps an epoch. Compiling {len(shapes)} batch shape(s) "
                f"for {jax.device_count()} × {jax.devices()[0].device_kind}."
            )
            # The first step comes before the other shapes, so that a fault shows without that wait.
            self._compile(take_step, [first])
        with _deferred_signals() as signalled, bar("Training", last, first) as advance:
            for batch in feed.steps(first, end):
                number = self.progress.step + 1
                rate = schedule.learning_rate(self.progress, config.train, self.batches.per_epoch)
                controls = step.Controls.of(config.seed, number - 1, rate)
                self.state, terms = take_step(self.state, batch, controls)
                self.progress = replace(self.progress, step=number)
                self.pending.append((number, rate, terms))
                if is_first and number == first + 1:
                    self._record(leave=0)
                    say(f"Step {number}: {self.recent}.")
                    self._compile(take_step, shapes)
                self._record(leave=_AHEAD if number < end else 0)
                advance(1, f"{self.recent}, {self.recent.speed:.1f} steps/s")
                if validated := self._is_time_to_validate() or number == last:
                    self._validate()
                voting = jax.process_count() == 1 or number % _AGREE_EVERY == 0
                stop = int(cluster.largest(signalled())) if voting else 0
                finished = (validated and self._rate_is_too_low()) or number == last
                # A checkpoint before a round lets Ctrl-C stop that round at once.
                self._save(validated=validated, final=bool(stop) or finished or number == end)
                if stop:
                    say(f"Saved step {number}. Run the same command to resume.")
                    raise Stopped(stop)
                if finished:
                    break
        self.waited += feed.waited
        return finished

    def _model(self) -> Model:
        variables = step.to_host(self.state.variables)
        return Model(str(self.run), self.card, variables, extensions=self.extensions)

    def _placed_batch(self, number: int) -> Batch:
        return step.place(step.local_batch(self.batches, self.card.config.train, number))

    def _compile(self, take_step: runtime.PerShape, steps: list[int]) -> None:
        batches = (step.local_batch(self.batches, self.card.config.train, n) for n in steps)
        with bar("Compiling", len(steps)) as advance:
            calls = ((self.state, batch, step.Controls.of(0, 0, 0)) for batch in batches)
            take_step.prepare(calls, lambda: advance(1, ""))

    def _rate_is_too_low(self) -> bool:
        train = self.card.config.train
        least = min(train.plateau.min_learning_rate, train.learning_rate)
        if too_low := self.progress.learning_rate < least:
            say("The learning rate has fallen below train.plateau.min_learning_rate.")
        return too_low

    def _record(self, *, leave: int) -> None:
        """Wait for the pending steps and log them, until only `leave` of them are pending."""
        while len(self.pending) > leave:
            number, rate, on_device = self.pending.popleft()
            named = step.to_host(on_device)._asdict().items()
            terms = {name: float(x) for name, x in named if x is not None}
            if not math.isfinite(loss := sum(terms.values())):
                raise checkpointing.diverged(self.run, number, self.saver)
            self.recent.add(loss, terms["weight_kl"] + terms["winner_kl"])
            if self.log:
                sentences, tokens = self.batches.count(number - 1)
                self.log.write(
                    number,
                    loss=loss,
                    **terms,
                    cross_entropy_per_token=terms["cross_entropy"] * sentences / tokens,
                    learning_rate=rate,
                )

    def _is_time_to_validate(self) -> bool:
        every = self.card.config.train.validate_every
        return every is not None and self.progress.step % every == 0

    def _validate(self) -> None:
        self._record(leave=0)
        train, number = self.card.config.train, self.progress.step
        if self.validation is None:
            say(f"Step {number}: {self.recent}.")
            return
        scores = self.validation(step.on_first_device(self.state.variables))
        if not math.isfinite(scores["loss"]):
            if not checkpointing.is_finite(step.to_host(self.state.variables)):
                raise checkpointing.diverged(self.run, number, self.saver)
            self._save(validated=False, final=True)
            raise JaxsltError(
                "The model's output on dev is not finite. "
                "Check that the features of data.dev have the scale of the training data."
            )
        score = cluster.largest(signed(scores[train.select_by], train.select_by))
        self.progress = schedule.note_best(self.progress, score)
        # An extra validation at the last step must not change a run that is later extended.
        if self._is_time_to_validate():
            self.progress = schedule.follow_plateau(self.progress, score, train.plateau)
        if self.log:
            self.log.write(number, **{f"dev_{name}": x for name, x in scores.items()})
        best = ", the best so far" if self.progress.best_step == number else ""
        say(f"Step {number}: {self.recent}; {self.validation.describe(scores)}{best}.")

    def _save(self, *, validated: bool, final: bool) -> None:
        if not (self.saver and self.log):
            return
        due = final or self.saver.is_due(self.state, validated=validated)
        if due or self.progress.best_step == self.progress.step:
            self._record(leave=0)
            self.progress = replace(self.progress, log_bytes=self.log.sync())
            self.saver.keep(self.progress, step.to_host(self.state), write=due)
        if final:
            self.saver.wait()
