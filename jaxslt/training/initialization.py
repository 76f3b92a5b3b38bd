"""The weights with which a run begins: a parent's, a language model's, or random ones."""

from pathlib import Path
from typing import NamedTuple

from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.prior import Prior
from jaxslt.model.variables import Variables
from jaxslt.trained.card import Card, initial_variables
from jaxslt.training.transfer import finetuning, language_model


class InitialWeights(NamedTuple):
    """A run's first variables, and its prior if `kl.parent.prior` asks for one."""

    variables: Variables
    prior: Prior | None = None


def initial_weights(card: Card, extensions: Extensions = NONE) -> InitialWeights:
    """Return the variables and the prior with which the card's run begins."""
    random = initial_variables(card, extensions)
    if parent := card.config.train.init_from:
        return InitialWeights(*finetuning.from_parent(Path(parent), card, extensions, random))
    if card.pretrained:
        return InitialWeights(language_model.with_pretrained_weights(card, random))
    return InitialWeights(random)


def first_variables(card: Card, extensions: Extensions = NONE) -> Variables:
    """Return the variables with which the card's run begins, without its prior."""
    return initial_weights(card, extensions).variables
