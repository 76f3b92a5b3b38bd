import copy
import itertools
import json
import shutil
import statistics
from html.parser import HTMLParser

import pytest

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.loading import load
from jaxslt.config.schema import SPLITS
from jaxslt.inference.ensemble import Ensemble
from jaxslt.storage import runs
from jaxslt.studies import report
from jaxslt.studies.plan import baseline_of, load_plan
from jaxslt.training import schedule
from tests import helpers
from tests.helpers import rows_of

LONGER = "train: {steps: 300, validate_every: 100}"
HOSTILE = r"<script>x</script> | 50% & \input{y} *z*"


def test_a_study_resumes_and_reports(cli, config, tmp_path, monkeypatch):
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    plan.write_text(
        f"seeds: [1, 2]\nsamples: [4]\nvariants:\n  ours: {{base: {config}, {LONGER}}}\n"
    )
    begun = ("--set", "train.steps=100", "--set", "train.validate_every=100")
    cli("train", config, "--out", out / "runs/ours/seed1", *begun)
    assert "from step 100" in cli("study", plan, "--out", out).err
    results = json.loads((out / "results.json").read_text())
    ours = results["variants"]["ours"]
    scores = [
        json.loads(cli("evaluate", out / f"runs/ours/seed{n}", "--split", "test", "--json").out)[
            "bleu4"
        ]
        for n in (1, 2)
    ]
    assert 0 < scores[0] != scores[1] > 0
    wanted = {"mean": statistics.fmean(scores), "std": statistics.stdev(scores), "values": scores}
    assert ours["scores"]["test"]["bleu4"] == ours["sampling"]["4"]["32-bit"]["test"] == wanted
    assert list(ours["sampling"]) == ["deterministic", "4"]
    assert ours["curves"][0]["step"] == [100, 200, 300]
    dev = ours["scores"]["dev"]["bleu4"]["values"]
    assert ours["ensemble"]["seeds"] == ([1, 2] if dev[0] >= dev[1] else [2, 1])

    cli("calibrate", out / "runs/ours/seed2", "--out", tmp_path / "model")
    alone = cli("evaluate", tmp_path / "model", "--split", "test", "--confidence", "--json").out
    assert json.loads(alone)["confidence"] == ours["confidence"][1]
    assert "| ours, calibrated | 0." in (out / "tables.md").read_text()

    monkeypatch.delattr(Ensemble, "sources")  # Nothing is measured twice.
    before = (out / "report.html").read_bytes()
    cli("study", plan, "--out", out)
    assert (out / "report.html").read_bytes() == before
    assert_sentences_stay_text(results)


def assert_sentences_stay_text(results):
    results = copy.deepcopy(results)
    results["variants"]["ours"]["examples"][0]["single"] = HOSTILE
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(report.page(results, report.pictures(results)))
    assert HOSTILE in texts and "script" not in tags and "img" in tags
    assert r"\<script\>x\</script\> \| 50% \& \\input{y} \*z\*" in report.markdown(results, {})
    assert r"\textbar{} 50\% \& \textbackslash{}input\{y\}" in report.latex(results)


@pytest.mark.parametrize("name", ["small", "best", "gloss2text", "phoenix14t", "poses"])
def test_shipped_studies(name):
    variants = load_plan(name, ["train.steps=7"]).variants
    assert [variants[v][1].model.weights for v in variants] == ["gaussian", "ordinary"]
    assert all((c.seed, c.train.steps) == (seed, 7) for seed, c in variants["baseline"].items())
    assert baseline_of(variants["stochastic"][1]).model == variants["baseline"][1].model


def test_the_ablation_crosses_weights_with_activations():
    models = [each[3].model for each in load_plan("ablation", []).variants.values()]
    assert len({(model.weights, model.activation) for model in models}) == 4
    assert {model.initial_means for model in models} == {"xavier"}


def test_sweeps_and_baselines(tmp_path):
    plan = tmp_path / "study.yaml"
    plan.write_text(
        "baselines: yes\nsweep:\n  model.competitors: [2, 8]\nvariants:\n"
        "  a: {base: small, train: {learning_rate: [1e-3, 0.01], betas: [0.8, 0.9]}}\n"
    )
    found = {name: each[2] for name, each in load_plan(str(plan), []).variants.items()}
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


