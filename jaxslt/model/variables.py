"""A network's variables, and a way to watch the layers that use them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
from flax.traverse_util import flatten_dict

from jaxslt.model.layers import Params

Variables = dict[str, Params]  # "params", and "batch_stats" where there is a batch norm.


def flatten(tree: Any) -> dict[str, Any]:
    """Return a tree's leaves by their paths, such as "params/head/bias", in sorted order."""
    return dict(sorted(flatten_dict(tree, sep="/").items()))


@contextlib.contextmanager
def watching_layers() -> Iterator[list[tuple[nn.Module, Any]]]:
    """Yield a list that collects each Linen layer that is called, with the shapes of its result."""
    calls = []

    def note(method: Any, args: Any, kwargs: Any, context: nn.module.InterceptorContext) -> Any:
        result = method(*args, **kwargs)
        arrays = [x for x in jax.tree.leaves(result) if isinstance(x, jax.Array)]
        calls.append((context.module, [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays]))
        return result

    with nn.intercept_methods(note):
        yield calls
