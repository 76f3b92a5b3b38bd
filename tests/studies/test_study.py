import copy
import itertools
import json
import re
import shutil
import statistics
from html.parser import HTMLParser
from pathlib import Path

import flax.linen as nn
import optax
import pytest

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.schema import SPLITS
from jaxslt.inference.ensemble import Ensemble
from jaxslt.storage import runs
from jaxslt.studies import report
from jaxslt.studies.results import from_json, to_json
from jaxslt.training import loop
from tests import helpers
from tests.helpers import rows_of

LONGER = "train: {steps: 300, validate_every: 100}"
HOSTILE = r"<script>x</script> | 50% & \input{y} *z*"


@pytest.mark.slow
def test_a_study_resumes_and_reports(cli, config, tmp_path, monkeypatch):
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    plan.write_text(
        f"seeds: [1, 2]\nsamples: [4]\nvariants:\n  ours: {{base: {config}, {LONGER}}}\n"
    )
    begun = ("--set", "train.steps=100", "--set", "train.validate_every=100")
    cli("train", config, "--out", out / "runs/ours/seed1", *begun)
    err = cli("study", plan, "--out", out).err
    announced = err[: err.index("from step 100")]
    for words in (
        "2 run(s)",
        "scores:",
        "ensembles:",
        "compression",
        "confidence:",
        "timing:",
        "--measure scores",
    ):
        assert words in announced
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

    shutil.rmtree(out / "measurements")
    monkeypatch.undo()
    monkeypatch.delattr("jaxslt.storage.compression.paper_rule.compress")
    err = cli("study", plan, "--out", out, "--measure", "scores").err
    assert "timing" not in err and "ensemble" not in err
    assert len(list((out / "measurements").iterdir())) == 4  # Two runs, on dev and on test.
    only_scores = json.loads((out / "results.json").read_text())["variants"]["ours"]
    left_out = {"ensemble": None, "sampling": {}, "confidence": [], "seconds": None}
    examples = [example | {"ensemble": None} for example in ours["examples"]]
    assert only_scores == ours | left_out | {"examples": examples}
    tables = (out / "tables.md").read_text()
    assert "## Time" not in tables and "ensemble" not in tables
    assert r"\label{tab:out:scores}" in (out / "tables.tex").read_text()


def assert_sentences_stay_text(results):
    results = copy.deepcopy(results)
    results["variants"]["ours"]["examples"][0]["single"] = HOSTILE
    results = from_json(results)
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(report.page(results, report.pictures(results)))
    assert HOSTILE in texts and "script" not in tags and "img" in tags
    assert r"\<script\>x\</script\> \| 50% \& \\input{y} \*z\*" in report.markdown(results, {})
    assert r"\textbar{} 50\% \& \textbackslash{}input\{y\}" in report.latex(results, "x")


def test_an_edited_variant_is_not_given_the_old_ones_scores(config, tmp_path):
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    variant = f"{{base: {config}, train: {{validate_every: 12}}}}"
    plan.write_text(f"seeds: [1]\nmeasure: scores\nvariants: {{a: {variant}}}\n")
    assert "tok:none" in jaxslt.study(plan, out)["variants"]["a"]["signature"]
    next((out / "measurements").iterdir()).write_text("{")  # A damaged one is made again.
    assert "tok:none" in jaxslt.study(plan, out)["variants"]["a"]["signature"]
    old, edit = runs.load_model(out / "runs/a/seed1").arrays, {"text.bleu_tokenizer": "char"}
    with pytest.raises(JaxsltError, match=r"now char\. Rename the variant"):
        jaxslt.study(plan, out, settings=edit)
    shutil.rmtree(out / "runs")
    assert "tok:char" in jaxslt.study(plan, out, settings=edit)["variants"]["a"]["signature"]
    new = runs.load_model(out / "runs/a/seed1").arrays
    assert all((new[name] == old[name]).all() for name in old)  # Only the config differs.


@pytest.mark.slow
def test_folds_score_the_last_checkpoint_on_a_signer_who_chose_nothing(
    config, tmp_path, monkeypatch
):
    clips = helpers.read_clips(config, "train")
    rows = [f"{c['id']}\t{c['text']}\t{c['signer']}" for c in clips]
    rows += [f"again{n}\t{clips[n]['text']}\ts{1 - n % 2}" for n in range(8)]
    paths = [f"train{n}.npy" for n in (*range(len(clips)), *range(8))]
    lines = ["path\tid\tSatz\twho", *map("{}\t{}".format, paths, rows)]
    (tmp_path / "all.tsv").write_text("\n".join(lines))
    dev_rows = (f"dev{n}.npy\tdev{n}\train\ts{n % 2}" for n in range(8))
    (tmp_path / "dev.tsv").write_text("\n".join([lines[0], *dev_rows]))
    plan, out = tmp_path / "study.yaml", tmp_path / "out"
    plan.write_text(
        f"seeds: [1]\nfolds: signer\nnew_sentences: {{every: 5, first: 3}}\nvariants:\n"
        f"  a: {{base: {config}, train: {{steps: 60, validate_every: 20}}, data: {{train: all.tsv,"
        f" dev: dev.tsv, root: {config.parent}, columns: {{text: Satz, signer: who}}}}}}\n"
    )
    # Each validation seems worse than the one before, so the best checkpoint is not the last.
    scores = itertools.count(0, -1)
    monkeypatch.setattr(loop, "signed", lambda *_: next(scores))
    variant = jaxslt.study(plan, out)["variants"]["a"]
    held_out, rates = set(sorted({clip["text"] for clip in clips})[2::5]), []
    for number, fold in enumerate(variant["folds"], 1):
        train, dev, test = (rows_of(out / f"folds/a/fold{number}.{s}.tsv") for s in SPLITS)
        assert {row["signer"] for row in test} == {fold["signer"]} == {f"s{number - 1}"}
        assert len(test) == 19 and {row["signer"] for row in dev} == {f"s{2 - number}"}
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
        recited = 100 * sum(output in known for output in last.hypotheses) / 19
        assert fold["scores"]["all"]["recited"]["mean"] == recited
        assert 0 < fold["clips"]["known"] == 19 - len(new)
    assert variant["scores"]["new"]["wer"]["mean"] == statistics.fmean(rates)
    assert "| a, new sentences | " in (out / "tables.md").read_text()
    monkeypatch.delattr(Ensemble, "translate")  # Nothing is trained or translated twice.
    assert jaxslt.study(plan, out)["variants"]["a"] == variant


