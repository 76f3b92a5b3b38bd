"""Opens data as a trained model reads it. The model's card is all that this needs."""

from msgspec.structs import replace

from jaxslt.data import corpus as corpora
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.model.card import Card


def open_split(card: Card, split: str) -> Corpus:
    """Open the train, dev or test split that the model's config names."""
    config = replace(card.config.data, pose=card.inputs.pose or card.config.data.pose)
    if not (paths := getattr(config, split)):
        raise JaxsltError(f"The model has no data.{split}. Name a file with `data=`.")
    return corpora.load(paths, config, split).checked(references=True)
