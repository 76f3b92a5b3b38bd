"""Searches many clips side by side, and gives the row of a finished clip to the next one.

A row holds what a network makes of a batch of one clip, and `vmap` runs the rows together. So each
row can be at its own position, although a network's `step` takes only one. And every array has the
rows as its first axis, whatever a network keeps in its context and its cache.

A lane is the rows that one call of a compiled program advances. Several lanes can run at once, each
in a thread, because much of a step is small operations that use only one core of a CPU.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu, runtime
from jaxslt.inference import predictive, search
from jaxslt.inference.predictive import Encoded
from jaxslt.inference.sampler import SampleGroups
from jaxslt.inference.search import Progress, Rules
from jaxslt.model.network import Beams, Source

Shapes = tuple[tuple[int, ...], ...]


class Found(NamedTuple):
    """A clip's sentences and their scores for each α, the best first."""

    clip: int
    tokens: Int[np.ndarray, "alphas beams length"]
    scores: Float[np.ndarray, "alphas beams"]


def _shapes(tree: Any) -> Shapes:
    return tuple(map(jnp.shape, jax.tree.leaves(tree)))


@flax.struct.dataclass
class _Squeezed:
    """A tree of arrays, stored without their axes of size 1.

    XLA orders such axes differently in different places, and would copy whole caches for that.
    """

    arrays: Any
    shapes: Shapes = flax.struct.field(pytree_node=False)

    @classmethod
    def of(cls, tree: Any) -> "_Squeezed":
        return cls(jax.tree.map(jnp.squeeze, tree), _shapes(tree))

    def restored(self) -> Any:
        arrays, structure = jax.tree.flatten(self.arrays)
        return jax.tree.unflatten(structure, map(jnp.reshape, arrays, self.shapes))


class _Rows(NamedTuple):
    encoded: Encoded
    progress: Progress


def each_row(function: Callable[..., Any], *arguments: Any) -> Any:
    """Map a function over the rows. A single row needs no `vmap`, and so compiles sooner."""
    if (count := len(jax.tree.leaves(arguments)[0])) > 1:
        with cpu.side_by_side(count):
            return jax.vmap(function)(*arguments)
    result = function(*jax.tree.map(lambda x: x[0], arguments))
    return jax.tree.map(lambda x: x[None], result)


def _encode(
    groups: SampleGroups,
    source: Source,
    lengths: Int[Array, "rows"],
    at_once: int,
    ctc_weight: Float[Array, ""] | None,
    used: int | None = None,
) -> Encoded:
    """Do what `predictive.encode_clips` does, with a row for each clip.

    A T5 of glosses may be told that only the first `used` tokens are not padding. It then skips the
    others, and its result is padded instead.
    """

    def one_clip(frames: Array, length: Int[Array, ""]) -> Encoded:
        clip = frames[None, :used]
        encoded = predictive.encode_clips(groups, clip, length[None], at_once, ctc_weight)
        if used is None:
            return encoded
        contexts = tuple(context.padded(len(frames)) for context in encoded.contexts)
        return Encoded(contexts, contexts[0].mask[0, 0])

    return each_row(one_clip, source, lengths)


def _begin(groups: SampleGroups, encoded: Encoded, alphas: int, rules: Rules) -> _Rows:
    """Begin a search in each row. The rows get a copy of `encoded`, since they are overwritten."""

    def one_clip(clip: Encoded) -> Progress:
        past = predictive.empty_past(groups, clip, rules.beam, rules.max_length)
        return search.begin(_Squeezed.of(past), clip.mask[:, 0], alphas, rules)

    return _Rows(jax.tree.map(jnp.copy, encoded), each_row(one_clip, encoded))


def _refill(
    groups: SampleGroups,
    rows: _Rows,
    row: Int[Array, ""],
    waiting: Encoded,
    place: Int[Array, ""],
    rules: Rules,
) -> _Rows:
    """Begin the search for the waiting clip at `place` in this row."""
    clip = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, place, 1), waiting)
    new = _begin(groups, clip, rows.progress.searching.shape[1], rules)
    return jax.tree.map(lambda x, y: jax.lax.dynamic_update_slice_in_dim(x, y, row, 0), rows, new)


def _resume(
    groups: SampleGroups,
    encoded: Encoded,
    progress: Progress,
    busy: Bool[Array, "rows"],
    alphas: Float[Array, "alphas"],
    rules: Rules,
) -> Progress:
    """Search until one of the busy rows is done. If none is busy, do nothing."""

    def one_clip(furthest: Int[Array, ""], clip: Encoded, now: Progress) -> Progress:
        def step(state: _Squeezed, tokens: Beams, parents: Beams, position: Array) -> Any:
            log_probs, past = predictive.next_log_probs(
                groups, clip, state.restored(), tokens, parents, position, furthest
            )
            return log_probs, _Squeezed.of(past)

        after = search.advance(step, now, alphas, rules)
        # An idle row stays at the start, so that no network gets a position past its cache.
        return after._replace(position=jnp.where(after.searching.any(), after.position, 0))

    return jax.lax.while_loop(
        lambda now: busy.any() & (now.searching.any((1, 2)) | ~busy).all(),
        lambda now: each_row(functools.partial(one_clip, now.position.max()), encoded, now),
        progress,
    )


