"""A model with a CTC head, from training to its glosses."""

import json

import numpy as np
import pytest

import jaxslt
from jaxslt.data import labels
from jaxslt.data.clips import Clip
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.inference.ensemble import Ensemble
from jaxslt.scoring import recitation
from jaxslt.storage import runs
from jaxslt.training.tracking import read_log
from tests.helpers import read_clips

SETTINGS = {
    "model": {"convolutions": 2, "convolution_frames": 3, "frame_pool": 2, "encoder_layers": 0},
    "train": {"ctc_weight": 5, "steps": 300, "validate_every": 100, "select_by": "gloss_wer"},
    "data.augment.tempo": 0.1,
    "decode": {"ctc_weight": 0.7, "weights": "mean"},
}


def slowed(config, split):
    """Six frames a word."""
    return [clip | {"frames": clip["frames"].repeat(3, 0)} for clip in read_clips(config, split)]


@pytest.fixture(scope="module")
def reader(config, tmp_path_factory):
    clips = {split: slowed(config, split) for split in ("train", "dev", "test")}
    return jaxslt.train(config, tmp_path_factory.mktemp("reader"), **clips, settings=SETTINGS).path


def test_it_reads_sentences_that_it_never_saw(reader):
    found = jaxslt.evaluate(reader, split="test")
    assert found.recitation.references == 0 and not found.recitation.recites
    assert found.wer < 35 and found.gloss_wer < 35
    assert found.wer < jaxslt.evaluate(reader, split="test", ctc_weight=0).wer


def test_the_fewest_errors_choose_the_checkpoint(reader):
    log = read_log(reader)
    best = min((line["dev_gloss_wer"], -line["step"]) for line in log if "dev_wer" in line)
    assert runs.latest_progress(reader).best_step == -best[1]
    terms = ("cross_entropy", "weight_kl", "winner_kl", "ctc")
    assert log[0]["loss"] == pytest.approx(sum(log[0][name] for name in terms))


def test_glosses_come_with_the_frames_that_show_them(cli, config, reader, tmp_path):
    clip = next(c for c in slowed(config, "train") if len(set(c["text"].split())) >= 4)
    np.save(path := tmp_path / "clip.npy", clip["frames"])
    (row,) = json.loads(cli("translate", reader, path, "--glosses", "--json").out)["translations"]
    signs = np.repeat(clip["gloss"].split(), 6)
    assert len(row["glosses"]) >= 4
    assert all(g["text"] in signs[max(0, g["start"] - 2) : g["end"] + 2] for g in row["glosses"])
    lines = cli("translate", reader, path, "--glosses").out.splitlines()
    assert lines[1].split() == [str(row["glosses"][0][key]) for key in ("start", "end", "text")]


def test_a_clips_batch_changes_nothing(config, reader):
    clips, translator = (
        [c["frames"] for c in slowed(config, "test")],
        jaxslt.Translator.load(reader),
    )
    clips[0] = clips[0][:-1]  # Half a pooling window.
    together = translator.translate_with_confidence(clips)[0]
    (alone,) = translator.translate_with_confidence(clips[:1])
    assert (alone.text, alone.confidence) == (
        together.text,
        pytest.approx(together.confidence, 1e-5),
    )


def test_a_model_without_a_head_says_so(cli, config, run):
    clip = config.parent / "dev0.npy"
    assert "no CTC head" in cli("translate", run, clip, "--glosses", code=1).err
    assert "no CTC head" in cli("translate", run, clip, "--ctc-weight", 0.5, code=1).err


def test_labels_are_the_glosses_or_else_the_tokens_and_short_clips_are_named(capsys):
    words = Vocabulary((*SPECIALS, "it", "rains"))

    def chosen(gloss):
        found = labels.choose([Clip("a", "it rains", gloss)], words, "auto")
        return found.source, found.joint, found.vocabulary.tokens[4:]

    assert chosen("") == ("text", True, ("it", "rains"))
    assert chosen("IT RAINS") == ("gloss", True, ("IT", "RAINS"))
    assert chosen("RAIN") == ("gloss", False, ("RAIN",))
    clips = [Clip("fits", "it it", frames=5), Clip("short", "it it", frames=4)]
    labels.report(labels.choose(clips, words, "auto"), clips, 2, joint_wanted=True)
    err = capsys.readouterr().err
    assert "1 clips are too short" in err and "short." in err and "fits" not in err


def test_a_model_that_answers_new_sentences_with_old_ones_is_said_to_recite(
    config, run, monkeypatch, capsys
):
    training = read_clips(config, "train")
    clips = read_clips(config, "test") + read_clips(config, "dev") + training[:2]
    monkeypatch.setattr(Ensemble, "translate", lambda *_: [training[0]["text"]] * 18)
    seen = sum(clip["text"] in {each["text"] for each in training} for clip in clips)
    assert jaxslt.evaluate(run, data=clips).recitation == recitation.Recitation(18, seen, 18, True)
    assert "this model recites" in capsys.readouterr().err
    assert not recitation.count([True] * 18, [True] * 18).recites
