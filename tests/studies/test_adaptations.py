"""The study that adapts each fold's run to its held-out signer."""

import pytest

import jaxslt
from jaxslt.studies import adaptations, folds
from jaxslt.studies.plan import load_plan
from tests.helpers import rows_of


def plan_of(config, **keys):
    variant = {"base": str(config), "data": {"dev": None}}
    plan = {"seeds": [1], "folds": "signer", "adapt_on": 3, "variants": {"a": variant}}
    return plan | {"adaptations": {"plain": {"train.steps": 2}}} | keys


@pytest.mark.slow
def test_adapted_runs_are_scored_on_sentences_that_they_never_saw(config, tmp_path):
    plan = plan_of(config, new_sentences={"every": 5, "first": 3})
    results = jaxslt.study(plan, tmp_path)["variants"]["a"]["adaptations"]
    assert list(results) == ["parent", "plain"]
    stem = tmp_path / "folds/a/fold2"
    names = ("train", "seed1.taught", "seed1.new_signer", "seed1.own_signers")
    train, taught, new, own = (rows_of(stem.with_suffix(f".{name}.tsv")) for name in names)
    assert len(taught) == 3 and len(taught) + len(new) == 15
    assert {row["signer"] for row in taught + new} == {"s1"} != {row["signer"] for row in own}
    assert not {row["text"] for row in taught} & {row["text"] for row in new + own}
    assert not {row["text"] for row in train} & {row["text"] for row in own}
    for way, run in (("parent", "runs/a"), ("plain", "adapted/a/plain")):
        data = stem.with_suffix(".seed1.new_signer.tsv")
        alone = jaxslt.evaluate(tmp_path / run / "fold2/seed1", data=data)
        assert results[way]["folds"][1]["scores"]["new_signer"]["wer"]["mean"] == alone.wer
    assert "## Adaptation (a)" in (tmp_path / "tables.md").read_text()


def test_a_new_word_is_kept_from_the_fold_and_taught_by_every_clip(config, tmp_path):
    plan = load_plan(plan_of(config, new_sentences={"word": "Fog"}))
    fold = folds.write_folds(plan, tmp_path)["a"][0]
    assert not any("fog" in row["text"] for row in rows_of(tmp_path / "folds/a/fold1.train.tsv"))
    trial = adaptations.choose_clips(fold, plan.settings, 1)
    assert all("fog" in clip.text for clip in trial.taught + trial.own_signers)
    assert {"fog" in clip.text for clip in trial.new_signer} == {True, False}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"adapt_on": 9}, "s0 has only 7 clips to adapt on"),
        ({"folds": None}, "adaptations need a held-out signer"),
        ({"adaptations": {"a": {"train.step": 1}}}, "adaptation a: unknown key train.step"),
        ({"adaptations": {"Parent": None}}, "two models would be named Parent"),
        ({"adaptations": ["a"]}, "write lines like"),
        ({"new_sentences": {"word": "hail"}}, "No sentence of .* has 'hail'"),
    ],
)
def test_a_faulty_plan_is_refused_before_any_training(config, tmp_path, keys, message):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.study(plan_of(config, **keys), tmp_path)
    assert not (tmp_path / "runs").exists()
