import dataclasses
import json

import pytest
from msgspec.structs import replace

from jaxslt.evaluation.diagnosis import GroupScore, diagnose
from jaxslt.scoring.scores import Scorer
from jaxslt.storage import model_file, runs

REFERENCES = ["a b c d", "e f g h", "i j k l", "m n o p"]
PERFECT = pytest.approx(100)


def test_each_part_is_scored_alone():
    found = diagnose(
        ["a b c d", "x x x x", "i j k l", "x x x x"],
        Scorer(REFERENCES),
        signers=["two", "", "two", "one"],
        lengths=[9, 30, 9, 20],
        seen=[True, False, True, False],
        metric="wer",
    )
    assert found.signers == [
        GroupScore("(none)", 1, 0, 100),
        GroupScore("one", 1, 0, 100),
        GroupScore("two", 2, PERFECT, 0),
    ]
    assert found.lengths == [
        GroupScore("9-9", 2, PERFECT, 0),
        GroupScore("20-20", 1, 0, 100),
        GroupScore("30-30", 1, 0, 100),
    ]
    assert found.sentences == [GroupScore("seen", 2, PERFECT, 0), GroupScore("unseen", 2, 0, 100)]


def test_shuffling_costs_a_watching_model_everything_and_a_blind_one_nothing():
    def shuffled(hypotheses):
        known = {"signers": [""] * 4, "lengths": [1] * 4, "seen": None}
        found = diagnose(hypotheses, Scorer(REFERENCES), **known)
        assert found.signers == found.sentences == []
        return found.shuffled_bleu4

    assert shuffled(REFERENCES) == 0
    assert shuffled([REFERENCES[0]] * 4) == pytest.approx(25)


@pytest.mark.parametrize(
    ("metric", "second_gloss", "used", "scores", "shuffled"),
    [
        ("sentence_accuracy", "C", "sentence_accuracy", [100, 0], 0),
        ("gloss_wer", "C", "gloss_wer", [50, 0], 100),
        ("gloss_wer", "", "wer", [0, 25], 100),
    ],
)
def test_groups_are_scored_in_the_models_metric(metric, second_gloss, used, scores, shuffled):
    found = diagnose(
        ["a b c d", "e f g x"],
        Scorer(REFERENCES[:2]),
        signers=["one", "two"],
        lengths=[1, 1],
        seen=None,
        metric=metric,
        glosses=[("A", "A B"), ("C", second_gloss)],
    )
    assert (found.metric, found.shuffled_score) == (used, shuffled)
    assert [group.score for group in found.signers] == scores


def test_the_command_finds_the_training_sentences_or_says_how_to(
    cli, config, trained, tmp_path, monkeypatch
):
    def sentences(*arguments):
        result = cli("evaluate", *arguments, "--diagnose", "--json")
        parts = json.loads(result.out)["diagnosis"]["sentences"]
        return {part["name"]: part["clips"] for part in parts}, result.err

    rows = (config.parent / "train.tsv").read_text().splitlines()[:4]
    rows += (config.parent / "test.tsv").read_text().splitlines()[1:6]
    (tmp_path / "mixed.tsv").write_text("\n".join(rows))
    data = ("--data", tmp_path / "mixed.tsv", "--root", config.parent)
    assert sentences(trained, *data)[0] == {"seen": 3, "unseen": 5}
    assert "By signer" in cli("evaluate", trained, *data, "--diagnose").out

    moved, model = tmp_path / "moved", runs.load_model(trained)
    elsewhere = replace(model.card.config.data, train=str(tmp_path / "gone.tsv"))
    card = replace(model.card, config=replace(model.card.config, data=elsewhere))
    model_file.save(dataclasses.replace(model, card=card), moved)
    assert sentences(moved, *data)[0] == {"seen": 3, "unseen": 5}  # For its author.
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "another user"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another user"))
    parts, message = sentences(moved, *data)
    assert not parts and "--train-data" in message
    given = sentences(moved, *data, "--train-data", config.parent / "test.tsv")
    assert given[0] == {"seen": 5, "unseen": 3}
    parts = ["split", *["train"] * 3, *["test"] * 5]  # Only the training rows of a table count.
    (tmp_path / "all.tsv").write_text("\n".join(map("{}\t{}".format, rows, parts)))
    given = sentences(moved, *data, "--train-data", tmp_path / "all.tsv")
    assert given[0] == {"seen": 3, "unseen": 5}
