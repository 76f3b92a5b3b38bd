import json

import optax
import pytest

import jaxslt
from jaxslt import Extensions, JaxsltError
from jaxslt.config.loading import load
from jaxslt.studies.plan import load_plan
from jaxslt.studies.variants import baseline_of
from jaxslt.training.segmenter_training import step_count
from tests.training.test_resuming import record_with


@pytest.mark.parametrize(
    "name",
    [
        *("small", "best", "gloss2text", "phoenix14t", "poses", "msl"),
        *("phoenix-frames-small", "phoenix-frames-best", "phoenix14t-gloss2text"),
    ],
)
def test_shipped_studies(name):
    variants = load_plan(name, ["train.steps=7"]).variants
    assert [variants[v].config.model.weights for v in variants] == ["gaussian", "ordinary"]
    assert all(variant.config.train.steps == 7 for variant in variants.values())
    assert baseline_of(variants["stochastic"].config).model == variants["baseline"].config.model


def test_the_baseline_of_the_stochastic_dictionary_recipe_chooses_by_confidence():
    assert baseline_of(load("dictionary-stochastic")) == load("dictionary")


@pytest.mark.parametrize(("settings", "wanted"), [({}, 600), ({"train.steps": 60}, 60)])
def test_a_trial_shortens_the_segmenter_of_an_added_baseline_too(settings, wanted):
    plan = load_plan({"baselines": True, "variants": {"ours": "poses"}}, settings)
    steps = [step_count(x.config.train, x.origin, 60) for x in plan.variants.values()]
    assert steps == [wanted, wanted]


def test_the_study_of_t5_gives_the_baseline_its_own_learning_rate():
    variants = load_plan("t5-gloss2text", []).variants
    ours, baseline = variants["stochastic"].config, variants["baseline"].config
    assert (ours.model.weights, baseline.model.weights) == ("gaussian", "ordinary")
    assert baseline.train.learning_rate == load("t5-gloss2text-baseline").train.learning_rate
    assert baseline.train.learning_rate != ours.train.learning_rate


def test_the_ablation_crosses_weights_with_activations():
    models = [each.config.model for each in load_plan("ablation", []).variants.values()]
    assert len({(model.weights, model.activation) for model in models}) == 4
    assert {model.initial_means for model in models} == {"xavier"}


