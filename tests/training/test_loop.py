"""Reproducibility, and faults that must cost nothing."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import jaxslt
from jaxslt import files
from jaxslt.model.variables import flatten
from jaxslt.storage import checkpoints, runs
from jaxslt.training import checkpointing, loop, step
from jaxslt.training.tracking import read_log
from tests.helpers import assert_same_bits, finish, saved_state, snapshot, start, write_corpus

# Dies without any clean-up once step 8's files are written, before they are renamed.
KILLED_IN_MID_SAVE = """
import os, sys
from jaxslt import cli, files
sync = files.sync
files.sync = lambda path: os.kill(os.getpid(), 9) if "8.partial" in path.parts else sync(path)
cli.main(sys.argv[1:])
"""


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


@pytest.mark.accelerator
def test_same_seed_same_bits_and_another_seed_differs(cli, config, run, tmp_path):
    cli("train", config, "--out", tmp_path / "same")
    assert_same_bits(run, tmp_path / "same")
    cli("train", config, "--out", tmp_path / "other", "--set", "seed=2")
    name = "model/params/decoder/logits/kernel"
    assert (saved_state(run, 12)[name] != saved_state(tmp_path / "other", 12)[name]).all()


@pytest.mark.accelerator
def test_killed_in_mid_save_and_resumed_equals_unbroken(cli, config, run, tmp_path):
    command = [sys.executable, "-c", KILLED_IN_MID_SAVE, "train", config, "--out", tmp_path]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["4", "8.partial"]
    assert "from step 4" in cli("train", config, "--out", tmp_path).err
    assert_same_bits(run, tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_resumes_to_the_same_bits(
    cli, config, run, tmp_path, monkeypatch, number
):
    of = step.Controls.of

    def signalling(seed, index, rate):
        if index == 5:
            signal.raise_signal(number)
        return of(seed, index, rate)

    monkeypatch.setattr(step.Controls, "of", signalling)
    assert "Saved step 6" in cli("train", config, "--out", tmp_path, code=128 + number).err
    cli("train", config, "--out", tmp_path)
    assert_same_bits(run, tmp_path)


def test_a_large_state_is_written_seldom_and_its_best_step_is_kept(config, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointing, "SMALL", 0)
    monkeypatch.setattr(checkpointing, "INTERVAL", np.inf)
    merits, written, save = iter([1.0, 3.0, 2.0]), [], checkpoints.save
    monkeypatch.setattr(loop, "signed", lambda score, metric: next(merits))
    monkeypatch.setattr(checkpoints, "save", lambda *x: (written.append(x[1].step), save(*x)))
    assert jaxslt.train(config, tmp_path / "all").best_step == 8
    assert written == checkpoints.steps(tmp_path / "all" / "checkpoints") == [8, 12]
    merits = iter([1.0, 3.0])
    jaxslt.train(config, tmp_path / "short", settings={"train.steps": 8})
    np.testing.assert_equal(saved_state(tmp_path / "all", 8), saved_state(tmp_path / "short", 8))


def test_the_steps_may_fall_to_any_that_is_not_yet_past(cli, config, run, tmp_path, monkeypatch):
    of = step.Controls.of

    def signalling(seed, index, rate):
        if index == 5:
            signal.raise_signal(signal.SIGINT)
        return of(seed, index, rate)

    monkeypatch.setattr(step.Controls, "of", signalling)
    with pytest.raises(KeyboardInterrupt):
        jaxslt.train(config, tmp_path, settings={"train.steps": 1000})
    cli("train", config, "--out", tmp_path)
    assert_same_bits(run, tmp_path)


def test_a_refused_run_leaves_nothing(cli, config, copy, tmp_path):
    cli("train", config, "--out", tmp_path / "new", "--set", "data.dev=absent.tsv", code=1)
    cli("train", config, "--out", copy, "--set", "seed=9", code=1)
    assert not (tmp_path / "new").exists() and not (copy / ".lock").exists()


def test_a_model_that_cannot_fit_is_refused_with_its_size(cli, config, tmp_path):
    command = ("train", config, "--out", tmp_path, "--set")
    err = cli(*command, "model.width=1000000", code=1).err
    assert "needs at least" in err and " GB" in err
    err = cli(*command, "model.decoder_layers=2000000000", code=1).err
    assert "model.decoder_layers cannot be 2000000000" in err and "1024" in err


@pytest.mark.slow
def test_a_second_train_is_refused_while_the_first_goes_on(cli, config, run, tmp_path):
    first = start("train", config, "--out", tmp_path, "--set", "train.steps=1000000")
    try:
        while not checkpoints.steps(tmp_path / "checkpoints") and first.poll() is None:
            time.sleep(0.1)
        assert "Another process is training" in cli("train", config, "--out", tmp_path, code=1).err
    finally:
        first.terminate()
    assert "Traceback" not in finish(first, code=128 + signal.SIGTERM)
    assert runs.load_model(tmp_path).has_posterior


def test_raising_the_steps_goes_on_and_keeps_the_best_and_the_latest(cli, config, copy):
    cli("train", config, "--out", copy, "--set", "train.steps=20")
    lines = [json.loads(line) for line in (copy / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines if "loss" in line] == list(range(1, 21))
    terms = [lines[0][key] for key in ("cross_entropy", "weight_kl", "winner_kl")]
    assert min(terms) > 0 and sum(terms) == pytest.approx(lines[0]["loss"])
    best = max((line["dev_bleu4"], line["step"]) for line in lines if "dev_bleu4" in line)[1]
    assert checkpoints.steps(copy / "checkpoints") == sorted({best, 20})


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("train.learning_rate=0.5", "was 0.01 and is now 0.5"),
        ("train.steps=8", "train.steps was 12"),
    ],
)
def test_another_config_is_named_and_changes_nothing(cli, config, copy, override, named):
    before = snapshot(copy)
    assert named in cli("train", config, "--out", copy, "--set", override, code=1).err
    assert snapshot(copy) == before


def test_a_decaying_run_logs_its_rates_and_cannot_be_extended(cli, config, tmp_path):
    command = ("train", config, "--out", tmp_path, "--set", "train.decay=linear")
    cli(*command)
    rates = [line["learning_rate"] for line in read_log(tmp_path) if "loss" in line]
    np.testing.assert_allclose(rates, 1e-2 * np.arange(12, 0, -1) / 12)
    assert "train.steps was 12" in cli(*command, "--set", "train.steps=13", code=1).err


def test_the_search_may_change_since_validation_is_greedy(cli, config, copy):
    cli("train", config, "--out", copy, "--set", "decode.beam=3", "--set", "decode.alpha=1.5")
    decode = runs.load_model(copy).card.config.decode
    assert (decode.beam, decode.alpha) == (3, 1.5)


def test_data_may_move_but_not_change(cli, copy, tmp_path):
    moved = write_corpus(tmp_path)
    cli("train", moved, "--out", copy)
    np.save(tmp_path / "train3.npy", np.load(tmp_path / "train3.npy") + 1e-3)
    assert "data.train has other clips" in cli("train", moved, "--out", copy, code=1).err


def test_a_full_disk_costs_no_checkpoint(cli, config, copy, monkeypatch):
    before, sync = snapshot(copy / "checkpoints"), files.sync

    def full(path):
        if "checkpoints" in path.parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(path)

    monkeypatch.setattr(files, "sync", full)
    assert (
        "No space left"
        in cli("train", config, "--out", copy, "--set", "train.steps=16", code=1).err
    )
    assert snapshot(copy / "checkpoints") == before


def test_a_non_finite_loss_leaves_the_last_checkpoint(cli, config, copy, monkeypatch):
    before, of = snapshot(copy / "checkpoints"), step.Controls.of
    monkeypatch.setattr(step.Controls, "of", lambda seed, index, rate: of(seed, index, np.inf))
    err = cli("train", config, "--out", copy, "--set", "train.steps=16", code=1).err
    assert "not finite at step 14" in err and "step 12 is intact" in err
    assert snapshot(copy / "checkpoints") == before


def test_running_out_of_memory_says_what_to_lower(cli, config, tmp_path, monkeypatch):
    def exhausted(state):
        raise ValueError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")

    monkeypatch.setattr(step, "replicate", exhausted)
    assert "train.accumulate" in cli("train", config, "--out", tmp_path, code=1).err


@pytest.mark.parametrize("damage", ["truncate", "flip", "delete"])
def test_a_damaged_checkpoint_is_named(copy, damage):
    best = copy / "checkpoints" / str(runs.latest_progress(copy).best_step)
    for path in (best / "model").rglob("d/*"):
        content = path.read_bytes()
        path.unlink()
        if damage != "delete":
            half = len(content) // 2
            path.write_bytes(content[:half] + (b"\x01" * half if damage == "flip" else b""))
    err = finish(start("evaluate", copy, "--split", "dev"), code=1)
    assert f"{best} is damaged" in err and len(err.splitlines()) == 1


def test_a_folder_of_other_files_is_left_alone(cli, config, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "is not a run" in cli("train", config, "--out", tmp_path, code=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


@pytest.mark.slow
def test_a_moving_average_of_respelt_subwords_resumes_to_the_same_bits(config, tmp_path):
    keys = {"text.level": "subword", "text.subwords": 24, "text.subword_dropout": 0.3}
    keys |= {"train.moving_average": 0.5, "decode.deterministic": True}
    jaxslt.train(config, tmp_path / "whole", settings=keys)
    jaxslt.train(config, tmp_path / "parts", settings=keys | {"train.steps": 11})
    before = saved_state(tmp_path / "parts", 11)
    jaxslt.train(config, tmp_path / "parts", settings=keys)
    after = saved_state(tmp_path / "parts", 12)
    np.testing.assert_equal(after, saved_state(tmp_path / "whole", 12))
    latest = flatten(checkpoints.restore(tmp_path / "parts" / "checkpoints", 12, "latest"))
    for name, values in latest.items():
        wanted = (before[f"model/{name}"] + values) / 2
        np.testing.assert_allclose(after[f"model/{name}"], wanted, rtol=1e-5, atol=1e-7)
    name = "params/decoder/logits/kernel"
    assert not np.allclose(latest[name], after[f"model/{name}"], atol=1e-4)


def test_orbax_is_imported_before_a_worker_thread_needs_it():
    code = (
        "import sys; from jaxslt.training.checkpointing import Saver; "
        "assert 'orbax.checkpoint' not in sys.modules; "
        "Saver(None); assert 'orbax.checkpoint' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