class Strided(nn.Module):
    width: int
    training: bool

    @nn.compact
    def __call__(self, x, mask, noise):
        return nn.Conv(self.width, (3,), strides=2)(x), mask[:, ::2]


@pytest.mark.slow
def test_a_variant_is_trained_and_measured_with_its_extensions(config, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "runs/theirs/seed1")
    theirs = {"base": config, "train": {"steps": 300, "validate_every": 300}}
    plan = {"seeds": [1], "samples": [4], "variants": {"theirs": theirs, "mine": theirs}}
    mine = jaxslt.Extensions(encoder=Strided, optimizer=optax.adam(0.01))
    variants = jaxslt.study(plan, tmp_path, extensions={"mine": mine})["variants"]

    folders = [tmp_path / "runs" / name / "seed1" for name in variants]
    alone = jaxslt.evaluate(folders[1], split="test", extensions=mine)
    assert variants["mine"]["scores"]["test"]["chrf"]["values"] == [alone.chrf]
    assert [each["extensions"].get("encoder") for each in variants.values()] == [None, "Strided"]
    assert variants["mine"]["sampling"]["4"]["reduced"]["test"]["mean"] > 0
    assert variants["mine"]["seconds"]["batch"] > 0 and variants["mine"]["confidence"]
    assert variants["mine"]["significance"] is None  # One seed cannot show it.


@pytest.mark.slow
def test_folds_of_any_column_are_scored_with_extensions_glosses_and_shuffles(config, tmp_path):
    header, *rows = (config.parent / "train.tsv").read_text().splitlines()
    rows = [f"{row}\t{'ab'[number < 12]}" for number, row in enumerate(rows)]
    (tmp_path / "all.tsv").write_text("\n".join([f"{header}\tDay", *rows]))
    data = {"train": tmp_path / "all.tsv", "dev": None, "root": config.parent}
    settings = {"data": data, "train.steps": 30, "train.ctc_weight": 1}
    plan = {"seeds": [1, 2], "folds": "day", "variants": {"a": config, "b": config}}
    mine, out = jaxslt.Extensions(encoder=Strided), tmp_path / "out"
    found = jaxslt.study(plan, out, settings=settings, extensions={"a": mine, "b": mine})

    variant = found["variants"]["b"]
    assert [(x["signer"], x["clips"]["all"]) for x in variant["folds"]] == [("a", 18), ("b", 12)]
    alone = jaxslt.evaluate(
        out / "runs/b/fold2/seed1", split="test", diagnose=True, extensions=mine
    )
    scores = variant["folds"][1]["scores"]
    assert scores["all"]["chrf"]["values"][0] == alone.chrf
    assert scores["all"]["gloss_wer"]["values"][0] == alone.gloss_wer
    assert scores["shuffled"]["bleu4"]["values"][0] == pytest.approx(alone.diagnosis.shuffled_bleu4)
    assert variant["extensions"] == {"encoder": "Strided"}
    estimate = variant["significance"]["estimates"]["wer"]
    assert estimate["score"] == pytest.approx(variant["scores"]["all"]["wer"]["mean"])
    assert estimate["p"] == 1  # The two variants are the same.
    with pytest.raises(JaxsltError, match=r"column week for every clip.*day"):
        jaxslt.study(plan | {"folds": "week"}, tmp_path / "other", settings=settings)


@pytest.mark.parametrize("name", ["study-1.json", "study-1-folds.json", "study-2-folds.json"])
def test_stored_results_open_and_keep_every_field(name):
    def assert_within(stored, now):
        if not isinstance(stored, dict):
            assert stored == now
            return
        for key, value in stored.items():
            assert_within(value, now[key])

    stored = json.loads((Path(__file__).parents[1] / "samples/formats" / name).read_text())
    study = from_json(stored)
    assert_within(stored, json.loads(json.dumps(to_json(study))))
    assert "| a" in report.markdown(study, {})
    captions = [x for x in report.latex(study, "x").splitlines() if x.startswith(r"\caption")]
    for caption in captions:  # Only a table of means over the seeds says that it is one.
        is_of_means = not re.search("{(Significance|Time|Translations)", caption)
        assert ("over 2 seeds" in caption or "One seed" in caption) == is_of_means
