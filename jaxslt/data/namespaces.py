"""Lets one function run on NumPy's arrays in training, and on JAX's when a model is exported.

Such a function calls `xp = namespace(array)`, as in the array API standard, and so imports no JAX.
Under JAX, the number of frames is a symbol. The function therefore uses `.shape[0]` and not `len`,
assigns to no item, and selects values with `xp.where` and not with an `if` or a boolean index.
"""

from typing import Any, TypeAlias

import numpy as np

AnyArray: TypeAlias = Any  # NumPy's or JAX's.


def namespace(values: AnyArray | float) -> Any:
    """Return `jax.numpy` for an array of JAX, and `numpy` for one of NumPy or a plain number."""
    return np if isinstance(values, np.ndarray | int | float) else values.__array_namespace__()
