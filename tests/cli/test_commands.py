"""Evaluating and translating, from the command line and from Python."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.api.translator import Translator
from jaxslt.config.schema import DataConfig
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.preparation import synthetic
from jaxslt.storage.runs import load_model
from jaxslt.trained.card import Model
from tests.helpers import load_corpus

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(trained):
    return trained


def test_evaluate_translate_score_and_python_agree(cli, config, run, tmp_path):
    manifest, lines = config.parent / "test.tsv", tmp_path / "lines"
    scores = json.loads(cli("evaluate", run, "--split", "test", "--json", "--output", lines).out)
    scored = json.loads(cli("score", lines, manifest, "--json").out)
    assert set(scored) - set(scores) <= {
        "matched",
        "first_hypothesis",
        "first_reference",
        "error_unit",
    }
    assert all(scored[field] == scores[field] for field in scored.keys() & scores.keys())
    assert cli("translate", run, "--data", manifest).out == lines.read_text()
    paths = [config.parent / f"test{number}.npy" for number in range(8)]
    sentences = [line.split("|")[1] for line in lines.read_text().splitlines()]
    assert scores["bleu4"] > 0 and len(set(sentences)) > 3
    assert cli("translate", run, *paths).out.splitlines() == sentences
    assert jaxslt.Translator.load(run).translate(list(map(np.load, paths))) == sentences
    systems = json.loads(cli("compare", run, lines, "--split", "test", "--json").out)["systems"]
    assert systems[1]["bleu4"]["p"] == 1 and systems[0]["bleu4"]["score"] == scores["bleu4"]


def test_a_manifest_to_translate_needs_only_paths(cli, config, run, tmp_path):
    (tmp_path / "list.txt").write_text("path\n" + "".join(f"dev{n}.npy\n" for n in range(8)))
    arguments = (run, "--data", tmp_path / "list.txt", "--root", config.parent)
    rows = json.loads(cli("translate", *arguments, "--json").out)["translations"]
    assert [row["id"] for row in rows] == [f"dev{n}" for n in range(8)]
    assert "No clip has a sentence" in cli("evaluate", *arguments, code=1).err


def test_blocked_repeats_reach_the_search(cli, config, run):
    def repeating(*options):
        lines = cli("translate", run, "--data", config.parent / "train.tsv", *options).out
        sentences = [line.split("|")[1].split() for line in lines.splitlines()]
        return sum(len(set(words)) < len(words) for words in sentences)

    assert repeating() > 0 == repeating("--block-repeats", 1)


def test_an_ensemble_hears_each_of_its_members(cli, config, run, tmp_path):
    other = jaxslt.train(config, tmp_path, settings={"seed": 2}).path
    arguments = ("--data", config.parent / "dev.tsv", "--deterministic")
    alone = cli("translate", run, *arguments).out
    assert cli("translate", run, "--model", run, *arguments).out == alone
    together = cli("translate", run, "--model", other, *arguments).out
    assert together != alone
    assert cli("translate", other, "--model", run, *arguments).out == together


def test_members_that_do_not_fit_are_refused_with_the_cause(run):
    model = load_model(run)
    changes = {
        "vocabularies differ": {"vocabulary": Vocabulary(model.card.vocabulary.tokens[:-1])},
        "the other feature arrays of width 7": {"inputs": replace(model.card.inputs, width=7)},
        r"prepared differently \(stride\)": {"inputs": replace(model.card.inputs, stride=2)},
    }
    for cause, change in changes.items():
        with pytest.raises(jaxslt.JaxsltError, match=cause):
            Translator([model, Model("other", replace(model.card, **change), model.variables)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --split"),
        (("--split", "dev", "--beam", "0"), "beam cannot be 0"),
        (("--split", "dev", "--deterministic", "--samples", "4"), "draws nothing"),
        (("--data", "absent.tsv"), "absent.tsv does not exist"),
    ],
)
def test_bad_options(cli, run, arguments, message):
    assert message in cli("evaluate", run, *arguments, code=1).err


@pytest.mark.parametrize(
    ("clips", "message"),
    [
        ([np.zeros((3, 5))], "Clip 1 has feature arrays of width 5, but the model takes .* 6"),
        ([np.zeros((3, 6)), np.full((3, 6), np.nan)], "Clip 2 has a NaN"),
        (np.zeros((3, 6)), "takes a list of clips"),
    ],
)
def test_bad_clips(run, clips, message):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.Translator.load(run).translate(clips)


@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_scripts_show_help_without_importing_jax(script):
    command = [sys.executable, "-X", "importtime", ROOT / script, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"jaxslt {script[:-3]}" in result.stdout and " numpy" not in result.stderr


def test_the_synthetic_corpus_is_signed_in_another_order_at_varying_speed(tmp_path):
    """`.ci/run` trains the demo itself, from the wheel."""
    clips = load_corpus(synthetic.write_corpus(tmp_path)["test"], DataConfig()).clips
    for clip in clips:
        time, place, weather, *_ = clip.gloss.lower().split()
        words = clip.text.split()
        assert words.index(weather) < words.index(place) < words.index(time)
    speeds = [clip.frames / len(clip.gloss.split()) for clip in clips]
    assert max(speeds) > 1.5 * min(speeds)
