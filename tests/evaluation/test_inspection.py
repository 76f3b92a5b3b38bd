import dataclasses
import importlib.metadata
import json
import math
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

import jaxslt
from jaxslt.data.clips import Clip
from jaxslt.evaluation import inspection
from jaxslt.reports import evaluation_report, pages
from jaxslt.scoring.scores import Scorer
from jaxslt.storage import model_file, runs
from jaxslt.training.tracking import read_log
from tests import helpers

SAMPLES = Path(__file__).parents[1] / "samples/formats"


def test_version(cli):
    assert cli("--version").out == f"jaxslt {importlib.metadata.version('jaxslt')}\n"


def test_info_has_the_size_and_the_scores_of_the_step(cli, run, tmp_path):
    found = json.loads(cli("info", run, "--json").out)
    validations = {line.pop("step"): line for line in read_log(run) if "dev_bleu4" in line}
    best = max(validations, key=lambda step: (validations[step]["dev_bleu4"], step))
    assert (found["step"], found["best_step"], found["last_step"]) == (best, best, 12)
    assert {f"dev_{name}": x for name, x in found["scores"].items()} == validations[best]
    assert jaxslt.info(run / "checkpoints/12").scores["wer"] == validations[12]["dev_wer"]
    assert (found["inputs"], found["vocabulary"]) == ("feature arrays of width 6", 9)
    assert f"BLEU-4 {validations[best]['dev_bleu4']:.2f}" in cli("info", run).out

    packed = jaxslt.compress(run, tmp_path / "small")
    small = jaxslt.info(tmp_path / "small")
    assert small.parameters == found["parameters"] == packed.float32_bytes // 4
    assert (small.bytes, small.weights, small.step) == (packed.bytes, "compressed", None)
    assert small.config["model"] == found["config"]["model"]
    assert "Step" not in cli("info", tmp_path / "small").out


def test_info_gives_an_error_rate_its_sign_without_the_log(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "metrics.jsonl").unlink()
    record, latest = copy / "run.json", copy / "checkpoints/12/checkpoint.json"
    record.write_text(record.read_text().replace('"select_by": "bleu4"', '"select_by": "wer"'))
    saved = json.loads(latest.read_text())
    saved["progress"]["best_score"] = -12.5
    latest.write_text(json.dumps(saved))
    assert jaxslt.info(copy).scores == {"wer": 12.5}


@pytest.mark.parametrize("name", ["run-1", "model-1.safetensors", "compressed-1.safetensors"])
def test_the_oldest_formats_can_be_looked_into(cli, name, tmp_path):
    assert ("BLEU-4" in cli("info", SAMPLES / name).out) == (name == "run-1")
    shown = cli("inspect", SAMPLES / name, "--report", tmp_path / "page.html").out
    for text in (shown, (tmp_path / "page.html").read_text()):
        assert "decoder/logits" in text and ("median σ" in text) == ("compressed" not in name)


def edited(model, changes):
    arrays = model.arrays | {f"params/{k}": np.asarray(x, np.float32) for k, x in changes.items()}
    return dataclasses.replace(model, variables=unflatten_dict(arrays, sep="/"))


def test_a_layers_figures_follow_from_its_posterior(run):
    mean = np.repeat([0.005, -0.04, 0.04, 0.2], 36).reshape(16, 9)
    rho = np.full((16, 9), math.log(math.expm1(10 * 0.01)) / 10)
    changes = {"decoder/logits/kernel": mean, "decoder/logits/kernel_rho": rho}
    layer = inspection.layers(edited(runs.load_model(run), changes))[-1]
    assert (layer.name, layer.weights, layer.uncertain) == ("decoder/logits", 144, 0.25)
    assert layer.sigma == pytest.approx([0.01] * 5, rel=1e-4)
    assert layer.signal[::2] == pytest.approx([0.5, 4, 20], rel=1e-4)
    assert layer.bits == 5  # 2^-6 < 2σ < 2^-5.


