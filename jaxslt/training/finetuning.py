"""Starts a run from the weights of a trained model, its parent."""

import json
from pathlib import Path

import numpy as np
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses.layouts import stored_components
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.card import Card, initial_variables
from jaxslt.model.extensions import IN_NETWORK, NONE, Extensions
from jaxslt.model.network import TokenAxis
from jaxslt.model.posterior import RHO, point_values
from jaxslt.model.structure import Variables, flatten
from jaxslt.progress import warn
from jaxslt.storage import runs
from jaxslt.training import language_model

# The `model` keys that say how a network is trained, and not what its weights mean.
_MAY_DIFFER = (
    *("dropout", "source_dropout", "target_dropout", "train_temperature", "inference_temperature"),
    *("weights", "initial_means", "initial_sigma", "precision", "frame_activation"),
    *("update_sigma", "pretrained"),
)
# The `data.pose` keys that change what a frame's features mean.
_POSE_KEYS = ("normalize", "sort_hands", "relative", "velocities", "bones")


def inherit(
    parent: Card, config: Config, words: Vocabulary, prepared: Inputs
) -> tuple[Vocabulary, Inputs]:
    """Return the vocabulary and inputs with the parent's subwords, moments and frame rate."""
    parent.inputs.require(prepared.kind, prepared.width, "data.train")
    if prepared.pose and parent.inputs.pose:
        ours, theirs = prepared.pose, parent.inputs.pose
        differing = [key for key in _POSE_KEYS if getattr(ours, key) != getattr(theirs, key)]
        if stored_components(prepared.kind, ours) != stored_components(prepared.kind, theirs):
            differing.append("components")
        if differing:
            value = json.dumps(getattr(theirs, differing[0]))
            raise JaxsltError(
                f"train.init_from has data.pose.{differing[0]}: {value}. Set the same."
            )
    if parent.inputs.units and prepared.units not in (None, parent.inputs.units):
        warn(
            f"train.init_from was trained on points in {parent.inputs.units}, but data.train has "
            f"{prepared.units}, so the signers' proportions differ. See data.pose.aspect_ratio."
        )
    prepared = replace(prepared, mean=parent.inputs.mean, deviation=parent.inputs.deviation)
    if prepared.fps and parent.inputs.fps:
        prepared = replace(prepared, fps=parent.inputs.fps)
    if parent.vocabulary.level == config.text.level == "subword":
        words = parent.vocabulary
    return words, prepared


def first_variables(card: Card, extensions: Extensions = NONE) -> Variables:
    """Return a run's first variables: a parent's or a language model's, and else random ones."""
    fresh = initial_variables(card, extensions)
    if not (path := card.config.train.init_from):
        return language_model.with_pretrained_weights(card, fresh) if card.pretrained else fresh
    parent, arrays = runs.load_model(Path(path)), flatten(fresh)
    axes = {f"params/{name}": x for name, x in card.network(extensions).token_axes().items()}
    unfit = _other_settings(card, parent.card)
    # A parent without a posterior leaves ρ as it starts, and one without a CTC head the head.
    ctc_head = {name for name, x in axes.items() if x.vocabulary == "labels"}
    unfit += sorted((point_values(arrays).keys() ^ point_values(parent.arrays).keys()) - ctc_head)
    for name in sorted(arrays.keys() & parent.arrays.keys()):
        value, known = parent.arrays[name], np.array(True)
        if by_token := axes.get(name.removesuffix(RHO)):
            value, known = _in_new_order(value, by_token, parent.card, card)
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


def _other_settings(card: Card, parent: Card) -> list[str]:
    """Name the keys and extensions that give the parent's weights another meaning."""
    ours, theirs = card.config.model, parent.config.model
    keys = sorted(set(ours.__struct_fields__) - set(_MAY_DIFFER))
    names = [f"model.{key}" for key in keys if getattr(ours, key) != getattr(theirs, key)]
    if ours.activation_of_frames != theirs.activation_of_frames:
        names.insert(0, "model.frame_activation")
    if card.pretrained != parent.pretrained:
        names.insert(0, "model.pretrained")
    for role in IN_NETWORK:
        if (role in card.extensions) != (role in parent.extensions):
            names.append(f"Extensions.{role}")
    return names


def _in_new_order(
    value: np.ndarray, by_token: TokenAxis, old: Card, new: Card
) -> tuple[np.ndarray, np.ndarray]:
    """Return a parent's array with its tokens in the new order, and which of them it knew."""
    before, now = old.vocabulary_of(by_token), new.vocabulary_of(by_token)
    places = {token: index for index, token in enumerate(before.tokens)}
    rows = np.array([places.get(token, -1) for token in now.tokens])
    other_axes = [axis for axis in range(value.ndim) if axis != by_token.axis]
    return value.take(rows, by_token.axis), np.expand_dims(rows >= 0, other_axes)
