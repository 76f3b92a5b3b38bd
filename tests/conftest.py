import importlib.metadata
import os
import tempfile
from pathlib import Path

# Before JAX is imported: tests never touch the user's folders. Their processes share others.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxslt-tests-")
    os.environ["JAXSLT_CACHE"] = os.environ.get("JAXSLT_TEST_CACHE", _cache.name)
    os.environ["XDG_DATA_HOME"] = str(Path(_cache.name, "data"))
    # Tiny models spend their time in the compiler, which is three times as fast this way.
    if not os.environ.get("JAXSLT_TEST_OPTIMIZED"):
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        if importlib.metadata.version("jaxlib").startswith("0.10."):
            _flags = os.environ.get("XLA_FLAGS", "")
            os.environ["XLA_FLAGS"] = f"{_flags} --xla_cpu_use_fusion_emitters=false"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import pytest

from tests import shape_checks

# benchmarks/accelerator.py runs a few tests on machines that have no test package but pytest.
if not os.environ.get("JAXSLT_TEST_BARE"):
    import hypothesis

    hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    hypothesis.settings.load_profile("seeded")
    shape_checks.install()

from jaxslt.backend import runtime
from jaxslt.cli import main
from jaxslt.config.loading import load
from jaxslt.training.loop import train
from tests import helpers

runtime.configure()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("outside")
        if item.get_closest_marker("download") and not os.environ.get("JAXSLT_TEST_DOWNLOADS"):
            item.add_marker(pytest.mark.skip("JAXSLT_TEST_DOWNLOADS is not set"))


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("JAXSLT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("JAXSLT_TEST_DATA does not name the folder of outside data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """The config file of a tiny corpus, which lies beside it."""
    return helpers.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def run(config, tmp_path_factory):
    """A finished run of that config. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("run")
    train(load(str(config)), folder)
    return folder


@pytest.fixture(scope="session")
def trained(config, tmp_path_factory):
    """Trained for long enough to say something: empty sentences would agree with anything."""
    folder = tmp_path_factory.mktemp("trained")
    train(load(str(config), ["train.steps=300", "train.validate_every=300"]), folder)
    return folder


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks its exit status."""

    def call(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        result = helpers.Result(stopped.value.code, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return call


@pytest.fixture
def change_recipe(config, tmp_path, monkeypatch):
    """Ships the tiny config as `tiny`. Calling the result raises its dropout from 0.2 to 0.3."""
    recipe = tmp_path / "configs" / "tiny.yaml"
    recipe.parent.mkdir()
    recipe.write_text(config.read_text())
    monkeypatch.setattr("jaxslt.config.loading.shipped_folder", lambda: recipe.parent)
    monkeypatch.chdir(config.parent)
    return lambda: recipe.write_text(config.read_text().replace("heads", "dropout: 0.3, heads"))
