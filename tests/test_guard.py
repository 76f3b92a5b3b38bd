"""No command replaces a file that it reads, or one that a run or model names."""

import os
import re
import shutil

import numpy as np
import pytest

import jaxslt
from jaxslt import files, guard
from jaxslt.config.loading import load
from jaxslt.data.protection import protect_named_files
from jaxslt.storage import runs
from tests.helpers import SRT, WIDTH, snapshot


@pytest.fixture
def project(config, run, tmp_path, monkeypatch):
    """The current folder, with a copy of the corpus, of its run, and of that run's model file."""
    shutil.copytree(config.parent, tmp_path, dirs_exist_ok=True)
    record = shutil.copytree(run, tmp_path / "run") / "run.json"
    record.write_text(record.read_text().replace(str(config.parent), str(tmp_path)))
    shutil.copytree(run, tmp_path / "other")
    np.savetxt(tmp_path / "clip.txt", np.load(tmp_path / "train0.npy"))
    manifest = tmp_path / "train.tsv"
    manifest.write_text(manifest.read_text().replace("train0.npy", "clip.txt"))
    (tmp_path / "link.txt").symlink_to("dev.tsv")
    (tmp_path / "subs").mkdir()
    for name in ("film", "x-film"):
        (tmp_path / f"subs/{name}.srt").write_text(SRT)
        np.save(tmp_path / f"subs/{name}.npy", np.ones((25, WIDTH)))
    (tmp_path / "take").mkdir()
    for name in ("take/0.json", "clips.json"):
        (tmp_path / name).write_text('{"id": "dev0", "text": "rain"}')
    monkeypatch.chdir(tmp_path)
    jaxslt.export("run", "model")
    jaxslt.export("run", "timed", model_fps=25)
    (tmp_path / "t5").mkdir()
    (tmp_path / "t5/config.json").write_text('{"model_type": "t5"}')
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate run --split dev --output dev.tsv", "that run names"),
        ("evaluate run --split dev --output link.txt", "that run names"),
        ("evaluate model --split dev --output subs/../test.tsv", "that model names"),
        ("evaluate run --split dev --output clip.txt", "is a clip of"),
        ("evaluate run --split dev --output run/vocabulary.txt", "a part of the run"),
        ("translate other --data train.tsv --output clip.txt", "is a clip of train.tsv"),
        ("translate run --data subs --fps 25 --output subs/film.srt", "also an input"),
        ("translate timed --data subs --output subs/x.srt", "x-film.srt would be lost"),
        ("translate run dev0.npy --output dev.tsv/below.txt", "Could not write"),
        ("evaluate run --split dev --report dev.tsv/below.html", "Could not write"),
        ("export run --out t5/model.safetensors", "t5 holds a pretrained model"),
        ("translate run --segment --data subs --fps 25 --output subs/film.srt", "also an input"),
        ("translate run --segment take --fps 25 --output take/0.json", "a part of a clip"),
        ("translate run take --output take/0.json", "a part of a clip"),
        ("translate run --data clips.json --output clips.json", "also an input"),
        ("translate run dev0.npy --output other/run.json", "a part of the run"),
        ("adapt run --data dev.tsv --out run/checkpoints/99", "a part of the run"),
        ("adapt model --data dev.tsv --out model", "in use and is not a run"),
        ("adapt run --data dev.tsv --out subs", "in use and is not a run"),
        ("adapt run --data dev.tsv --out other", "did not begin"),
        ("export run --out run/run.json", "a part of the run"),
        ("export run --out other/checkpoints/12/model/new", "a part of the run"),
        ("compress model --out model", "also an input"),
        ("inspect run --report run/metrics.jsonl", "a part of the run"),
        ("export run --out model.tflite", "stands for TensorFlow.*Name it model.safetensors"),
        ("compress run --out model.PT", "stands for PyTorch"),
        ("evaluate run --split dev --report report.pdf", "Name it report.html"),
        ("evaluate run --split dev --output train1.npy", "stands for arrays"),
        ("translate run dev0.npy --output film.xlsx", "a spreadsheet"),
    ],
)
def test_a_refused_command_has_changed_nothing(cli, project, command, message):
    before = snapshot(project)
    assert re.search(message, cli(*command.split(), code=1).err)
    assert snapshot(project) == before


def test_an_earlier_output_is_replaced_even_inside_a_run(cli, project):
    for name in ("run/best.safetensors", "run/checkpoints/best.bin"):
        (project / name).write_text("earlier")
        cli("export", "run", "--out", name)
        assert (project / name).read_bytes() == (project / "model").read_bytes()


def test_a_run_resumes_from_its_own_copy_of_the_config(config, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    jaxslt.train(copy / "config.yaml", copy, settings={"decode.beam": 2})
    assert load(str(copy / "config.yaml")).decode.beam == 2
    assert runs.read_record(copy).card.config.decode.beam == 2


@pytest.mark.parametrize("name", ["report.html", "results.json", "tables.tex"])
def test_a_study_does_not_replace_an_unrelated_file(cli, config, tmp_path, name):
    (tmp_path / name).write_text('{"version": 1}')
    before = snapshot(tmp_path)
    assert f"{name} would be lost" in cli("study", config, "--out", tmp_path, code=1).err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["clip.txt", "t5/model.safetensors"])
def test_replayed_clips_and_a_pretrained_model_are_protected(config, tmp_path, name):
    (tmp_path / "t5").mkdir()
    (tmp_path / name).write_text("mine")
    (manifest := tmp_path / "old.tsv").write_text("path\ttext\nclip.txt\train\n")
    keys = [f"data.replay.train={manifest}", f"model.pretrained={tmp_path / 't5'}"]
    named = load(str(config), keys)
    with guard.command(), pytest.raises(jaxslt.JaxsltError, match="would be lost"):
        guard.declare([tmp_path / name])
        protect_named_files(named, "named")


def test_an_undeclared_write_is_guarded_too(tmp_path):
    read, linked, new = (tmp_path / name for name in ("read", "linked", "new"))
    read.write_text("mine")
    os.link(read, linked)
    with guard.command():
        files.read_text(read)
        with pytest.raises(jaxslt.JaxsltError, match="linked is also an input"):
            files.write(linked, "lost")
        with pytest.raises(jaxslt.JaxsltError, match="read is also an input"):
            files.write_all({new: "", read: "lost"})
    assert snapshot(tmp_path) == {read: b"mine", linked: b"mine"}
    files.write(read, "The next command may replace it.")


def test_a_command_may_read_what_it_has_written(tmp_path):
    (path := tmp_path / "output").write_text("earlier")
    with guard.command():
        guard.declare([path])
        files.write(path, "new")
        assert files.read_text(path) == "new"


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "private.txt").write_text("old")
    path.chmod(0o600)
    files.write(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