def test_entropy_and_dead_units_follow_from_the_competition(cli, config, run, tmp_path):
    """The frames' layer against NumPy, and a layer whose bias alone decides."""
    model, layer = runs.load_model(run), "decoder/layers_0/feed_forward"
    q = np.array([0.5, 0.25, 0.125, 0.125])
    changes = {f"{layer}/expand/kernel": np.zeros((16, 32))}
    changes |= {f"{layer}/expand/bias": np.log(q).repeat(8)}
    model_file.save(edited(model, changes), tmp_path / "model")
    manifest, page = config.parent / "train.tsv", tmp_path / "page.html"
    shown = cli("inspect", tmp_path / "model", "--data", manifest, "--report", page, "--json").out
    frames, encoder, decoder = json.loads(shown)["winners"]
    clips = helpers.read_clips(config, "train")
    assert (decoder["name"], decoder["units"], decoder["dead"]) == (layer, 32, 24)
    assert decoder["entropy"] == pytest.approx(1.75, abs=1e-5) and ">1.75<" in page.read_text()
    assert decoder["positions"] == sum(len(clip["text"].split()) + 1 for clip in clips)

    kernel, bias = (
        model.arrays[f"params/encoder/embedding/frames/{x}"] for x in ("kernel", "bias")
    )
    a = (np.vstack([clip["frames"] for clip in clips]) @ kernel + bias).reshape(-1, 4, 4)
    q = np.exp(a) / np.exp(a).sum(-1, keepdims=True)
    assert frames["positions"] == encoder["positions"] == len(a)
    assert frames["entropy"] == pytest.approx(-(q * np.log2(q)).sum(-1).mean(), abs=1e-4)
    assert frames["dead"] == 16 - sum(len(set(block)) for block in a.argmax(-1).T)


def cells_of(page):
    """Each row's cells, with marks as brackets, and every tag of the page."""
    rows, tags, parser = [], [], HTMLParser()

    def start(tag, _):
        tags.append(tag)
        rows.extend([[]] * (tag == "tr"))
        rows[-1].append("") if tag == "td" else add("[" * (tag == "mark"))

    def add(text):
        if rows and rows[-1] and tags[-1] in ("td", "mark"):
            rows[-1][-1] += text.strip("\n")

    parser.handle_starttag, parser.handle_data = start, add
    parser.handle_endtag = lambda tag: add("]" * (tag == "mark"))
    parser.feed(page)
    return [row for row in rows if row], tags


@pytest.mark.parametrize(
    ("tokenizer", "reference", "hypothesis", "wanted"),
    [
        ("none", "a b c d", "a c d e", ["a [b] c d", "a c d [e]", "50"]),
        ("none", "a b", "", ["[a] [b]", "", "100"]),
        (
            "13a",
            "Rain, then Sun.",
            "rain then fog.",
            ["Rain[,] then [Sun].", "rain then [fog].", "40"],
        ),
        ("13a", "x &amp; y", "x & z", ["x &amp; [y]", "x & [z]", "33"]),
        ("char", "明天下雨", "明天下雪", ["明天下[雨]", "明天下[雪]", "25"]),
        ("none", "a", "a </script><img>", ["a", "a [</script><img>]", "100"]),
    ],
)
def test_differences_are_marked_and_stay_text(tokenizer, reference, hypothesis, wanted):
    scorer = Scorer([reference], tokenizer, lowercase=True)
    listing = evaluation_report.sentence_table([Clip("<b>")], [hypothesis], scorer, ["recited"])
    rows, tags = cells_of(pages.page("", [], [listing]))
    assert rows == [["<b>", *wanted, "recited"]]
    assert tags.count("script") == 1 and not {"b", "img"} & set(tags)


def test_the_worst_sentences_come_first_and_keep_their_clips():
    clips, scorer = [Clip(name) for name in "wxyz"], Scorer(["a b"] * 4)
    listing = evaluation_report.sentence_table(clips, ["a b", "a", "c d", "b"], scorer, None)
    assert list(listing.rows) == [2, 1, 3, 0]
    rows = cells_of(pages.page("", [], [listing]))[0]
    assert [f"{row[0]} {row[-1]}" for row in rows] == ["y 100", "x 50", "z 50", "w 0"]


def test_evaluate_shows_recitation_and_every_sentence(cli, config, trained, tmp_path):
    page, lines = tmp_path / "page.html", tmp_path / "lines.txt"
    options = ("--split", "test", "--report", page, "--attention", 0, "--output", lines)
    shown = cli("evaluate", trained, *options).out
    known = {clip["text"] for clip in helpers.read_clips(config, "train")}
    outputs = dict(line.split("|") for line in lines.read_text().splitlines())
    counted = f"{sum(text in known for text in outputs.values())} of the 8 outputs"
    assert counted in shown and counted in page.read_text()
    (listing,) = re.findall("<tbody>.*</tbody>", page.read_text(), re.DOTALL)
    rows = cells_of(listing)[0]
    assert {row[0]: row[3].replace("[", "").replace("]", "") for row in rows} == outputs
    assert "Gloss WER" not in shown


def test_an_error_rate_over_characters_is_called_cer(cli, run, tmp_path):
    assert " WER " in cli("info", run).out
    record = shutil.copytree(run, tmp_path / "run") / "run.json"
    text = record.read_text()
    for word, sign in {"rain": "雨", "sun": "日", "wind": "风", "snow": "雪", "fog": "雾"}.items():
        text = text.replace(f'"{word}"', f'"{sign}"')
    record.write_text(text, "utf-8")
    assert " CER " in cli("info", record.parent).out
