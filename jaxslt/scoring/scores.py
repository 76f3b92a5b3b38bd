"""Computes BLEU, chrF, ROUGE-L and the word error rate as papers on sign language do."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq, Levenshtein
from sacrebleu.metrics import BLEU, CHRF

from jaxslt.config.schema import BleuTokenizer

MarkedText = list[tuple[str, bool]]  # A sentence in pieces, and whether each is an error.
_ROUGE_BETA = 1.2
# Thai, Lao and Tibetan; Burmese; Khmer; kana; Han.
_WITHOUT_SPACES = "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
# The tokeniser 13a reads these escapes as one character each.
_ESCAPE_OR_CHARACTER = r"\s*(?:&quot;|&(?:amp;)?(?:lt|gt);|&amp;|\S)"


@dataclasses.dataclass(frozen=True)
class Scores:
    """The scores of some translations, in percent, and a `signature` of how BLEU was computed.

    Only `wer` is better when it is lower, and it can pass 100. It counts the same tokens as BLEU,
    so it is a character error rate if the signature has tok:char or tok:zh.
    """

    bleu1: float
    bleu2: float
    bleu3: float
    bleu4: float
    chrf: float
    rouge_l: float
    wer: float
    sentence_accuracy: float
    signature: str


def fitting_tokenizer(references: Sequence[str]) -> BleuTokenizer:
    """Choose BLEU's tokeniser by the references.

    It is `char` for a script without spaces, `13a` for raw text, and `none` for tokenised text.
    """
    text = "".join("".join(references).split())
    if len(re.findall(_WITHOUT_SPACES, text)) > 0.3 * len(text):
        return "char"
    raw = sum(bool(re.search(r"\w[.?!][\"')]*$|[^\W\d][,;?!] ", line)) for line in references)
    return "13a" if raw > 0.1 * len(references) else "none"


class Scorer:
    """Scores hypotheses against fixed references.

    `lowercase` ignores case, for models that write no capitals.
    """

    def __init__(
        self, references: Sequence[str], tokenizer: BleuTokenizer = "auto", lowercase: bool = False
    ) -> None:
        self.references = list(references)
        tokenizer = fitting_tokenizer(references) if tokenizer == "auto" else tokenizer
        self.tokenizer: BleuTokenizer = tokenizer
        self.bleu = BLEU(lowercase, force=True, tokenize=tokenizer, references=[references])
        self.chrf = CHRF(lowercase=lowercase, references=[references])

    @property
    def signature(self) -> str:
        """sacrebleu's signature, and whether the references end in " .".

        That final dot changes BLEU-4 by about 1.
        """
        dotted = sum(line.endswith(" .") for line in self.references) > len(self.references) / 2
        return f"{self.bleu.get_signature()}|final-dot:{'yes' if dotted else 'no'}"

    def tokens(self, sentence: str) -> list[str]:
        """Split a sentence as BLEU does. ROUGE-L and the error rates count the same tokens."""
        return self.bleu.tokenizer(sentence.lower() if self.bleu.lowercase else sentence).split()

    def spaced_tokens(self, sentence: str) -> list[str]:
        """Return the tokens as the sentence writes them, each with the space before it.

        The first gets a space too, so that the tokens of several sentences can be joined.
        """
        pieces = [text for text, _ in _marked(sentence, self.tokens(sentence), set())]
        spaces = [" ", *pieces[2::2]]
        return [space + token for space, token in zip(spaces, pieces[1::2], strict=False)]

    def subset(self, chosen: Sequence[int]) -> "Scorer":
        """Return a scorer for the references at the indices `chosen`, with the same settings."""
        references = [self.references[index] for index in chosen]
        return Scorer(references, self.tokenizer, self.bleu.lowercase)

    def bleu4_of(self, hypotheses: Sequence[str], chosen: Sequence[int]) -> float:
        """Return BLEU-4 of some hypotheses, whose references have the indices `chosen`."""
        references = [self.references[index] for index in chosen]
        return self.bleu.corpus_score(hypotheses, [references]).score

    def edits(self, hypotheses: Sequence[str]) -> list[tuple[int, int]]:
        """Return each sentence's edit distance in tokens and its reference's length."""
        return [(Levenshtein.distance(h, r), len(r)) for h, r in self._pairs(hypotheses)]

    def differences(self, hypothesis: str, reference: str) -> tuple[MarkedText, MarkedText]:
        """Return both sentences, with the tokens marked that the word error rate counts."""
        ours, theirs = self.tokens(hypothesis), self.tokens(reference)
        edits = Levenshtein.editops(ours, theirs)
        return (
            _marked(hypothesis, ours, {e.src_pos for e in edits if e.tag != "insert"}),
            _marked(reference, theirs, {e.dest_pos for e in edits if e.tag != "delete"}),
        )

    def sentence_error_rates(self, hypotheses: Sequence[str]) -> list[float]:
        """Return each sentence's word error rate as a share, which can pass 1."""
        return [errors / max(length, 1) for errors, length in self.edits(hypotheses)]

    def __call__(self, hypotheses: Sequence[str]) -> Scores:
        """Return all the scores."""
        full, pairs = self.bleu.corpus_score(hypotheses, None), self._pairs(hypotheses)
        lengths = full.sys_len, full.ref_len
        bleu1, bleu2, bleu3 = (
            BLEU.compute_bleu(full.counts[:n], full.totals[:n], *lengths, "exp", max_ngram_order=n)
            for n in (1, 2, 3)
        )
        return Scores(
            bleu1=bleu1.score,
            bleu2=bleu2.score,
            bleu3=bleu3.score,
            bleu4=full.score,
            chrf=self.chrf.corpus_score(hypotheses, None).score,
            rouge_l=100 * sum(rouge_l(h, r) for h, r in pairs) / len(pairs),
            wer=_error_rate(pairs),
            sentence_accuracy=100 * sum(h == r for h, r in pairs) / len(pairs),
            signature=self.signature,
        )

    def _pairs(self, hypotheses: Sequence[str]) -> list[tuple[list[str], list[str]]]:
        pairs = zip(hypotheses, self.references, strict=True)
        return [(self.tokens(h), self.tokens(r)) for h, r in pairs]