def test_an_edited_variant_is_not_given_the_old_ones_scores(config, tmp_path):
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    variant = f"{{base: {config}, train: {{validate_every: 12}}}}"
    plan.write_text(f"seeds: [1]\nsamples: []\nconfidence: false\nvariants: {{a: {variant}}}\n")
    assert "tok:none" in jaxslt.study(plan, out)["variants"]["a"]["signature"]
    old, edit = runs.load_model(out / "runs/a/seed1").arrays, {"text.bleu_tokenizer": "char"}
    with pytest.raises(JaxsltError, match=r"now char\. Rename the variant"):
        jaxslt.study(plan, out, settings=edit)
    shutil.rmtree(out / "runs")
    assert "tok:char" in jaxslt.study(plan, out, settings=edit)["variants"]["a"]["signature"]
    new = runs.load_model(out / "runs/a/seed1").arrays
    assert all((new[name] == old[name]).all() for name in old)  # Only the config differs.


def test_folds_score_the_last_checkpoint_on_a_signer_who_chose_nothing(
    config, tmp_path, monkeypatch
):
    clips = helpers.read_clips(config, "train")
    rows = [f"{c['id']}\t{c['text']}\t{c['signer']}" for c in clips]
    rows += [f"again{n}\t{clips[n]['text']}\ts{1 - n % 2}" for n in range(8)]
    paths = [f"train{n}.npy" for n in (*range(len(clips)), *range(8))]
    lines = ["path\tid\tSatz\twho", *map("{}\t{}".format, paths, rows)]
    (tmp_path / "all.tsv").write_text("\n".join(lines))
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    plan.write_text(
        f"seeds: [1]\nfolds: signer\nnew_sentences: {{every: 5, first: 3}}\nvariants:\n"
        f"  a: {{base: {config}, train: {{steps: 60, validate_every: 20}}, data: {{train: all.tsv,"
        f" dev: null, root: {config.parent}, columns: {{text: Satz, signer: who}}}}}}\n"
    )
    # Each validation seems worse than the one before, so the best checkpoint is not the last.
    merits = itertools.count(0, -1)
    monkeypatch.setattr(schedule, "merit", lambda *_: next(merits))
    variant = jaxslt.study(plan, out)["variants"]["a"]
    held_out, rates = set(sorted({clip["text"] for clip in clips})[2::5]), []
    for number, fold in enumerate(variant["folds"], 1):
        train, dev, test = (rows_of(out / f"folds/a/fold{number}.{s}.tsv") for s in SPLITS)
        assert {row["signer"] for row in test} == {fold["signer"]} == {f"s{number - 1}"}
        assert len(test) == 19 and {row["id"] for row in dev} <= {row["id"] for row in train}
        others = [row.split("\t") for row in rows if not row.endswith(fold["signer"])]
        assert [row["id"] for row in train] == [x[0] for x in others if x[1] not in held_out]
        run = out / f"runs/a/fold{number}/seed1"
        last = jaxslt.evaluate(run / "checkpoints/60", split="test")
        assert fold["scores"]["all"]["wer"]["mean"] == last.wer
        assert jaxslt.evaluate(run, split="test").hypotheses != last.hypotheses
        known = {row["text"] for row in train}
        new = [(x, r["text"]) for x, r in zip(last.hypotheses, test, strict=True)]
        new = [pair for pair in new if pair[1] not in known]
        rates.append(jaxslt.score(*zip(*new, strict=True)).wer)
        assert 0 < fold["clips"]["known"] == 19 - len(new)
    assert variant["scores"]["new"]["wer"]["mean"] == statistics.fmean(rates)
    assert "| a, new sentences | " in (out / "tables.md").read_text()
    monkeypatch.delattr(Ensemble, "translate")  # Nothing is trained or translated twice.
    assert jaxslt.study(plan, out)["variants"]["a"] == variant


def test_a_variant_has_its_own_keys_and_cannot_leave_the_folder(tmp_path):
    plan = tmp_path / "study.yaml"
    plan.write_text("variants:\n  pairs: {base: small, model: {competitors: 2}}\n")
    assert load_plan(str(plan), []).variants["pairs"][1].model.competitors == 2
    plan.write_text("variants:\n  ../up: small\n")
    with pytest.raises(JaxsltError, match="cannot name a folder"):
        load_plan(str(plan), [])
