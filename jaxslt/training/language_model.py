"""Starts a run from the pretrained language model that `model.pretrained` names."""

from collections.abc import Sequence

from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs, gloss_text
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.errors import JaxsltError
from jaxslt.model.card import Card
from jaxslt.model.extensions import Extensions
from jaxslt.model.structure import Variables, flatten
from jaxslt.model.t5.architecture import Pretrained
from jaxslt.pretrained import tokenizer, weights
from jaxslt.pretrained.description import read_description
from jaxslt.pretrained.source import Source
from jaxslt.progress import say


def describe(
    config: Config, clips: Sequence[Clip], extensions: Extensions, parent: Card | None
) -> tuple[Pretrained, Vocabulary]:
    """Return a new run's language model and its vocabulary.

    If the run's `parent` has the same language model, both come from it, with no download.
    """
    assert config.model.pretrained is not None
    reads_text = config.data.source == "gloss"
    if extensions.network or (extensions.encoder and reads_text):
        role = "network" if extensions.network else "encoder"
        raise JaxsltError(f"Extensions.{role} would replace model.pretrained. Drop one of them.")
    texts = {"sentences": [clip.text for clip in clips]}
    if reads_text:
        texts["gloss sequences"] = [gloss_text(clip.gloss) for clip in clips]
    source = Source.named(config.model.pretrained)
    if parent and parent.pretrained and parent.pretrained.name == source.name:
        pretrained, words = parent.pretrained, parent.vocabulary
        was_cut = parent.config.text.cut_vocabulary
    else:
        was_cut = False
        source = source.pinned()
        description = read_description(source)
        pretrained = Pretrained(source.name, source.revision, description.architecture())
        words = tokenizer.read_tokenizer(source, description)[0]
        words = replace(words, lowercase=config.text.lowercase)
        if config.text.cut_vocabulary:
            words = tokenizer.cut(words, [text for each in texts.values() for text in each])
    for what, each in texts.items():
        tokenizer.warn_of_unknown(words, each, what, pretrained.name, was_cut=was_cut)
    return pretrained, words


def with_glosses_as_text(prepared: Inputs, words: Vocabulary) -> Inputs:
    """Return inputs whose glosses, if they have any, are spelt in the language model's pieces."""
    return replace(prepared, glosses=words) if prepared.kind == "gloss" else prepared


def with_pretrained_weights(card: Card, fresh: Variables) -> Variables:
    """Put the language model's weights into a new network's variables."""
    assert card.pretrained is not None and card.config.model.pretrained is not None
    source = Source(Source.named(card.config.model.pretrained).location, card.pretrained.revision)
    say(f"Starting from {card.pretrained}.")
    whole, rows = tokenizer.read_tokenizer(source, read_description(source))
    ids = {token: index for index, token in enumerate(whole.tokens)}
    kept = [*range(len(SPECIALS)), *(ids[x] for x in card.vocabulary.tokens[len(SPECIALS) :])]
    params = weights.with_pretrained(
        flatten(fresh["params"]), source, card.pretrained.architecture, rows[kept]
    )
    return fresh | {"params": unflatten_dict(params, sep="/")}
