import json

import numpy as np
import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from jaxslt.evaluation.scores import Scorer, fitting_tokenizer, rouge_l, word_error_rate
from jaxslt.evaluation.significance import paired_bootstrap

REFERENCES = ["a|es regnet am tag im norden .", "b|die sonne scheint im süden .", "c|wind ."]
HYPOTHESES = ["a|es regnet am tag im süden .", "b|die sonne scheint .", "c|"]


def texts(lines):
    return [line[2:] for line in lines]


@pytest.fixture
def score(cli, tmp_path):
    def call(hypotheses, references=REFERENCES, encoding="utf-8", code=0):
        for name, lines in (("h", hypotheses), ("r", references)):
            (tmp_path / name).write_text("\r\n".join(lines) + "\r\n", encoding)
        result = cli("score", tmp_path / "h", tmp_path / "r", "--json", code=code)
        return result.err if code else json.loads(result.out)

    return call


def test_each_order_against_sacrebleu(score):
    found, arguments = score(HYPOTHESES), (texts(HYPOTHESES), [texts(REFERENCES)])
    for n in range(1, 5):
        wanted = sacrebleu.BLEU(tokenize="none", max_ngram_order=n).corpus_score(*arguments)
        assert found[f"bleu{n}"] == pytest.approx(wanted.score)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(*arguments).score)
    assert "tok:none" in found["signature"] and "final-dot:yes" in found["signature"]


def test_rouge_by_hand():
    assert rouge_l("axbd", "abcdef") == pytest.approx(2.44 * 0.75 * 0.5 / (0.5 + 1.44 * 0.75))
    assert rouge_l("", "abc") == 0


def test_lines_match_by_id_or_by_order_in_any_encoding(score):
    wanted = score(HYPOTHESES)
    assert score(HYPOTHESES[::-1], encoding="utf-16") == wanted
    assert score(texts(HYPOTHESES), [*texts(REFERENCES), ""], "cp1252") == wanted


@pytest.mark.parametrize("form", ["{}\t{}", "{};{}", "{},{}", '"{}"|"{}"', "{} | {}|", "{}|{}\n|"])
def test_hypotheses_as_a_spreadsheet_saves_them(score, form):
    assert score([form.format(*line.split("|")) for line in HYPOTHESES[::-1]]) == score(HYPOTHESES)


def test_lines_that_do_not_match_are_named(score):
    err = score([*HYPOTHESES[:2], "zz|wind"], code=1)
    assert "r: c." in err and "h: zz." in err
    assert "has 2 lines" in score(texts(HYPOTHESES[:2]), code=1)
    assert "line 4: the id a appears twice" in score([*HYPOTHESES, "a|again"], code=1)


def test_the_tokeniser_fits_the_references():
    kinds = [["es regnet ."], ["es regnet"], ["It rains, I think."], ["明天下雨。"]]
    assert list(map(fitting_tokenizer, kinds)) == ["none", "none", "13a", "char"]
    assert Scorer(["It rains a lot."], lowercase=True)(["it rains a lot ."]).bleu4 == pytest.approx(
        100
    )


def test_compare_tells_better_from_identical(cli, tmp_path):
    random = np.random.default_rng(0)
    words = random.integers(50, size=(60, 9))
    for name, rate in (("references", 0), ("poor", 0.4), ("good", 0.1)):
        noisy = np.where(random.random(words.shape) < rate, 99, words)
        (tmp_path / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in noisy))
    systems = [tmp_path / name for name in ("poor", "poor", "good")]
    arguments = ("compare", *systems, "--references", tmp_path / "references")
    first, same, better = json.loads(cli(*arguments, "--json").out)["systems"]
    assert (first["bleu4"]["p"], same["bleu4"]["p"], same["chrf"]["p"]) == (None, 1, 1)
    assert better["bleu4"]["p"] < 0.01 and 0 < better["bleu4"]["interval"] < 20
    assert cli(*arguments).out == cli(*arguments).out


def test_error_rates_by_hand():
    scorer = Scorer(["It rains, I think.", "Sun.", "Wind"])
    hypotheses = ["It snows I think.", "Sun .", "a b c"]
    assert scorer.sentence_error_rates(hypotheses) == [2 / 6, 0, 3]
    scores = scorer(hypotheses)
    assert (scores.wer, scores.sentence_accuracy) == (100 * 5 / 9, 100 / 3)
    assert word_error_rate(["A B. C", ""], ["A B C", "D"]) == 50
    assert Scorer(["明天下雨"])(["明天 下雪"]).wer == 25


def test_the_bootstrap_against_sacrebleu(monkeypatch):
    random = np.random.default_rng(0)
    words = random.integers(50, size=(40, 9))
    references, *systems = (
        [" ".join(map(str, row)) for row in np.where(random.random(words.shape) < rate, 99, words)]
        for rate in (0, 0.2, 0.17)
    )
    scorer = Scorer(references)
    monkeypatch.setenv("SACREBLEU_SEED", "4")
    named, metrics = list(zip("ab", systems, strict=True)), {"b": scorer.bleu, "c": scorer.chrf}
    _, table = PairedTest(named, metrics, None, "bs", 1000)()
    found = paired_bootstrap(systems, scorer, seed=3)
    for name, column in (("bleu4", table["BLEU"]), ("chrf", table["chrF2"])):
        for ours, theirs in zip(found, column, strict=True):
            assert (ours[name].score, ours[name].p) == (theirs.score, theirs.p_value)
            assert ours[name].interval == pytest.approx(theirs.ci, abs=1e-4)  # Theirs is float32.
    for name in ("wer", "sentence_accuracy"):
        assert found[1][name].score == getattr(scorer(systems[1]), name)
    # Each of the 360 words is wrong by itself, so the interval is nearly the binomial one.
    rate = found[0]["wer"].score / 100
    assert found[0]["wer"].interval == pytest.approx(
        196 * (rate * (1 - rate) / 360) ** 0.5, rel=0.25
    )
