"""A pretrained model's tokenizer as one of our vocabularies.

Our four special tokens come first, so a token's id differs from its row in the pretrained tables.
"""

import base64
import collections
import json
import string
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Int
from msgspec.structs import replace

from jaxslt.data.vocabulary import BYTE_PIECE, SPECIALS, UNK, Vocabulary
from jaxslt.errors import reading
from jaxslt.pretrained.description import Description
from jaxslt.pretrained.model_source import ModelSource


def _empty_model() -> Any:
    from sentencepiece import sentencepiece_model_pb2

    return sentencepiece_model_pb2.ModelProto()


def read_tokenizer(
    source: ModelSource, description: Description
) -> tuple[Vocabulary, Int[np.ndarray, "words"]]:
    """Return the whole vocabulary, and each token's row in the pretrained tables."""
    path = source.file("spiece.model", "tokenizer.json")
    with reading(path, "a SentencePiece tokenizer"):
        if path.suffix == ".json":
            model = _from_json(json.loads(path.read_bytes()))
        else:
            model = _empty_model()
            model.ParseFromString(path.read_bytes())
        pieces = {row: each.piece for row, each in enumerate(model.pieces)}
        for row, token in _added_tokens(source).items():
            if row not in pieces:
                pieces[row] = token
                model.pieces.add(piece=token, type=model.SentencePiece.USER_DEFINED)
        if max(pieces) >= description.vocab_size:
            raise ValueError(f"it has more than the model's {description.vocab_size:,} tokens")
        unknown = [each.type == each.UNKNOWN for each in model.pieces].index(True)
    padding, start = description.pad_token_id, description.decoder_start_token_id
    special = [unknown, padding, padding if start is None else start, description.eos_token_id]
    others = [row for row in range(description.vocab_size) if row not in special]
    tokens = (*SPECIALS, *(pieces.get(row, f"<unused_{row}>") for row in others))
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


def _added_tokens(source: ModelSource) -> dict[int, str]:
    """Return the tokens that were added to a tokenizer after its training, by their rows."""
    rows: dict[int, str] = {}
    if path := source.optional_file("tokenizer.json"):
        with reading(path, "a tokenizer"):
            added = json.loads(path.read_bytes())["added_tokens"]
            rows = {each["id"]: each["content"] for each in added if not each["special"]}
    elif path := source.optional_file("added_tokens.json"):
        with reading(path, "a list of added tokens"):
            rows = {row: token for token, row in json.loads(path.read_bytes()).items()}
    # No piece may span two words. The placeholders of T5's pretraining are no text.
    return {row: x for row, x in rows.items() if " " not in x and not x.startswith("<extra_id_")}


def _model_of(vocabulary: Vocabulary) -> Any:
    model = _empty_model()
    model.ParseFromString(vocabulary.sentencepiece)
    return model


def missing_letters(vocabulary: Vocabulary, texts: Iterable[str]) -> collections.Counter[str]:
    """Count the texts' letters that the tokenizer lacks, or turns into others, as ² into 2."""
    text = "".join("".join(texts).split())
    counts = collections.Counter(text.lower() if vocabulary.lowercase else text)
    return collections.Counter(
        {x: n for x, n in counts.items() if vocabulary.decode(vocabulary.encode(x)) != x}
    )


def with_letters(vocabulary: Vocabulary, letters: Iterable[str]) -> Vocabulary:
    """Return a vocabulary that writes these letters exactly. New tokens come at its end."""
    model, tokens, letters = _model_of(vocabulary), list(vocabulary.tokens), sorted(letters)
    if any(letter not in "".join(vocabulary.split(letter)) for letter in letters):
        model.normalizer_spec.precompiled_charsmap = b""  # This table replaces letters.
    pieces, lowest = {each.piece for each in model.pieces}, min(x.score for x in model.pieces)
    for letter in letters:
        if letter not in pieces:
            model.pieces.add(piece=letter, score=lowest)
    tokens += sorted(set(letters) - set(tokens))
    return replace(vocabulary, tokens=tuple(tokens), sentencepiece=model.SerializeToString())


def similar_token(letter: str, ids: Mapping[str, int]) -> int:
    """Return the id of the token from whose row a new letter starts, such as a for ā."""
    return ids.get(unicodedata.normalize("NFKD", letter)[0], UNK)


def cut(vocabulary: Vocabulary, texts: Collection[str]) -> Vocabulary:
    """Keep only the pieces that spell these texts, and single letters to spell others with.

    The texts are spelt as before, since their best spelling is still there.
    """
    used = {piece for text in texts for piece in vocabulary.split(text)}
    used |= {*"".join(used), *string.printable}
    model = _model_of(vocabulary)
    kept = [x for x in model.pieces if x.type not in (x.NORMAL, x.USER_DEFINED) or x.piece in used]
    del model.pieces[:]
    model.pieces.extend(kept)
    used |= {each.piece for each in kept if each.type == each.BYTE}
    tokens = (*SPECIALS, *(x for x in vocabulary.tokens[len(SPECIALS) :] if x in used))
    return Vocabulary(tokens, "subword", vocabulary.lowercase, model.SerializeToString())
