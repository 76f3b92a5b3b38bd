"""Adds a T5's updates to its pretrained kernels, so that each layer is one product again."""

import math
from collections.abc import Mapping
from typing import Any

from jaxslt.model.parts import FROZEN

_PRETRAINED = f"/{FROZEN}/kernel"


def with_merged_updates(means: Mapping[str, Any]) -> dict[str, Any]:
    """Return a network's flattened means with W₀ + ΔW as each `PretrainedDense`'s only kernel.

    The result fits the same T5 with ordinary weights and no rank.
    """
    merged = dict(means)
    for layer in [path.removesuffix(_PRETRAINED) for path in means if path.endswith(_PRETRAINED)]:
        update = merged.pop(f"{layer}/update/kernel")
        if (down := merged.pop(f"{layer}/down/kernel", None)) is not None:
            update = down @ (update / math.sqrt(len(update)))
        merged[f"{layer}/full/kernel"] = merged.pop(layer + _PRETRAINED) + update
    return merged