def test_sweeps_and_baselines(tmp_path):
    plan = tmp_path / "study.yaml"
    plan.write_text(
        "baselines: yes\nsweep:\n  model.competitors: [2, 8]\nvariants:\n"
        "  a: {base: small, train: {learning_rate: [1e-3, 0.01], betas: [0.8, 0.9]}}\n"
    )
    found = {name: each.config for name, each in load_plan(str(plan), []).variants.items()}
    assert sorted((c.model.weights, c.model.competitors) for c in found.values()) == [
        *[("gaussian", 2), ("gaussian", 2), ("gaussian", 8), ("gaussian", 8)],
        *[("ordinary", 4), ("ordinary", 4)],
    ]
    assert found["a train.learning_rate=0.01 model.competitors=8"].train.learning_rate == 0.01
    assert found["a baseline train.learning_rate=1e-3"].model == load("small-baseline").model
    assert {config.train.betas for config in found.values()} == {(0.8, 0.9)}
    assert list(load_plan("demo", {"model.competitors": [2, 4]}).variants) == [
        *("demo model.competitors=2", "demo model.competitors=4", "demo baseline")
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sweep: {model.competitors: [2, 2]}", "two variants would be named"),
        ("sweep: {model.competitors: []}", "empty list"),
        ("sweep: {model.competitors: [2, 7]}", "multiple of"),
        ("sweep: {seed: [1, 2]}", "`seeds`"),
        ("sweep: [2, 4]", "under `sweep`"),
        ("folds: signer\ntune: true", "choose nothing"),
        ("new_sentences: {every: 5}", "folds: signer"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(tmp_path, lines, message):
    (tmp_path / "study.yaml").write_text(f"{lines}\nvariants: {{a: small}}\n")
    with pytest.raises(JaxsltError, match=message):
        load_plan(str(tmp_path / "study.yaml"), [])


def test_a_variant_has_its_own_keys_and_cannot_leave_the_folder(tmp_path):
    plan = tmp_path / "study.yaml"
    plan.write_text("variants:\n  pairs: {base: small, model: {competitors: 2}}\n")
    assert load_plan(str(plan), []).variants["pairs"].config.model.competitors == 2
    plan.write_text("variants:\n  ../up: small\n")
    with pytest.raises(JaxsltError, match="cannot name a folder"):
        load_plan(str(plan), [])


def test_a_dict_is_read_as_the_same_file(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = {"seeds": (4, 5), "variants": {"a": {"base": config, "model.heads": [2, 4]}}}
    plan["variants"]["a"]["data"] = {"test": "other.tsv"}
    (tmp_path / "study.yaml").write_text(json.dumps(plan, default=str))
    from_dict, from_file = load_plan(plan), load_plan("study.yaml")
    assert from_dict.settings == from_file.settings
    assert list(from_dict.variants) == ["a model.heads=2", "a model.heads=4"]
    for name, variant in from_dict.variants.items():
        assert variant.config == from_file.variants[name].config
        assert variant.config.data.test == str(tmp_path / "other.tsv")


def test_extensions_reach_sweeps_and_baselines_keep_those_that_still_apply():
    plan = {"baselines": True, "variants": {"a": {"base": "small", "kl.scale": [1, 2]}}}
    plan["variants"] |= {"b": "small-baseline", "c": "small-baseline"}
    shared = {"encoder": dict, "loss": max, "optimizer": optax.sgd(0.1)}
    mine, other = Extensions(kl=min, winners=min, activation=abs, **shared), Extensions(kl=max)

    def found(extensions):
        return {n: v.extensions for n, v in load_plan(plan, (), extensions).variants.items()}

    assert found({"a": mine, "a kl.scale=2": other, "c": Extensions(activation=abs)}) == {
        "a kl.scale=1": mine,
        "a kl.scale=2": other,
        "a baseline": Extensions(**shared),
        "b": Extensions(),  # It is its own baseline.
        "c": Extensions(activation=abs),
        "c baseline": Extensions(),
    }
    assert found({"a": mine, "a baseline": other})["a baseline"] == other


@pytest.mark.parametrize(
    ("extensions", "message"),
    [
        ({"mien": Extensions()}, "'mien', which is not a variant.*one of 'mine'"),
        ({"mine": abs}, "a jaxslt.Extensions for 'mine'"),
        (Extensions(), "extensions must be a dict"),
    ],
)
def test_wrong_extensions_are_refused_before_any_training(tmp_path, extensions, message):
    with pytest.raises(JaxsltError, match=message):
        jaxslt.study({"variants": {"mine": "demo"}}, tmp_path / "out", extensions=extensions)
    assert not (tmp_path / "out").exists()


def test_a_study_that_has_begun_keeps_its_recipe_for_all_variants(change_recipe, tmp_path):
    plan = {"variants": {"a": {"base": "tiny", "train.steps": 1}, "b": "tiny"}}
    begun = load_plan(plan).variants
    begun["a"].train(2, tmp_path / "out/runs/a/seed2")
    change_recipe()
    assert load_plan(plan).variants["b"].config.model.dropout == 0.3
    assert load_plan(plan, out=tmp_path / "out").variants == begun
    edited = load_plan(plan, {"model.dropout": 0.4}, out=tmp_path / "out").variants
    assert edited["a"].config.model.dropout == 0.4


def test_a_study_that_recorded_no_recipe_keeps_its_values_for_all_variants(run, tmp_path):
    begun = load("best", {"data.stride": 6, "data.max_frames": 400, "train.learning_rate": 0.004})
    record_with(run, tmp_path / "runs/stochastic/seed1", begun, origin=None, version=3)
    stochastic, baseline = (x.config for x in load_plan("best", out=tmp_path).variants.values())
    assert stochastic == begun and (baseline.data, baseline.train) == (begun.data, begun.train)
    assert baseline.model.weights == "ordinary"
