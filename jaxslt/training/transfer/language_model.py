"""Starts a run from the pretrained language model that `model.pretrained` names."""

from collections.abc import Sequence

from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs, gloss_text
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.extensions import Extensions
from jaxslt.model.t5.architecture import Pretrained
from jaxslt.model.variables import Variables, flatten
from jaxslt.pretrained import tokenizer, weights
from jaxslt.pretrained.description import read_description
from jaxslt.pretrained.model_source import ModelSource
from jaxslt.progress import say
from jaxslt.trained.card import Card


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
    texts = [clip.text for clip in clips]
    if reads_text:
        texts += [gloss_text(clip.gloss) for clip in clips]
    source = ModelSource.named(config.model.pretrained)
    if parent and parent.pretrained and parent.pretrained.name == source.name:
        return _with_missing_letters(parent.pretrained, parent.vocabulary, texts)
    source.require_no_adapter()
    source = source.pinned()
    description = read_description(source)
    pretrained = Pretrained(source.name, source.revision, description.architecture())
    words = tokenizer.read_tokenizer(source, description)[0]
    words = replace(words, lowercase=config.text.lowercase)
    pretrained, words = _with_missing_letters(pretrained, words, texts)
    return pretrained, tokenizer.cut(words, texts) if config.text.cut_vocabulary else words


def _with_missing_letters(
    pretrained: Pretrained, words: Vocabulary, texts: Sequence[str]
) -> tuple[Pretrained, Vocabulary]:
    """Add the letters that the texts need. Refuse a script that the model does not know."""
    if not (missing := tokenizer.missing_letters(words, texts)):
        return pretrained, words
    commonest = listing((letter for letter, _ in missing.most_common()), 6)
    share = missing.total() / len("".join("".join(texts).split()))
    if share > 0.5:
        raise JaxsltError(
            f"{pretrained.name} cannot spell {share:.0%} of the training text: it has no "
            f"{commonest}. Set model.pretrained to mT5, such as google/mt5-small, which has every "
            "script."
        )
    say(f"Adding the letters that {pretrained.name} cannot write: {commonest}.")
    extended = tokenizer.with_letters(words, missing)
    new_letters = pretrained.new_letters + len(extended) - len(words)
    return replace(pretrained, new_letters=new_letters), extended


def with_glosses_as_text(prepared: Inputs, words: Vocabulary) -> Inputs:
    """Return inputs whose glosses, if they have any, are spelt in the language model's pieces."""
    return replace(prepared, glosses=words) if prepared.kind == "gloss" else prepared


def with_pretrained_weights(card: Card, fresh: Variables) -> Variables:
    """Put the language model's weights into a new network's variables."""
    assert card.pretrained is not None and card.config.model.pretrained is not None
    source = ModelSource(
        ModelSource.named(card.config.model.pretrained).location, card.pretrained.revision
    )
    say(f"Starting from {card.pretrained}.")
    whole, rows = tokenizer.read_tokenizer(source, read_description(source))
    ids = {token: index for index, token in enumerate(whole.tokens)}
    kept = list(range(len(SPECIALS)))  # A piece may be spelt like a special token.
    for token in card.vocabulary.tokens[len(SPECIALS) :]:
        kept.append(ids[token] if token in ids else tokenizer.similar_token(token, ids))
    params = weights.with_pretrained(
        flatten(fresh["params"]), source, card.pretrained.architecture, rows[kept]
    )
    return fresh | {"params": unflatten_dict(params, sep="/")}
