"""Sentences to token ids and back: words, characters or SentencePiece subwords."""

import collections
import functools
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from jaxslt.config.schema import TextConfig
from jaxslt.errors import JaxsltError
from jaxslt.files import read_lines

SPECIALS = ("<unk>", "<pad>", "<s>", "</s>")
UNK, PAD, BOS, EOS = range(4)
_SPACE = "▁"
BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")  # mT5 spells rare letters in bytes of UTF-8.


class Vocabulary(Struct, frozen=True, dict=True):
    """The tokens in the order of their ids, and the way in which a sentence is split into them."""

    tokens: tuple[str, ...]
    level: Literal["word", "char", "subword"] = "word"
    lowercase: bool = False
    sentencepiece: bytes = b""

    def __len__(self) -> int:
        return len(self.tokens)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        """Each token's id. The special tokens are left out, so that no text can spell one."""
        return {token: index for index, token in enumerate(self.tokens) if index > EOS}

    @functools.cached_property
    def _subwords(self) -> Any:
        import sentencepiece

        return sentencepiece.SentencePieceProcessor(model_proto=self.sentencepiece)

    def split(self, sentence: str) -> list[str]:
        """Split a sentence into words, characters or subwords."""
        words = (sentence.lower() if self.lowercase else sentence).split()
        if self.level == "subword":
            return self._subwords.encode(" ".join(words), out_type=str)
        return words if self.level == "word" else list(_SPACE.join(words))

    def encode(self, sentence: str) -> list[int]:
        """Return the ids of a sentence's tokens, without BOS and EOS."""
        return [self._ids.get(token, UNK) for token in self.split(sentence)]

    def encode_in_any_case(self, sentence: str) -> list[int]:
        """Encode a sentence. An unknown token stands for a known one that differs only in case."""
        tokens = self.split(sentence)
        return [self._ids.get(x) or self._folded_ids.get(x.casefold(), UNK) for x in tokens]

    @functools.cached_property
    def _folded_ids(self) -> dict[str, int]:
        """Each token's id by its form without case. Of several, the first is the commonest."""
        return {token.casefold(): index for token, index in reversed(self._ids.items())}

    def with_dropout(
        self, ids: Sequence[int], most: int, random: np.random.RandomState, *, rate: float
    ) -> list[int]:
        """Spell a sentence again in at most `most` tokens, splitting each token at this rate."""
        spelt, waiting = list[int](), list(reversed(ids))
        while waiting:
            parts = self._parts[index := waiting.pop()]
            fits = len(spelt) + len(parts) + len(waiting) <= most
            if parts and fits and random.random_sample() < rate:
                waiting += reversed(parts)
            else:
                spelt.append(index)
        return spelt

    @functools.cached_property
    def _parts(self) -> list[list[int]]:
        """The shorter tokens that spell each token, longest first. A letter or a byte has none."""

        def spell(text: str, longest: int) -> list[int]:
            heads = (text[:end] for end in range(longest, 0, -1))
            head = next((head for head in heads if head in self._ids), None)
            return [self._ids[head], *spell(text[len(head) :], len(text))] if head else []

        def parts(token: str) -> list[int]:
            if token in SPECIALS or BYTE_PIECE.fullmatch(token):
                return []
            ids = spell(token, len(token) - 1)
            return ids if "".join(self.tokens[index] for index in ids) == token else []

        return list(map(parts, self.tokens))

    def words(self, ids: Iterable[int]) -> list[tuple[str, list[int]]]:
        """Return the words before the first `</s>`, each with the positions of its tokens."""
        words: list[tuple[str, list[int]]] = [("", [])]
        for position, index in enumerate(ids):
            if index == EOS:
                break
            if index in (PAD, BOS):
                continue
            token = self.tokens[index]
            if self.level == "word" or token.startswith(_SPACE):
                words.append(("", []))
            text = token if self.level == "word" else token.replace(_SPACE, "")
            words[-1] = (words[-1][0] + text, [*words[-1][1], position])
        return [(self._with_letters(text), places) for text, places in words if text]

    def _with_letters(self, word: str) -> str:
        """Turn a word's pieces that are bytes into the letters that they spell."""
        if self.level != "subword" or "<0x00>" not in self._ids:
            return word

        def letters(run: re.Match[str]) -> str:
            return bytes.fromhex("".join(BYTE_PIECE.findall(run[0]))).decode(errors="replace")

        return " ".join(re.sub(f"(?:{BYTE_PIECE.pattern})+", letters, word).split())

    def decode(self, ids: Iterable[int]) -> str:
        """Return the sentence that the ids spell, up to the first `</s>`."""
        return " ".join(word for word, _ in self.words(ids))


def build(sentences: Sequence[str], config: TextConfig) -> Vocabulary:
    """Return the config's vocabulary file, or else the sentences' tokens, commonest first."""
    if config.level == "subword":
        if config.vocabulary:
            raise JaxsltError("Subwords are learned from the data. Remove text.vocabulary.")
        return _learn_subwords(sentences, config)
    if config.vocabulary:
        return Vocabulary(read_tokens(Path(config.vocabulary)), config.level, config.lowercase)
    return extended(Vocabulary(SPECIALS, config.level, config.lowercase), sentences)


def extended(known: Vocabulary, sentences: Sequence[str]) -> Vocabulary:
    """Add the sentences' new tokens at the end, commonest first. Known tokens keep their ids."""
    counts = collections.Counter(token for text in sentences for token in known.split(text))
    ranked = sorted(counts.keys() - set(known.tokens), key=lambda token: (-counts[token], token))
    return replace(known, tokens=(*known.tokens, *ranked))


def read_tokens(path: Path) -> tuple[str, ...]:
    """Read one token a line. The four special tokens come first, listed or not."""
    tokens: dict[str, None] = {}
    for number, line in enumerate(read_lines(path), 1):
        if (token := line.strip()) in tokens or len(token.split()) > 1:
            raise JaxsltError(
                f"{path}, line {number}: {token!r} is repeated or is not one token. "
                "A vocabulary has one token a line."
            )
        if token:
            tokens[token] = None
    if not tokens.keys() - set(SPECIALS):
        raise JaxsltError(f"{path} has no tokens. A vocabulary has one token a line.")
    return tuple(dict.fromkeys([*SPECIALS, *tokens]))


def _learn_subwords(sentences: Sequence[str], config: TextConfig) -> Vocabulary:
    import sentencepiece

    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(s.lower() if config.lowercase else s for s in sentences),
            model_writer=model,
            vocab_size=config.subwords,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=2**15,
            unk_id=UNK,
            pad_id=PAD,
            bos_id=BOS,
            eos_id=EOS,
            num_threads=1,  # More would make the result depend on their number.
            minloglevel=2,
        )
    except RuntimeError as error:
        raise JaxsltError(
            f"SentencePiece could not learn {config.subwords} subwords "
            f"({str(error).rpartition('] ')[2][:120]}). Raise text.subwords."
        ) from error
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    tokens = tuple(pieces.id_to_piece(index) for index in range(len(pieces)))
    return Vocabulary(tokens, "subword", config.lowercase, model.getvalue())
