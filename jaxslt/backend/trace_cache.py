"""Keeps what tracing has found, so that the next command need not trace a network again.

JAX finds a program in its compilation cache only after tracing it, which takes most of the time of
a short command. This cache finds the traced program by the arguments of the call, our source files
and the libraries' versions. A user's Python code could change a program in ways that none of these
show, so only the `jaxslt` command turns it on. It does so before it imports JAX.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import inspect
import pickle
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from jaxslt import files
from jaxslt.errors import JaxsltError

T = TypeVar("T")

_BYTES = 2e8

in_use = False


def _stamp_sources() -> list[tuple[str, files.Stamp]]:
    sources = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return [(str(path), files.stamp(path)) for path in sources]


# Taken before the networks are imported, so that a later edit cannot pass for the code that runs.
_SOURCES = _stamp_sources()


def kept(function: Callable[..., T]) -> Callable[..., T]:
    """Keep a function's results here. The `repr` of its arguments must tell its calls apart."""

    @functools.wraps(function)
    def call(*arguments: Any) -> T:
        if not in_use:
            return function(*arguments)
        return _read_or_compute(function, arguments, lambda: function(*arguments))

    return call


def traced_once(function: Callable[..., T], static: Collection[str]) -> Callable[..., T]:
    """Return a function for `jax.jit` that runs the kept program, without tracing `function`."""
    import jax

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> T:
        arrays = inspect.signature(function).bind(*args, **kwargs).arguments
        fixed = {name: arrays.pop(name) for name in static if name in arrays}
        leaves, inputs = jax.tree.flatten(arrays)
        types = [jax.typeof(leaf) for leaf in leaves]

        def export() -> tuple[bytearray, Any]:
            outputs = []

            def of_leaves(*leaves: Any) -> list[Any]:  # Only JAX's own trees can be exported.
                given = jax.tree.unflatten(inputs, leaves)
                results, tree = jax.tree.flatten(function(**given, **fixed))
                outputs.append(tree)
                return results

            shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in types]
            return jax.export.export(jax.jit(of_leaves))(*shapes).serialize(), outputs[0]

        # The order of a set, and so its `repr`, differs from process to process.
        named = {name: sorted(x) if isinstance(x, frozenset) else x for name, x in fixed.items()}
        program, outputs = _read_or_compute(function, (named, inputs, types), export)
        return jax.tree.unflatten(outputs, jax.export.deserialize(program).call(*leaves))

    return call


def _read_or_compute(
    function: Callable[..., Any], arguments: object, compute: Callable[[], T]
) -> T:
    from jaxslt.backend import cpu

    name = function.__module__, function.__qualname__
    call = repr((name, arguments, cpu.in_use(), _circumstances()))
    folder = files.cache_folder() / "traced"
    path = folder / f"{function.__name__}-{hashlib.sha256(call.encode()).hexdigest()}"
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        files.mark_used(path)
        return pickle.loads(path.read_bytes())
    result = compute()
    with contextlib.suppress(OSError, JaxsltError):  # A cache may be read-only.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files.write(path, pickle.dumps(result))
        files.trim(folder, _BYTES)
    return result


@functools.cache
def _circumstances() -> str:
    """Describe the code and the settings that tracing depends on."""
    import flax
    import jax
    import numpy

    versions = [library.__version__ for library in (flax, jax, numpy)]
    versions.append(importlib.metadata.version("optax"))  # It is slow to import.
    return repr((_SOURCES, versions, sorted(jax.config.values.items()), jax.default_backend()))
