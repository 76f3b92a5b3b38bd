"""How JAX runs: compiler options, the compilation cache and device memory."""

import contextlib
import functools
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxslt import files
from jaxslt.backend import cpu, gpu
from jaxslt.backend.cpu import compiler_options
from jaxslt.errors import JaxsltError
from jaxslt.progress import warn

_DETERMINISTIC = "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0"
_CACHE_BYTES = 2e9
_MAP_LIMIT = Path("/proc/sys/vm/max_map_count")
_USUAL_MAP_LIMIT = 65_530
_COMPILERS = 4  # The most compilations at once. Tracing is serial, and could not keep more busy.


def configure() -> None:
    """Set JAX up for our own programs. A program that imports jaxslt keeps its own settings."""
    if os.environ.get("JAXSLT_DETERMINISTIC", "0") != "0":
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_DETERMINISTIC}"
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        with contextlib.suppress(OSError):  # Without a cache, programs are compiled each time.
            _use_cache(files.cache_folder() / "compiled")


def _use_cache(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.trim(folder, _CACHE_BYTES)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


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


def jit(function: Callable[..., Any], *static: str) -> Callable[..., Any]:
    """Apply `jax.jit` with our compiler options, which are chosen at the first call."""

    @functools.cache
    def jitted() -> Callable[..., Any]:
        return jax.jit(function, static_argnames=static, compiler_options=compiler_options())

    return lambda *args, **kwargs: jitted()(*args, **kwargs)


class PerShape:
    """A `pmap` that is compiled ahead of time for each shape, and so takes our compiler options.

    `varying` picks the arguments whose shapes change.
    """

    def __init__(self, mapped: Any, varying: Callable[..., Any]) -> None:
        self._mapped, self._varying = mapped, varying
        self._programs: dict[tuple[Any, ...], Any] = {}

    def _key(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(x.shape for x in jax.tree.leaves(self._varying(*args)))

    def prepare(
        self, calls: Iterable[tuple[Any, ...]], done: Callable[[], None] = lambda: None
    ) -> None:
        """Compile for these arguments side by side, since one compilation uses about one core."""
        # Ahead of time, `pmap` would not gather the batches of several processes.
        if jax.process_count() > 1:
            return
        pool = ThreadPoolExecutor(min(_COMPILERS, os.cpu_count() or 1))
        try:
            jobs = {
                self._key(args): pool.submit(self._mapped.lower(*args).compile, compiler_options())
                for args in calls
                if self._key(args) not in self._programs
            }
            for key, job in jobs.items():
                self._programs[key] = job.result()
                done()
        finally:
            pool.shutdown(cancel_futures=True)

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
