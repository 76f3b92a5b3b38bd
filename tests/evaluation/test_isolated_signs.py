"""Top-1 and top-5 accuracy, for clips of single signs."""

import json

import pytest

from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.evaluation import isolated_signs
from jaxslt.scoring.scores import Scorer
from tests.helpers import WORDS, read_clips


@pytest.mark.parametrize(
    ("references", "level", "expected"),
    [
        (["rain"] * 9 + ["thank you"], "word", True),
        (["rain"] * 8 + ["it rains"] * 2, "word", False),
        (["rain"], "subword", True),
        (["今天下雨"], "char", False),
        (["下雨"], "word", True),
    ],
)
def test_single_signs_are_told_from_sentences(references, level, expected):
    assert isolated_signs.are_isolated(Scorer(references), Vocabulary(SPECIALS, level)) is expected


def test_the_five_guesses_begin_with_the_output_and_are_distinct(monkeypatch):
    ranked = ["b", "", "a", "c", "c", "d", "e", "f"]
    monkeypatch.setattr(isolated_signs, "_ranked_outputs", lambda *_: [ranked] * 4)
    assert isolated_signs.top5_accuracy(None, None, ["a"] * 4, Scorer(list("aefg"))) == 50


def test_evaluate_prints_accuracies_and_keeps_the_json_fields(cli, config, trained, tmp_path):
    """Of one token at most, the model has seven outputs. Each clip comes with every word."""
    names = [clip["id"] for clip in read_clips(config, "dev")][:1]
    rows = [f"{name}{word}\t{name}.npy\t{word}" for name in names for word in WORDS]
    (tmp_path / "signs.tsv").write_text("\n".join(["id\tpath\ttext", *rows]))
    command = ("evaluate", trained, "--data", tmp_path / "signs.tsv", "--root", config.parent)
    command += ("--max-length", 1)
    printed = cli(*command).out
    assert printed.startswith("Top-1 accuracy 20.00  Top-5 accuracy 100.00\n")
    assert "BLEU" not in printed and "Training sentences" not in printed
    fields = json.loads(cli(*command, "--json").out)
    assert (fields["top1_accuracy"], fields["top5_accuracy"]) == (20, 100)
    assert fields.keys() >= {"bleu4", "wer", "signature", "recitation"}
