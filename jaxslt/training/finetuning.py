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
from jaxslt.model.extensions import IN_NETWORK
from jaxslt.model.posterior import point_values
from jaxslt.storage import runs

# The `model` keys that say how a network is trained, and not what its weights mean.
_MAY_DIFFER = (
    *("dropout", "source_dropout", "target_dropout", "train_temperature", "inference_temperature"),
    *("weights", "initial_means", "initial_sigma", "precision", "frame_activation"),
)
_HEAD = "params/head/"


def inherit(
    parent: Card, config: Config, words: Vocabulary, prepared: Inputs
) -> tuple[Vocabulary, Inputs]:
    """The parent's weights expect its standardisation and its subwords."""
    parent.inputs.require(prepared.kind, prepared.width, "data.train")
    pose = ("sort_hands", "relative", "velocities", "bones")
    for key in pose if prepared.pose else ():
        if getattr(prepared.pose, key) != (theirs := getattr(parent.inputs.pose, key)):
            raise JaxsltError(f"train.init_from has data.pose.{key}: {theirs}. Set the same.")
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
    names = {*ours.__struct_fields__, "activation_of_frames"} - {*_MAY_DIFFER}
    differing = sorted(key for key in names if getattr(ours, key) != getattr(theirs, key))
    unfit = [
        f"model.{key.replace('activation_of_frames', 'frame_activation')}" for key in differing
    ]
    unfit += [
        f"Extensions.{k}"
        for k in IN_NETWORK
        if (k in card.extensions) != (k in parent.card.extensions)
    ]
    # A parent without a posterior leaves ρ as it starts, and one without a CTC head the head.
    odd = point_values(arrays).keys() ^ point_values(parent.arrays).keys()
    unfit += sorted(name for name in odd if not name.startswith(_HEAD))
    for name in arrays.keys() & parent.arrays.keys():
        value, known = _by_token(name, parent.arrays[name], parent.card, card)
        if value.shape == arrays[name].shape:
            arrays[name] = np.where(known, value, arrays[name])
        else:
            unfit.append(name)
    if unfit:
        raise JaxsltError(
            f"train.init_from: {path} is another network ({listing(unfit, 2)}). "
            "Give this run the same `model` keys."
        )
    return unflatten_dict(arrays, sep="/")


def _by_token(name: str, value: np.ndarray, old: Card, new: Card) -> tuple[np.ndarray, np.ndarray]:
    """The array with its tokens in the new order, and which of them the parent knew."""
    before, now = old.vocabulary, new.vocabulary
    if name == "params/encoder/embedding/table" and old.inputs.glosses and new.inputs.glosses:
        before, now = old.inputs.glosses, new.inputs.glosses
    elif name.startswith(_HEAD) and old.labels and new.labels:
        before, now = old.labels.vocabulary, new.labels.vocabulary
    elif not name.startswith(("params/decoder/embedding/table", "params/decoder/logits/")):
        return value, np.array(True)
    places = {token: index for index, token in enumerate(before.tokens)}
    rows = np.array([places.get(token, -1) for token in now.tokens])
    if name.endswith("/table"):
        return value[rows], rows[:, None] >= 0
    return value[..., rows], rows >= 0
