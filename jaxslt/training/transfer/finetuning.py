"""Starts a run from the weights of a trained model, its parent, which may also give its prior."""

import json
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from flax.traverse_util import unflatten_dict

from jaxslt.config.schema import NetworkPart
from jaxslt.errors import JaxsltError, listing
from jaxslt.model import part_settings, parts
from jaxslt.model.extensions import Extensions
from jaxslt.model.network import TokenAxis
from jaxslt.model.posterior import RHO, point_values, posteriors
from jaxslt.model.prior import Prior
from jaxslt.model.variables import Variables, flatten
from jaxslt.pretrained.tokenizer import similar_token
from jaxslt.progress import say
from jaxslt.storage import runs
from jaxslt.trained.card import Card, Model
from jaxslt.training.transfer import language_model, parent_card


class _Carried(NamedTuple):
    """One of the parent's arrays in the new shape. `known` is False where a token is new."""

    values: np.ndarray
    known: np.ndarray


def from_parent(
    path: Path, card: Card, extensions: Extensions, fresh: Variables
) -> tuple[Variables, Prior | None]:
    """Put a parent's weights into the `fresh` variables, and say which parts come from it.

    Also returns the prior that `kl.parent.prior` asks for, if any.
    """
    parent, present = runs.load_model(path), parts.present(fresh["params"])
    taken = _taken_parts(card, present, parent)
    _require_same_settings(card, parent, taken)
    carried = _carried_arrays(card, extensions, parent, taken)

    pretrained = (present & parts.OF_LANGUAGE_MODEL) - taken if card.pretrained else set()
    _require_learnable(card, parent, taken, afresh := present - taken - pretrained)
    _report(card, parent, taken, afresh)
    arrays = flatten(language_model.with_pretrained_weights(card, fresh) if pretrained else fresh)
    for name, (values, known) in carried.items():
        arrays[name] = np.where(known, values, arrays[name])
    variables = unflatten_dict(arrays, sep="/")
    return variables, _prior(card, variables, carried, parent)


def _taken_parts(card: Card, present: set[NetworkPart], parent: Model) -> set[NetworkPart]:
    """Return the chosen parts that both networks have. A part that is named must be among them."""
    shared = present & parts.present(parent.variables["params"])
    named = card.config.train.init_parts
    if named and parent_card.input_difference(parent.card.inputs, card.inputs):
        shared.discard("input")
    taken = parent_card.chosen_parts(card.config) & shared
    lacking = [part for part in named if part not in shared]
    # Beside other parts, an input layer that does not fit starts afresh.
    if lacking and not (lacking == ["input"] and taken):
        raise JaxsltError(
            f"train.init_parts names {listing(lacking)}, which this run cannot take from "
            f"{parent.name}. It can take: {_listed(shared) or 'no part that jaxslt knows'}."
        )
    return taken


def _listed(chosen: set[NetworkPart]) -> str:
    """List parts in the order in which a clip passes through them."""
    return listing(part for part in get_args(NetworkPart) if part in chosen)


def _require_same_settings(card: Card, parent: Model, taken: set[NetworkPart]) -> None:
    """Refuse the keys and extensions that would give the parent's weights another meaning."""
    model, reads_glosses = card.config.model, bool(card.inputs.glosses)
    if card.config.train.init_parts:
        keys, roles = part_settings.of_parts(model, taken, reads_glosses=reads_glosses)
    else:
        keys, roles = part_settings.of_network()

    def value(of: Card, key: str) -> object:
        if key == "pretrained":  # Its folder may have moved.
            return of.pretrained and str(of.pretrained)
        return part_settings.value(of.config.model, key)

    differing = [
        f"model.{key}: {json.dumps(value(parent.card, key))}"
        for key in keys
        if value(card, key) != value(parent.card, key)
    ]
    for role in sorted(roles):
        if (role in card.extensions) != (role in parent.card.extensions):
            differing.append(f"Extensions.{role}: {parent.card.extensions.get(role, 'none')}")
    if differing:
        raise _another_network(parent, f"it has {listing(differing, 3)}")


def _another_network(parent: Model, cause: str) -> JaxsltError:
    return JaxsltError(
        f"train.init_from: {parent.name} is another network ({cause}). Give this run the same "
        "`model` keys, or name in train.init_parts only the parts that are alike."
    )


