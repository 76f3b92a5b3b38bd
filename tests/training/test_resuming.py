"""Which config and which data a run resumes with."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.config.loading import load
from jaxslt.errors import CannotResume
from jaxslt.model.extensions import NONE
from jaxslt.storage import runs
from jaxslt.storage.migrations import RUN_VERSION
from jaxslt.training import resuming, setup
from jaxslt.training.training_data import open_training_data
from tests.helpers import saved_state, write_corpus

FIRST_RELEASE = {
    "train.learning_rate": 0.004,
    "model.initial_means": "paper",
    "model.initial_sigma": None,
}


def test_the_same_command_resumes_after_the_recipe_has_changed(cli, change_recipe, run, tmp_path):
    out = tmp_path / "run"
    cli("train", "tiny", "--out", out, "--set", "train.steps=4")
    assert runs.read_record(out).origin == runs.Origin("tiny", {"train.steps": "4"})
    cli("train", out / "config.yaml", "--out", out)
    change_recipe()
    assert "earlier values" in cli("train", "tiny", "--out", out).err
    np.testing.assert_equal(saved_state(out, 12), saved_state(run, 12))
    with pytest.raises(CannotResume, match=r"model\.dropout was 0\.2 and is now 0\.3"):
        jaxslt.train("tiny", out, settings={"model.dropout": 0.3})


def test_a_student_resumes_after_its_recipe_has_changed(change_recipe, run, tmp_path):
    out = tmp_path / "student"
    jaxslt.distill(run, out, config="tiny")
    change_recipe()
    assert jaxslt.distill(run, out, config="tiny").step == 12
    assert runs.read_record(out).card.config.model.dropout == 0.2


def record_with(run, folder, config, origin, version=RUN_VERSION):
    """Write the record of `run` into `folder`, as if it had begun with another config."""
    record = runs.read_record(run)
    card = replace(record.card, config=config)
    runs.write_record(folder, replace(record, card=card, origin=origin, version=version))


def test_only_the_recorded_recipe_gets_the_recorded_values(run, tmp_path):
    begun = load("best", {"train.warmup": 7, "seed": 5})
    record_with(run, tmp_path, begun, runs.Origin("best", {"seed": 5}))
    assert resuming.config_for_run("best", tmp_path, {"seed": 5})[0] == begun
    assert resuming.config_for_run("best", tmp_path)[0] == replace(begun, seed=1)
    assert resuming.config_for_run("small", tmp_path)[0] == load("small")


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("best", {}),
        ("best-baseline", {}),
        ("gloss2text", {"train.validate_every": 1000}),
        ("gloss2text-baseline", {"train.validate_every": 1000, "decode.alpha": 1.7}),
    ],
)
def test_a_record_without_a_recipe_resumes_with_its_releases_values(name, own, run, tmp_path):
    for begun in (load(name, FIRST_RELEASE, own), load(name)):
        record_with(run, tmp_path, begun, origin=None, version=3)
        assert resuming.config_for_run(name, tmp_path)[0] == begun


def test_a_run_keeps_the_defaults_and_the_data_that_its_release_gave_it(run, config, tmp_path):
    earlier = {"data.max_frames": 400, "train.epochs": 500, "train.steps": 12}
    record_with(run, tmp_path, begun := load(str(config), earlier), runs.Origin(None, {}), 4)
    resumed = resuming.config_for_run(str(config), tmp_path)[0]
    assert (resumed.data, resumed.train.steps) == (begun.data, 12)

    earlier = {"data.train": "frames/train.tsv", "data.stride": 2, "decode.max_length": 30}
    record_with(run, tmp_path, begun := load("small", earlier), runs.Origin("small", {}))
    assert resuming.config_for_run("small", tmp_path)[0] == begun
    longer = resuming.config_for_run("small", tmp_path, {"train.epochs": 900})[0].train
    assert longer.last_step(per_epoch=10) == 9000


def test_a_default_that_has_not_changed_since_a_run_began_is_not_replaced(run, config, tmp_path):
    record_with(run, tmp_path, load(str(config), {"data.max_frames": 400}), origin=None)
    assert resuming.config_for_run(str(config), tmp_path)[0] == load(str(config))


def test_a_run_keeps_the_files_that_its_recipe_named(run, tmp_path):
    for name in ("a.train", "b.train", "a.dev", "b.dev"):
        (tmp_path / name).touch()
    folder = {"data.folder": str(tmp_path)}
    begun = load("gloss2text", folder | {"data.train": "b.train", "data.dev": "b.dev"})
    for own in (folder, {"data.train": begun.data.train}):
        record_with(run, tmp_path, begun, runs.Origin("gloss2text", own))
        assert resuming.config_for_run("gloss2text", tmp_path, own)[0] == begun


def test_a_run_whose_recipe_has_a_new_name_keeps_the_earlier_defaults(run, tmp_path):
    data = {"data.train": "train.tsv", "data.dev": "dev.tsv"}
    begun = load("phoenix14t-gloss2text", data, {"data.max_frames": 400})
    record_with(run, tmp_path, begun, runs.Origin("gloss2text", data), version=4)
    resumed = resuming.config_for_run("phoenix14t-gloss2text", tmp_path, data)[0]
    assert resumed.data.max_frames == 400


def test_epochs_that_the_user_set_do_not_unset_the_recipes_steps_for_good(run, tmp_path):
    own = {"train.epochs": 10}
    record_with(run, tmp_path, load("small", own), runs.Origin("small", own))
    assert resuming.config_for_run("small", tmp_path)[0] == load("small")


def test_a_run_resumes_whose_clips_had_no_times_in_their_ids(tmp_path):
    config, out = load(str(write_corpus(tmp_path)), {"data.fps": 2}), tmp_path / "run"
    table = tmp_path / "train.tsv"
    table.write_text("id\tpath\tstart\tend\ttext\ntrain0\ttrain0.npy\t0.5\t3\train\n")
    out.mkdir()
    runs.write_record(out, setup.new_record(config, open_training_data(config)))
    table.write_text("path\tstart\tend\ttext\ntrain0.npy\t0.5\t3\train\n")
    assert open_training_data(config).train.clips[0].id == "train0_0.5-3"
    resuming.resumed_record(config, open_training_data(config), out, jaxslt.Extensions())
    table.write_text(table.read_text().replace("0.5", "1"))
    with pytest.raises(CannotResume, match="other clips"):
        resuming.resumed_record(config, open_training_data(config), out, jaxslt.Extensions())


def test_a_run_cannot_lose_its_dev_set(config, run, tmp_path):
    with pytest.raises(CannotResume, match=r"it began with data\.dev"):
        jaxslt.train(config, shutil.copytree(run, tmp_path / "run"), settings={"data.dev": None})


@pytest.mark.parametrize("split", ["train", "dev"])
def test_other_glosses_are_refused_where_a_head_learns_from_them(run, tmp_path, split):
    path, out = write_corpus(tmp_path), tmp_path / "run"
    config = load(str(path), {"train.ctc_weight": 1})
    record = setup.new_record(config, open_training_data(config))
    manifest = tmp_path / f"{split}.tsv"
    manifest.write_text(manifest.read_text().replace("RAIN", "SUN", 1))
    edited = open_training_data(config)

    runs.write_record(out, record)
    with pytest.raises(CannotResume, match=rf"unchanged: data\.{split} has other glosses\."):
        resuming.resumed_record(config, edited, out, NONE)

    runs.write_record(out, replace(record, gloss_fingerprints={}))  # As format 3 stored it.
    assert resuming.resumed_record(config, edited, out, NONE).gloss_fingerprints
    assert jaxslt.train(path, shutil.copytree(run, tmp_path / "without a head")).step == 12
