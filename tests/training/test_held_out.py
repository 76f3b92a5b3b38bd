"""Training clips are never scored as held-out ones, and a run needs no dev set."""

import shutil

import pytest

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.loading import load
from jaxslt.training import training_data
from tests.helpers import read_clips, write_corpus


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_corpus(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check(*settings, **clips):
    config = load("config.yaml", list(settings))
    data = training_data.open_training_data(config, clips)
    training_data.require_known_rates(data)
    training_data.require_held_out_dev(config, data, clips)


def with_splits(path, name, splits):
    header, *rows = path.read_text().splitlines()
    rows = [f"{row}\t{split}" for row, split in zip(rows, splits, strict=False)]
    (path.parent / name).write_text("\n".join([f"{header}\tsplit", *rows]))
    return name


def test_a_dev_set_with_training_clips_is_refused(folder):
    with (folder / "dev.tsv").open("a") as dev:
        dev.write("renamed\ttrain3.npy\train\tRAIN\ts0\n")
    with pytest.raises(JaxsltError, match=r"data\.dev has 1 clips of data\.train \(renamed\)"):
        jaxslt.train("config.yaml", "run")
    assert not (folder / "run").exists()


@pytest.mark.parametrize("source", ["frames", "gloss"])
def test_only_the_very_same_data_may_serve_as_both(folder, source):
    table = with_splits(folder / "train.tsv", "marked.tsv", ["train"] * 30)
    check(f"data.source={source}")
    check(f"data.source={source}", f"data.train={table}", f"data.dev=./{table}")
    clips = read_clips(folder / "config.yaml", "train")
    check(f"data.source={source}", train=clips, dev=clips)
    shutil.copy("train.tsv", "copy.tsv")
    with pytest.raises(JaxsltError, match="has 30 clips"):
        check(f"data.source={source}", "data.dev=copy.tsv")
    with pytest.raises(JaxsltError, match="has 5 clips"):
        check(f"data.source={source}", train=clips, dev=clips[:5])


def test_without_dev_the_last_step_is_the_model(folder, capsys):
    run = jaxslt.train("config.yaml", "run", settings={"data.dev": None})
    assert (run.step, run.best_step, jaxslt.info("run").step) == (12, None, 12)
    assert "validated" not in capsys.readouterr().err


def test_training_rows_are_scored_only_on_request(folder, run):
    mixed = with_splits(folder / "test.tsv", "mixed.tsv", ["train"] * 5 + ["test"] * 3)
    alike = with_splits(folder / "test.tsv", "alike.tsv", ["train"] * 8)
    for score in (
        lambda table, split: jaxslt.evaluate(run, data=table, split=split).clips,
        lambda table, split: jaxslt.score(["rain"] * 3, table, split=split),
    ):
        with pytest.raises(
            JaxsltError, match=r"several splits \(5 of train, 3 of test\).*`split=`"
        ):
            score(mixed, None)
        for split in ("test", None):
            with pytest.raises(JaxsltError, match="all its rows say train"):
                score(alike, split)
    assert jaxslt.evaluate(run, data=alike, split="train").clips == 8
    assert jaxslt.evaluate(run, data=mixed, split="test").clips == 3
    assert jaxslt.evaluate(run, data=mixed, columns={"split": "none"}).clips == 8
    assert len(jaxslt.translate(run, data=mixed).translations) == 8
