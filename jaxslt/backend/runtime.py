"""How JAX runs: compiler options, the compilation cache and device memory."""

import contextlib
import functools
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxslt import files
from jaxslt.backend import cpu, gpu, trace_cache
from jaxslt.errors import JaxsltError
from jaxslt.progress import warn

_DETERMINISTIC = "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0"
_CACHE_BYTES = 2e9
# JAX keeps no program that compiles faster than this, but several of ours add up.
_LEAST_SECONDS, _JAXS_LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs", 1.0
_MAP_LIMIT = Path("/proc/sys/vm/max_map_count")
_USUAL_MAP_LIMIT = 65_530
_COMPILERS = 4  # The most compilations at once. Tracing is serial, and could not keep more busy.
# Within `with brief_work(True)`, programs have so little to do that `jit` does not optimise them.
brief_work = jax.make_user_context(False)


def configure() -> None:
    """Set JAX up for our own programs. A program that imports jaxslt gets only the cache."""
    flags = os.environ.get("XLA_FLAGS", "")
    # The flags are a part of a cached program's key, so a second copy would make a child miss it.
    if os.environ.get("JAXSLT_DETERMINISTIC", "0") != "0" and _DETERMINISTIC not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_DETERMINISTIC}"
    _use_compilation_cache()


def _use_compilation_cache() -> None:
    """Give JAX our compilation cache, unless the user has named another or turned it off."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is not None:
        return
    if not settings["jax_enable_compilation_cache"]:
        return
    folder = files.cache_folder() / "compiled"
    with contextlib.suppress(OSError):  # Without a cache, programs are compiled each time.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files.trim(folder, _CACHE_BYTES)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if settings[_LEAST_SECONDS] == _JAXS_LEAST_SECONDS:
            jax.config.update(_LEAST_SECONDS, 0.0)


@functools.cache
def note_unused_gpu() -> None:
    """Warn of a GPU that JAX does not use. JAX's own warning is easy to miss."""
    if cpu.in_use() and gpu.is_offered():
        warn(
            "This machine has a GPU, but JAX runs on the CPU. Install jaxslt's extra "
            "`cuda` or `cuda13`, whichever `nvidia-smi` supports, or set JAX_PLATFORMS=cpu."
        )


def make_room_for_programs() -> None:
    """Forget the compiled programs once they hold half of the memory maps that Linux allows.

    Each program holds hundreds of maps for as long as JAX keeps it, and at the limit XLA crashes.
    A program that is needed again is compiled again.
    """
    with contextlib.suppress(OSError):  # Other systems have neither the files nor the limit.
        if memory_maps() > min(int(_MAP_LIMIT.read_text()), _USUAL_MAP_LIMIT) // 2:
            jax.clear_caches()
            gc.collect()


def memory_maps() -> int:
    """Count the memory maps of this process, on Linux."""
    return Path("/proc/self/maps").read_bytes().count(b"\n")


def jit(
    function: Callable[..., Any], *static: str, donate: str | tuple[str, ...] = ()
) -> Callable[..., Any]:
    """Apply `jax.jit` with our compiler options and caches, to a function that is no closure.

    `static` names the arguments that are no arrays, and `donate` those that it may overwrite.
    """

    @functools.cache
    def jitted(through_trace_cache: bool, is_brief: bool) -> Callable[..., Any]:
        _use_compilation_cache()
        return jax.jit(
            trace_cache.traced_once(function, static) if through_trace_cache else function,
            static_argnames=static,
            donate_argnames=donate,
            compiler_options=cpu.compiler_options(brief=is_brief),
        )

    return lambda *args, **kwargs: jitted(trace_cache.in_use, brief_work.value)(*args, **kwargs)


class PerShape:
    """A `pmap` that is compiled ahead of time for each shape, and so takes our compiler options.

    `varying` picks the arguments whose shapes change.
    """

    def __init__(self, mapped: Any, varying: Callable[..., Any]) -> None:
        _use_compilation_cache()
        self._mapped, self._varying = mapped, varying
        self._compilers = ThreadPoolExecutor(min(_COMPILERS, os.cpu_count() or 1))
        self._jobs: dict[tuple[Any, ...], Future[Any]] = {}
        self._programs: dict[tuple[Any, ...], Any] = {}

    def _key(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(x.shape for x in jax.tree.leaves(self._varying(*args)))

    def begin(self, args: tuple[Any, ...]) -> None:
        """Trace for these arguments, or their shapes, and compile in the background."""
        # Ahead of time, `pmap` would not gather the batches of several processes.
        if jax.process_count() == 1 and (key := self._key(args)) not in self._jobs:
            lowered = self._mapped.lower(*args)
            self._jobs[key] = self._compilers.submit(lowered.compile, cpu.compiler_options())

    def prepare(
        self, calls: Iterable[tuple[Any, ...]], done: Callable[[], None] = lambda: None
    ) -> None:
        """Compile for these arguments side by side, since one compilation uses about one core."""
        try:
            for args in calls:
                self.begin(args)
            for key, job in self._jobs.items():
                if key not in self._programs:
                    self._programs[key] = job.result()
                    done()
        finally:  # After Ctrl-C or a fault, those that have not begun are dropped.
            for job in self._jobs.values():
                job.cancel()
            self._jobs = {key: job for key, job in self._jobs.items() if key in self._programs}

    def __call__(self, *args: Any) -> Any:
        if (key := self._key(args)) not in self._programs:
            self.prepare([args])
        return self._programs.get(key, self._mapped)(*args)


def device_memory() -> int:
    """Return the bytes of memory on this process's first device."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit") or psutil.virtual_memory().total


@contextlib.contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    """Turn running out of memory into an error that says what to lower."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError, ValueError) as error:
        signs = ("resource_exhausted", "out of memory")
        if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs):
            raise JaxsltError(f"The device ran out of memory. {remedy}") from error
        raise
