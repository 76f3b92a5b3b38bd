import copy
import json
import statistics
from html.parser import HTMLParser

import pytest

from jaxslt import JaxsltError
from jaxslt.evaluation import confidence, splits
from jaxslt.studies import report
from jaxslt.studies.plan import load_plan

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

    monkeypatch.delattr(confidence, "assess")
    monkeypatch.delattr(splits, "scorer_for")  # Nothing is measured twice.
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


@pytest.mark.parametrize("name", ["small", "best", "gloss2text", "phoenix14t"])
def test_shipped_studies(name):
    variants = load_plan(name, ["train.steps=7"]).variants
    assert [variants[v][2].model.weights for v in variants] == ["gaussian", "ordinary"]
    assert (variants["baseline"][3].seed, variants["baseline"][3].train.steps) == (3, 7)


def test_a_variant_has_its_own_keys_and_cannot_leave_the_folder(tmp_path):
    plan = tmp_path / "study.yaml"
    plan.write_text("variants:\n  pairs: {base: small, model: {competitors: 2}}\n")
    assert load_plan(str(plan), []).variants["pairs"][1].model.competitors == 2
    plan.write_text("variants:\n  ../up: small\n")
    with pytest.raises(JaxsltError, match="cannot name a folder"):
        load_plan(str(plan), [])
