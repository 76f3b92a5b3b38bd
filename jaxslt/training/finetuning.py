"""Starting a run from another model's weights."""

from pathlib import Path

import numpy as np
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.card import Card, Variables, flatten, initial_variables
from jaxslt.model.posterior import point_values
from jaxslt.storage import runs

_LEAVE_SHAPES_ALIKE = ("heads", "activation", "competitors")


def inherit(
    parent: Card, config: Config, words: Vocabulary, prepared: Inputs
) -> tuple[Vocabulary, Inputs]:
    """The parent's weights expect its standardisation and its subwords."""
    parent.inputs.require(prepared.kind, prepared.width, "data.train")
    if parent.inputs.mean and prepared.mean:
        prepared = replace(prepared, mean=parent.inputs.mean, deviation=parent.inputs.deviation)
    if parent.vocabulary.level == config.text.level == "subword":
        words = parent.vocabulary
    return words, prepared


def first_variables(card: Card) -> Variables:
    """Fresh variables, under the weights of `train.init_from` if there is one."""
    fresh = initial_variables(card)
    if not (path := card.config.train.init_from):
        return fresh
    parent, arrays = runs.load_model(Path(path)), flatten(fresh)
    ours, theirs = card.config.model, parent.card.config.model
    unfit = [f"model.{k}" for k in _LEAVE_SHAPES_ALIKE if getattr(ours, k) != getattr(theirs, k)]
    # A parent without a posterior leaves ρ as it starts.
    unfit += point_values(arrays).keys() ^ point_values(parent.arrays).keys()
    for name in arrays.keys() & parent.arrays.keys():
        value, known = _by_token(name, parent.arrays[name], parent.card, card)
        if value.shape == arrays[name].shape:
            arrays[name] = np.where(known, value, arrays[name])
        else:
            unfit.append(name)
    if unfit:
        raise JaxsltError(
            f"train.init_from: {path} is another network ({listing(sorted(unfit), 2)}). "
            "Give this run the same `model` keys."
        )
    return unflatten_dict(arrays, sep="/")


def _by_token(name: str, value: np.ndarray, old: Card, new: Card) -> tuple[np.ndarray, np.ndarray]:
    """The array with its tokens in the new order, and which of them the parent knew."""
    before, now = old.vocabulary, new.vocabulary
    if name == "params/encoder/embedding/table" and old.inputs.glosses and new.inputs.glosses:
        before, now = old.inputs.glosses, new.inputs.glosses
    elif not name.startswith(("params/decoder/embedding/table", "params/decoder/logits/")):
        return value, np.array(True)
    places = {token: index for index, token in enumerate(before.tokens)}
    rows = np.array([places.get(token, -1) for token in now.tokens])
    if name.endswith("/table"):
        return value[rows], rows[:, None] >= 0
    return value[..., rows], rows >= 0
