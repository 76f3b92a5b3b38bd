"""Enforces the shapes in the annotations of `jaxslt.model`, in the tests that ask for it."""

import contextlib
import functools
import sys

import jax
import jaxtyping
import numpy as np


def install():
    """Add the checks, switched off. This must happen before `jaxslt.model` is imported."""
    jaxtyping.Array = jax.Array | np.ndarray  # JAX takes NumPy's arrays wherever it takes its own.
    jaxtyping.config.update("jaxtyping_disable", True)
    if sys.version_info < (3, 15):  # jaxtyping's hook fails on this Python.
        jaxtyping.install_import_hook("jaxslt.model", f"{__name__}.checked_when_called")


@contextlib.contextmanager
def enforced():
    jaxtyping.config.update("jaxtyping_disable", False)
    try:
        yield
    finally:
        jaxtyping.config.update("jaxtyping_disable", True)


def checked_when_called(function):
    """Apply beartype at the first check, so that tests without checks do not wait for it."""
    import beartype

    build = functools.cache(
        lambda: beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))(function)
    )
    return lambda *args, **kwargs: build()(*args, **kwargs)
