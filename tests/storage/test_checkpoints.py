"""Checkpoints that are read while a run trains, and the messages of those that fail."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt import JaxsltError
from jaxslt.storage import checkpoints, runs


def train_on(run):
    """Do what a better validation does: add a checkpoint, and remove all the others."""
    folder, latest = run / "checkpoints", runs.latest_progress(run)
    trees = {"model": checkpoints.restore(folder, latest.step, "model")}
    checkpoints.save(folder, replace(latest, step=99, best_step=99), trees)


@pytest.mark.parametrize(
    ("moment", "calls"), [("steps", 1), ("read_progress", 1), ("steps", 2), ("_record", 2)]
)
def test_a_run_is_read_while_it_trains(run, tmp_path, monkeypatch, capsys, moment, calls):
    copy, original, made = shutil.copytree(run, tmp_path / "run"), getattr(checkpoints, moment), []

    def interrupted(*arguments):
        result = original(*arguments)
        made.append(arguments)
        if len(made) == calls:
            train_on(copy)
        return result

    monkeypatch.setattr(checkpoints, moment, interrupted)
    assert jaxslt.info(copy).step == 99
    assert not capsys.readouterr().err


def test_a_named_step_that_training_removes_is_not_called_damaged(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    train_on(copy)
    with pytest.raises(JaxsltError, match="was removed while it was read"):
        runs.load_checkpoint(copy / "checkpoints" / "12")


def test_a_failed_checkpoint_keeps_a_cause_that_follows_long_paths(tmp_path, monkeypatch):
    def fail():
        path = "/folder" * 50
        raise ValueError(f'Error writing "{path}":\n Failed writing: "{path}": File too large')

    monkeypatch.setattr(checkpoints, "_checkpointer", fail)
    with pytest.raises(JaxsltError, match=r"Earlier checkpoints are intact.*File too large"):
        checkpoints.save(tmp_path, checkpoints.Progress(1, 0.1), {"model": {}})


def test_what_orbax_writes_is_read_without_it(tmp_path):
    tree = {"count": np.array(3, np.int32), "none": {}, "a.b": {"c": np.eye(2, dtype=np.float32)}}
    checkpoints.save(tmp_path, checkpoints.Progress(1, 0.1), {"model": tree})
    found = checkpoints.restore(tmp_path, 1, "model")
    np.testing.assert_equal(found, tree)
    assert found["count"].dtype == np.int32 and found["a.b"]["c"].flags.writeable


@pytest.mark.parametrize("name", ["../run", "a b%20|ü#?*"])
def test_a_checkpoint_is_read_at_the_path_that_it_was_written_to(tmp_path, monkeypatch, name):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    checkpoints.save(Path(name), checkpoints.Progress(1, 0.1), {"model": {"w": np.arange(3)}})
    assert checkpoints.restore(Path(name), 1, "model")["w"].tolist() == [0, 1, 2]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names.")
@pytest.mark.parametrize("name", ["lr[0.1]/run", "runs\\first", "l\udce4uft"])
def test_a_path_whose_checkpoints_could_not_be_read_is_refused_before_training(tmp_path, name):
    with pytest.raises(JaxsltError, match="Checkpoints cannot be kept in"):
        jaxslt.train("demo", tmp_path / name)
    assert not any(tmp_path.iterdir())