encode = runtime.jit(_encode, "at_once", "used")
_begin_compiled = runtime.jit(_begin, "alphas", "rules")
# Their results take the memory of one argument, so that no cache is copied.
_refill_compiled = runtime.jit(_refill, "rules", donate="rows")
_resume_compiled = runtime.jit(_resume, "rules", donate="progress")


@dataclasses.dataclass(eq=False)
class _Lane:
    """Rows that advance together. `clips` has the clip of each busy row."""

    groups: SampleGroups
    alphas: Float[np.ndarray, "alphas"]
    rules: Rules
    rows: _Rows
    clips: dict[int, int] = dataclasses.field(default_factory=dict)

    @property
    def shape(self) -> Shapes:
        return _shapes(self.rows.encoded)

    def free_rows(self) -> list[int]:
        return [row for row in range(len(self.rows.encoded.mask)) if row not in self.clips]

    def refill(self, clip: int, waiting: Encoded, place: int) -> None:
        """Give a free row to the clip at `place` among the waiting ones."""
        row = self.free_rows()[0]
        self.rows = _refill_compiled(
            self.groups, self.rows, np.int32(row), waiting, np.int32(place), self.rules
        )
        self.clips[row] = clip

    def resume(self) -> list[Found]:
        """Search until at least one clip is done, and take those clips out."""
        encoded, progress = self.rows
        busy = np.isin(np.arange(len(encoded.mask)), list(self.clips))
        progress = _resume_compiled(self.groups, encoded, progress, busy, self.alphas, self.rules)
        self.rows = _Rows(encoded, progress)
        # These must be copies, because the next call overwrites the rows.
        searching, tokens, scores = map(np.array, (progress.searching, *progress.finished))
        done = np.flatnonzero(busy & ~searching.any((1, 2))).tolist()
        return [Found(self.clips.pop(row), tokens[row, :, 0], scores[row, :, 0]) for row in done]


class RunningSearch:
    """A search that takes batches of encoded clips, and gives back each clip once it is done."""

    def __init__(
        self, groups: SampleGroups, alphas: Sequence[float], rules: Rules, lanes: int = 1
    ) -> None:
        self._groups, self._alphas, self._rules = groups, np.array(alphas, np.float32), rules
        self._most_lanes, self._threads = lanes, futures.ThreadPoolExecutor(lanes)
        self._resting: list[_Lane] = []
        self._running: dict[futures.Future[list[Found]], _Lane] = {}

    def add(self, clips: Sequence[int], encoded: Encoded) -> Iterator[Found]:
        """Give each clip a row. Yield the earlier clips that must finish to make room."""
        shape = _shapes(encoded)
        waiting = dict(enumerate(clips))
        while waiting:
            free = [lane for lane in self._resting if lane.shape == shape and lane.free_rows()]
            if len(self._lanes()) < self._most_lanes:
                self._resting.append(self._new_lane(waiting, encoded))
                return
            if free:
                place = min(waiting)
                free[0].refill(waiting.pop(place), encoded, place)
            else:
                yield from self._advance(shape)

    def finish(self) -> Iterator[Found]:
        """Yield all clips that are still in the rows, and free the rows' memory."""
        while self._lanes():
            yield from self._advance()

    def _lanes(self) -> list[_Lane]:
        return [*self._resting, *self._running.values()]

    def _new_lane(self, clips: dict[int, int], encoded: Encoded) -> _Lane:
        """Return a lane in which each of these clips has the row that it has in `encoded`."""
        rows = _begin_compiled(self._groups, encoded, len(self._alphas), self._rules)
        lane = _Lane(self._groups, self._alphas, self._rules, rows)
        if self._most_lanes > 1:
            lane.resume()  # With no clips, this only compiles. Two threads would both do that.
        lane.clips = clips
        return lane

    def _advance(self, to_refill: Shapes | None = None) -> Iterator[Found]:
        """Run the lanes until one has finished a clip. Drop empty ones, but not of this shape."""
        if self._most_lanes == 1:
            yield from self._resting[0].resume()
        else:
            self._running |= {self._threads.submit(lane.resume): lane for lane in self._resting}
            done, _ = futures.wait(self._running, return_when=futures.FIRST_COMPLETED)
            self._resting = [self._running.pop(job) for job in done]
            for job in done:
                yield from job.result()
        self._resting = [x for x in self._resting if x.clips or x.shape == to_refill]
