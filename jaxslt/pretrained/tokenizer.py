"""A pretrained model's tokenizer as one of our vocabularies.

Our four special tokens come first, so a token's id differs from its row in the pretrained tables.
"""

import base64
import collections
import json
import string
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxslt.data.vocabulary import BYTE_PIECE, SPECIALS, UNK, Vocabulary
from jaxslt.errors import listing, reading
from jaxslt.pretrained.description import Description
from jaxslt.pretrained.source import Source
from jaxslt.progress import warn


def _empty_model() -> Any:
    from sentencepiece import sentencepiece_model_pb2

    return sentencepiece_model_pb2.ModelProto()


def read_tokenizer(
    source: Source, description: Description
) -> tuple[Vocabulary, Int[np.ndarray, "words"]]:
    """Return the whole vocabulary, and each token's row in the pretrained tables."""
    path = source.file("spiece.model", "tokenizer.json")
    with reading(path, "a SentencePiece tokenizer"):
        if path.suffix == ".json":
            model = _from_json(json.loads(path.read_bytes()))
        else:
            model = _empty_model()
            model.ParseFromString(path.read_bytes())
        pieces = [each.piece for each in model.pieces]
        if len(pieces) > description.vocab_size:
            raise ValueError(f"it has more than the model's {description.vocab_size:,} tokens")
        unknown = [each.type == each.UNKNOWN for each in model.pieces].index(True)
    pieces += [f"<unused_{row}>" for row in range(len(pieces), description.vocab_size)]
    padding, start = description.pad_token_id, description.decoder_start_token_id
    special = [unknown, padding, padding if start is None else start, description.eos_token_id]
    others = [row for row in range(len(pieces)) if row not in special]
    tokens = (*SPECIALS, *(pieces[row] for row in others))
    vocabulary = Vocabulary(tokens, "subword", sentencepiece=model.SerializeToString())
    return vocabulary, np.array(special + others)


def _from_json(tokenizer: dict[str, Any]) -> Any:
    """Rebuild SentencePiece's model from tokenizer.json, which is all that Transformers 5 saves."""
    unigram, model = tokenizer["model"], _empty_model()
    if unigram.get("type", "Unigram") != "Unigram":
        raise ValueError(f"its model is {unigram['type']}, and T5's is Unigram")
    control = {each["content"] for each in tokenizer["added_tokens"] if each["special"]}
    for row, (text, score) in enumerate(unigram["vocab"]):
        piece = model.pieces.add(piece=text, score=score)
        if row == unigram["unk_id"]:
            piece.type = piece.UNKNOWN
        elif text in control:
            piece.type = piece.CONTROL
        elif BYTE_PIECE.fullmatch(text):
            piece.type, model.trainer_spec.byte_fallback = piece.BYTE, True
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if table := step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(table)
    return model


def cut(vocabulary: Vocabulary, texts: Collection[str]) -> Vocabulary:
    """Keep only the pieces that spell these texts, and single letters to spell others with.

    The texts are spelt as before, since their best spelling is still there.
    """
    used = {piece for text in texts for piece in vocabulary.split(text)}
    used |= {*"".join(used), *string.printable}
    model = _empty_model()
    model.ParseFromString(vocabulary.sentencepiece)
    kept = [each for each in model.pieces if each.type != each.NORMAL or each.piece in used]
    del model.pieces[:]
    model.pieces.extend(kept)
    used |= {each.piece for each in kept if each.type == each.BYTE}
    tokens = (*SPECIALS, *(x for x in vocabulary.tokens[len(SPECIALS) :] if x in used))
    return Vocabulary(tokens, "subword", vocabulary.lowercase, model.SerializeToString())


def warn_of_unknown(
    vocabulary: Vocabulary, texts: Sequence[str], what: str, name: str, *, was_cut: bool = False
) -> None:
    """Warn if the tokenizer of the model `name` has no pieces for some of the texts' letters.

    `was_cut` says that the vocabulary was cut to the pieces of other texts.
    """
    letters, count = collections.Counter[str](), 0
    for text in texts:
        spelt = zip(vocabulary.split(text), vocabulary.encode(text), strict=True)
        unknown = "".join(piece for piece, index in spelt if index == UNK)
        letters.update(unknown)
        count += bool(unknown)
    if count:
        commonest = listing((letter for letter, _ in letters.most_common()), 6)
        remedy = "mT5, such as google/mt5-small, has every script."
        if was_cut:
            remedy = "The parent's vocabulary was cut (text.cut_vocabulary), and cannot grow."
        warn(
            f"{name} cannot spell {count:,} of the {len(texts):,} training {what}: it has no "
            f"{commonest}. To the model, each is <unk>. {remedy}"
        )
