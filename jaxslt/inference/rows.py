"""Searches many clips side by side, and gives the row of a finished clip to the next one.

A row holds what a network makes of a batch of one clip, and `vmap` runs the rows together. So each
row can be at its own position, although a network's `step` takes only one. And every array has the
rows as its first axis, whatever a network keeps in its context and its cache.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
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


class Found(NamedTuple):
    """A clip's sentences and their scores for each α, the best first."""

    clip: int
    tokens: Int[np.ndarray, "alphas beams length"]
    scores: Float[np.ndarray, "alphas beams"]


@flax.struct.dataclass
class _Squeezed:
    """A tree of arrays, stored without their axes of size 1.

    XLA orders such axes differently in different places, and would copy whole caches for that.
    """

    arrays: Any
    shapes: tuple[tuple[int, ...], ...] = flax.struct.field(pytree_node=False)

    @classmethod
    def of(cls, tree: Any) -> "_Squeezed":
        return cls(jax.tree.map(jnp.squeeze, tree), tuple(map(jnp.shape, jax.tree.leaves(tree))))

    def restored(self) -> Any:
        arrays, structure = jax.tree.flatten(self.arrays)
        return jax.tree.unflatten(structure, map(jnp.reshape, arrays, self.shapes))


class _Rows(NamedTuple):
    encoded: Encoded
    progress: Progress


def each_row(function: Callable[..., Any], *arguments: Any) -> Any:
    """Map a function over the rows. A single row needs no `vmap`, and so compiles sooner."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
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
    """Search until one of the busy rows is done."""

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
        lambda now: (now.searching.any((1, 2)) | ~busy).all(),
        lambda now: each_row(functools.partial(one_clip, now.position.max()), encoded, now),
        progress,
    )


@functools.cache
def _in_place(function: Callable[..., Any], overwritten: str) -> Callable[..., Any]:
    """Compile a function whose result takes the memory of one argument, so no cache is copied."""
    options = cpu.compiler_options()
    return jax.jit(
        function, static_argnames="rules", donate_argnames=overwritten, compiler_options=options
    )


encode = runtime.jit(_encode, "at_once", "used")
_begin_compiled = runtime.jit(_begin, "alphas", "rules")


class RunningSearch:
    """A search that takes batches of encoded clips, and gives back each clip once it is done."""

    def __init__(self, groups: SampleGroups, alphas: Sequence[float], rules: Rules) -> None:
        self._groups, self._alphas, self._rules = groups, np.array(alphas, np.float32), rules
        self._rows: _Rows | None = None
        self._clips: dict[int, int] = {}  # The clip of each busy row.

    def add(self, clips: Sequence[int], encoded: Encoded) -> Iterator[Found]:
        """Give each clip a row. Yield the earlier clips that must finish to make room."""
        if self._rows and self._rows.encoded.mask.shape != encoded.mask.shape:
            yield from self.finish()
        if self._rows is None:
            self._rows = _begin_compiled(self._groups, encoded, len(self._alphas), self._rules)
            self._clips = dict(enumerate(clips))
            return
        size = len(encoded.mask)
        for place, clip in enumerate(clips):
            if len(self._clips) == size:
                yield from self._until_one_is_done()
            row = min(set(range(size)) - self._clips.keys())
            self._rows = _in_place(_refill, "rows")(
                self._groups, self._rows, np.int32(row), encoded, np.int32(place), self._rules
            )
            self._clips[row] = clip

    def finish(self) -> Iterator[Found]:
        """Yield all clips that are still in the rows, and free the rows' memory."""
        while self._clips:
            yield from self._until_one_is_done()
        self._rows = None

    def _until_one_is_done(self) -> Iterator[Found]:
        assert self._rows is not None
        encoded, progress = self._rows
        busy = np.isin(np.arange(len(encoded.mask)), list(self._clips))
        progress = _in_place(_resume, "progress")(
            self._groups, encoded, progress, busy, self._alphas, self._rules
        )
        self._rows = _Rows(encoded, progress)
        # These must be copies, because the next call overwrites the rows.
        searching, tokens, scores = map(np.array, (progress.searching, *progress.finished))
        for row in np.flatnonzero(busy & ~searching.any((1, 2))).tolist():
            yield Found(self._clips.pop(row), tokens[row, :, 0].copy(), scores[row, :, 0].copy())
