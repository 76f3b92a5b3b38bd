"""BLEU-1 to 4, chrF and ROUGE-L as this field computes them, with a signature that says how."""

import dataclasses
import re
from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from jaxslt.config.schema import BleuTokenizer

_ROUGE_BETA = 1.2


@dataclasses.dataclass(frozen=True)
class Scores:
    bleu1: float
    bleu2: float
    bleu3: float
    bleu4: float
    chrf: float
    rouge_l: float
    signature: str


def fitting_tokenizer(references: Sequence[str]) -> BleuTokenizer:
    """`zh` for Chinese, `13a` for raw text, and `none` where punctuation already stands apart."""
    text = "".join(references)
    if len(re.findall("[\u3400-\u9fff]", text)) > 0.3 * len(text):
        return "zh"
    raw = sum(bool(re.search(r"\w[.?!][\"')]*$|[^\W\d][,;?!] ", line)) for line in references)
    return "13a" if raw > 0.1 * len(references) else "none"


class Scorer:
    """Scores against untouched references. `lowercase` is for models that write no capitals."""

    def __init__(
        self, references: Sequence[str], tokenizer: BleuTokenizer = "auto", lowercase: bool = False
    ) -> None:
        self.references = list(references)
        self._lowercase = lowercase
        self._tokenizer = fitting_tokenizer(references) if tokenizer == "auto" else tokenizer
        self.bleu = BLEU(lowercase, force=True, tokenize=self._tokenizer, references=[references])
        self.chrf = CHRF(lowercase=lowercase, references=[references])

    @property
    def signature(self) -> str:
        """sacrebleu's, and whether references end in " .", which is worth about 1 BLEU-4."""
        dotted = sum(line.endswith(" .") for line in self.references) > len(self.references) / 2
        return f"{self.bleu.get_signature()}|final-dot:{'yes' if dotted else 'no'}"

    def bleu4(self, hypotheses: Sequence[str]) -> float:
        return self.bleu.corpus_score(hypotheses, None).score

    def bleu4_of(self, hypotheses: Sequence[str], chosen: Sequence[int]) -> float:
        """Of the chosen sentences alone, with the whole's tokeniser."""
        references = [self.references[index] for index in chosen]
        return self.bleu.corpus_score([hypotheses[index] for index in chosen], [references]).score

    def __call__(self, hypotheses: Sequence[str]) -> Scores:
        full = self.bleu.corpus_score(hypotheses, None)
        bleu1, bleu2, bleu3 = (
            BLEU.compute_bleu(
                full.counts[:n],
                full.totals[:n],
                full.sys_len,
                full.ref_len,
                "exp",
                max_ngram_order=n,
            ).score
            for n in (1, 2, 3)
        )
        pairs = zip(map(self._tokens, hypotheses), map(self._tokens, self.references), strict=True)
        rouge = 100 * sum(rouge_l(*pair) for pair in pairs) / len(self.references)
        chrf = self.chrf.corpus_score(hypotheses, None).score
        return Scores(bleu1, bleu2, bleu3, full.score, chrf, rouge, self.signature)

    def _tokens(self, sentence: str) -> list[str]:
        return self.bleu.tokenizer(sentence.lower() if self._lowercase else sentence).split()


def rouge_l(hypothesis: Sequence[str], reference: Sequence[str]) -> float:
    """The F-measure of the longest common subsequence."""
    row = [0] * (len(reference) + 1)
    for word in hypothesis:
        previous, row = row, [0]
        for index, other in enumerate(reference):
            row.append(previous[index] + 1 if word == other else max(previous[index + 1], row[-1]))
    if not row[-1]:
        return 0.0
    precision, recall = row[-1] / len(hypothesis), row[-1] / len(reference)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)