def _carried_arrays(
    card: Card, extensions: Extensions, parent: Model, taken: set[NetworkPart]
) -> dict[str, _Carried]:
    """Return the parent's arrays of the taken parts, by their paths."""
    axes = {f"params/{name}": x for name, x in card.network(extensions).token_axes().items()}

    def is_taken(name: str) -> bool:
        part = parts.part_of(name.partition("/")[2])
        if card.config.train.init_parts or part == "ctc_head":
            return part in taken
        return True  # A user's network may have parts that jaxslt does not know.

    shapes = {name: x for name, x in card.structure(extensions).shapes.items() if is_taken(name)}
    theirs = {name: x for name, x in parent.arrays.items() if is_taken(name)}
    # A parent may lack ρ, a CTC head, or rows for new letters. Those then stay as they start.
    optional = {name for name, x in axes.items() if x.vocabulary in ("labels", "new_letters")}
    unfit = sorted((point_values(shapes).keys() ^ point_values(theirs).keys()) - optional)
    carried = {}
    for name in sorted(shapes.keys() & theirs.keys()):
        carried[name] = _Carried(theirs[name], np.array(True))
        if by_token := axes.get(name.removesuffix(RHO)):
            carried[name] = _in_new_order(theirs[name], by_token, parent.card, card)
        if carried[name].values.shape != shapes[name]:
            unfit.append(name)
    if unfit:
        raise _another_network(parent, listing(unfit, 2))
    return carried


def _in_new_order(values: np.ndarray, by_token: TokenAxis, old: Card, new: Card) -> _Carried:
    """Put a parent's tokens in the new order. A token that it lacks may match in another case."""
    before, now = old.vocabulary_of(by_token).tokens, new.vocabulary_of(by_token).tokens
    places, kept = {token: index for index, token in enumerate(before)}, set(now)
    respelt = {token.casefold(): index for token, index in places.items() if token not in kept}
    rows = np.array([places.get(token, respelt.get(token.casefold(), -1)) for token in now])
    if now[: len(before)] == before:  # A CTC head may have one gloss twice, for two words.
        rows[: len(before)] = np.arange(len(before))
    if new.pretrained and by_token.vocabulary == "words":
        rows[rows < 0] = [similar_token(now[index], places) for index in np.flatnonzero(rows < 0)]
    other_axes = [axis for axis in range(values.ndim) if axis != by_token.axis]
    return _Carried(values.take(rows, by_token.axis), np.expand_dims(rows >= 0, other_axes))


def _report(card: Card, parent: Model, taken: set[NetworkPart], afresh: set[NetworkPart]) -> None:
    """Say what the run takes and what starts afresh."""
    say(f"Taken from {parent.name}: {_listed(taken) or 'the network'}.")
    if afresh:
        difference = parent_card.input_difference(parent.card.inputs, card.inputs)
        reason = f" The input layer is new because {difference}." if difference else ""
        say(f"Starting afresh: {_listed(afresh)}.{reason if 'input' in afresh else ''}")


def _require_learnable(
    card: Card, parent: Model, taken: set[NetworkPart], afresh: set[NetworkPart]
) -> None:
    """Refuse to freeze weights that start at random."""
    freeze = set(card.config.train.freeze)
    if random := afresh & freeze:
        raise JaxsltError(
            f"train.freeze would keep {_listed(random)} at random weights. Take that out of it."
        )
    has_new_words = len(card.vocabulary) > len(parent.card.vocabulary) and not card.pretrained
    if "embeddings" in freeze & taken and has_new_words:
        raise JaxsltError(
            "train.freeze has embeddings, so the new words could not be learnt. Take it out."
        )


def _prior(
    card: Card, variables: Variables, carried: dict[str, _Carried], parent: Model
) -> Prior | None:
    """Return the prior of the weights that come from the parent and are trained."""
    kl = card.config.kl
    if kl.parent.prior == "none":
        return None
    trained = {"params": parts.trained(variables["params"], card.config.train.freeze)}
    theirs = posteriors({name: each.values for name, each in carried.items()})
    if kl.parent.prior == "posterior":
        names = posteriors(trained).keys() & theirs.keys()
    else:
        names = point_values(trained).keys() & carried.keys()
    if not names:
        raise JaxsltError(
            f"kl.parent.prior is {kl.parent.prior}, but this run trains no weight that has one "
            f"from {parent.name}. Set it to none. For a model without σ, distance also works."
        )
    means, precisions = {}, {}
    for name in sorted(names):
        (values, known), path = carried[name], name.removeprefix("params/")
        if kl.parent.prior == "posterior":  # A new token's weights have the usual prior.
            precision = np.where(known, np.asarray(theirs[name].sigma), kl.prior_scale) ** -2
        else:
            precision = np.broadcast_to(known, values.shape)
        means[path], precisions[path] = np.where(known, values, 0), precision.astype(np.float32)
    return Prior(unflatten_dict(means, sep="/"), unflatten_dict(precisions, sep="/"))
