"""Runs that began before a shipped recipe changed."""

import shutil
from types import SimpleNamespace as Namespace

import pytest

import jaxslt
from jaxslt.api.earlier import as_begun
from jaxslt.config import loading
from jaxslt.config.loading import load
from jaxslt.storage import runs
from jaxslt.studies.plan import load_plan
from tests.helpers import saved_state


@pytest.fixture
def improved(config, tmp_path, monkeypatch):
    """The tiny config is shipped as `tiny`, and has had its dropout changed."""
    shipped = tmp_path / "configs"
    (shipped / "earlier" / "1").mkdir(parents=True)
    shutil.copy(config, shipped / "earlier" / "1" / "tiny.yaml")
    (shipped / "tiny.yaml").write_text(config.read_text().replace("heads", "dropout: 0.3, heads"))
    monkeypatch.setattr(loading, "shipped_folder", lambda: shipped)
    monkeypatch.chdir(config.parent)


def test_the_same_command_resumes_with_the_earlier_values(improved, cli, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    for steps in (13, 14):
        said = cli("train", "tiny", "--out", copy, "--set", f"train.steps={steps}").err
        assert "earlier values" in said and saved_state(copy, steps)
    assert runs.read_record(copy).card.config.model.dropout == 0.2
    with pytest.raises(jaxslt.JaxsltError, match=r"model\.dropout was 0\.2 and is now 0\.3"):
        jaxslt.train("tiny", copy, settings={"model.dropout": 0.3})


def test_a_study_that_had_begun_keeps_them_for_all_its_runs(improved, run, tmp_path):
    def dropouts():
        plan = as_begun(lambda read: load_plan("tiny", {}, read), lambda each: each.runs(tmp_path))
        return {c.model.dropout for each in plan.variants.values() for c in each.values()}

    assert dropouts() == {0.3}
    shutil.copytree(run, tmp_path / "runs" / "tiny" / "seed1")
    assert dropouts() == {0.2}


@pytest.mark.parametrize("kind", ["", "-baseline"])
@pytest.mark.parametrize(("recipe", "interval"), [("best", 1250), ("gloss2text", 1000)])
def test_the_released_recipes_are_kept(recipe, interval, kind, monkeypatch, tmp_path):
    name, released = recipe + kind, {"train.learning_rate": 0.004, "train.validate_every": interval}
    released |= {"model.initial_means": "paper", "model.initial_sigma": None}
    begun = load(name, released)
    (tmp_path / runs.RECORD).touch()
    monkeypatch.setattr(runs, "read_record", lambda run: Namespace(card=Namespace(config=begun)))
    found = as_begun(lambda read: load(name, read=read), lambda each: [(tmp_path, each)])
    assert (found.model, found.train) == (begun.model, begun.train) and found != load(name)