def _marked(text: str, tokens: list[str], wrong: set[int]) -> MarkedText:
    """Cut a sentence into its tokens and spaces, and mark the tokens at the indices `wrong`."""
    size = len("".join(tokens))
    characters = re.findall(r"\s*\S", text)  # Each has the space before it.
    if len(characters) != size:
        characters = re.findall(_ESCAPE_OR_CHARACTER, text)
    if len(characters) != size:  # The tokeniser did more than cut and undo escapes.
        characters = re.findall(r"\s*\S", " ".join(tokens))
    pieces, remaining = [], iter(characters)
    for index, token in enumerate(tokens):
        spaced = "".join(itertools.islice(remaining, len(token)))
        written = spaced.lstrip()
        pieces += [(spaced.removesuffix(written), False), (written, index in wrong)]
    return pieces


def word_error_rate(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Return the word error rate in percent, with sentences split at spaces, as glosses are."""
    return _error_rate(
        [(h.split(), r.split()) for h, r in zip(hypotheses, references, strict=True)]
    )


def _error_rate(pairs: Sequence[tuple[list[str], list[str]]]) -> float:
    errors = sum(Levenshtein.distance(h, r) for h, r in pairs)
    return 100 * errors / max(sum(len(r) for _, r in pairs), 1)


def rouge_l(hypothesis: Sequence[str], reference: Sequence[str]) -> float:
    """Return the F-measure of the longest common subsequence."""
    if not (common := LCSseq.similarity(hypothesis, reference)):
        return 0.0
    precision, recall = common / len(hypothesis), common / len(reference)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)
