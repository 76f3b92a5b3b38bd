"""The parts of a network that a config can name, and which of its parameters are trained."""

from collections.abc import Collection
from typing import Any

from flax.traverse_util import flatten_dict, unflatten_dict

from jaxslt.config.schema import NetworkPart
from jaxslt.model.layers import Params

FROZEN = "frozen"  # A parameter or a layer whose name begins like this is never trained.
NEW_ROWS = "new_rows"  # The updates to a pretrained table's rows for letters that it lacked.
# The parts that are pretrained under `model.pretrained`.
OF_LANGUAGE_MODEL: frozenset[NetworkPart] = frozenset({"text_encoder", "embeddings", "decoder"})

# A path belongs to the first of these that it begins with.
_PARTS: dict[str, NetworkPart] = {
    "encoder/embedding/": "input",
    "encoder/": "encoder",
    "head/": "ctc_head",
    "bridge/": "bridge",
    "text_encoder/": "text_encoder",
    f"decoder/embedding/{NEW_ROWS}": "decoder",  # They must learn where embeddings are frozen.
    f"decoder/logits/{NEW_ROWS}": "decoder",
    "decoder/embedding/": "embeddings",
    "decoder/logits/": "embeddings",
    "decoder/": "decoder",
}


def part_of(path: str) -> NetworkPart | None:
    """Return the part that holds a path such as "head/bias". A user's network may have others."""
    return next((part for start, part in _PARTS.items() if path.startswith(start)), None)


def present(params: Params) -> set[NetworkPart]:
    """Return the parts that a tree of parameters has."""
    return {part for path in flatten_dict(params, sep="/") if (part := part_of(path))}


def trained(tree: Params, freeze: Collection[NetworkPart]) -> Params:
    """Return the branches of a tree of variables that training changes."""
    kept = {
        path: x
        for path, x in flatten_dict(tree).items()
        if part_of("/".join(path)) not in freeze
        and not any(name.startswith(FROZEN) for name in path)
    }
    return unflatten_dict(kept)


def with_values(tree: Params, values: Params) -> dict[str, Any]:
    """Return the tree with the values of another, which has some of its branches."""
    return unflatten_dict(flatten_dict(tree) | flatten_dict(values))
