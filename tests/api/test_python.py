"""The Python interface, its extensions, and the examples."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import jaxslt
from jaxslt.model.extensions import Extensions
from jaxslt.training.tracking import read_log
from tests.helpers import assert_same_bits, read_clips

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_clips_in_memory_train_to_the_bits_of_files_and_resume(cli, config, run, tmp_path):
    clips = {split: read_clips(config, split) for split in ("train", "dev")}
    jaxslt.train(config, tmp_path, **clips, settings={"train.steps": 4})
    with pytest.raises(jaxslt.JaxsltError, match="has other clips"):
        jaxslt.train(config, tmp_path, train=clips["train"][1:], dev=clips["dev"])
    jaxslt.train(config, tmp_path, **clips, settings={"train.steps": 8})
    cli("train", tmp_path / "config.yaml", "--out", tmp_path, "--set", "train.steps=12")
    assert_same_bits(run, tmp_path)


def test_a_result_has_the_fields_of_the_json(cli, config, trained):
    printed = json.loads(cli("evaluate", trained, "--split", "test", "--beam", 2, "--json").out)
    found = jaxslt.evaluate(trained, data=read_clips(config, "test"), beam=2)
    assert found.to_json() == printed and found.bleu4 == printed["bleu4"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda config, run: jaxslt.train(config, 3), "out must be a path"),
        (lambda config, run: jaxslt.train(None, run), "config must be a path"),
        (lambda config, run: jaxslt.train(config, run, train=[{"id": "a"}]), "lacks frames, text"),
        (lambda config, run: jaxslt.train(config, run, train=7), "train must be a path or a list"),
        (lambda config, run: jaxslt.train(config, run, settings={"sed": 1}), "Did you mean seed"),
        (lambda config, run: jaxslt.train(config, run, settings="seed=1"), "settings must be"),
        (lambda config, run: jaxslt.train(config, run, extensions={}), "instance of Extensions"),
        (lambda config, run: jaxslt.evaluate(run, split="valid"), "one of dev, test, train"),
        (lambda config, run: jaxslt.evaluate(run, data=[]), "no clips"),
        (lambda config, run: jaxslt.evaluate(run, data=np.zeros((2, 4, 6))), "not a dict of id"),
        (lambda config, run: jaxslt.evaluate(run, split="dev", beams=2), "Did you mean beam"),
        (lambda config, run: jaxslt.Translator.load(run, model_fps=-25), "`model_fps=`"),
        (lambda config, run: jaxslt.Translator.load(run).recognize([], fps=0), "`fps=`"),
        (lambda config, run: jaxslt.Extensions(optimizer="adam"), "an Optax optimiser"),
    ],
)
def test_wrong_arguments(call, message, config, run):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        call(config, run)


def test_importing_and_translating_change_only_the_hosts_compilation_cache(config, run):
    program = f"""
import logging, os, signal, sys, jax
def host():
    absl = logging.getLogger("absl")
    hooks = sys.unraisablehook, sys.excepthook, signal.getsignal(signal.SIGINT)
    logs = absl.level, absl.disabled, list(logging.root.handlers)
    return hooks, logs, dict(os.environ), dict(jax.config.values)
jax.devices()
before = host()
import jaxslt
assert set(dir(jaxslt)) >= set(jaxslt.__all__) >= {{"train", "evaluate", "Translator"}}
jaxslt.Translator
assert host() == before
jaxslt.Translator.load({str(run)!r}, beam=1).translate([{str(config.parent / "dev0.npy")!r}])
*others, settings = host()
assert others == list(before[:-1])
changed = {{name for name, value in settings.items() if before[-1].get(name, value) != value}}
assert changed <= {{"jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"}}
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_notebook_is_shown_progress(config, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    jaxslt.train(config, tmp_path)
    err = capsys.readouterr().err
    assert "Compiling 0/1" in err and "Training 0/12" in err
    assert re.search(r"Step 12: loss [\d.]+ \([\d.]+% KL\); dev loss \d", err)


def test_another_optimiser_and_activation_resume_and_are_asked_for_again(config, tmp_path):
    ours = Extensions(activation=jax.nn.gelu, optimizer=optax.sgd(0.01, momentum=0.9))
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    jaxslt.train(config, whole, extensions=ours)
    jaxslt.train(config, parts, extensions=ours, settings={"train.steps": 8})
    with pytest.raises(jaxslt.JaxsltError, match="activation=gelu"):
        jaxslt.train(config, parts)
    jaxslt.train(config, parts, extensions=ours)
    assert_same_bits(whole, parts)
    assert read_log(whole)[0]["winner_kl"] == 0  # No unit competes.
    with pytest.raises(jaxslt.JaxsltError, match="Python function gelu"):
        jaxslt.Translator.load(whole)


def test_layers_under_scan_draw_their_own_noise():
    class Layer(nn.Module):
        @nn.compact
        def __call__(self, x, noise):
            dense = jaxslt.GaussianDense(64, use_bias=False)
            return x, dense(x, noise) - dense(x)

    stack = nn.scan(
        Layer,
        variable_axes={"params": 0},
        split_rngs={"params": True},
        in_axes=nn.broadcast,
        length=2,
    )()
    x, noise = np.eye(8, dtype=np.float32), jaxslt.Noise(weights=jax.random.key(1))
    _, drawn = stack.apply(stack.init(jax.random.key(0), x, noise), x, noise)
    assert abs(np.corrcoef(drawn.reshape(2, -1))[0, 1]) < 0.2


SLOW_EXAMPLES = ("graph_convolution", "synthetic_poses")  # These train the recipe `poses`.


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(EXAMPLES.glob("*.py")) if path.stem not in SLOW_EXAMPLES],
    ids=lambda path: path.stem,
)
@pytest.mark.slow
def test_an_example_learns(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(path), run_name="__main__")
    assert float(re.search(r"Word error rate: (\S+)", capsys.readouterr().out)[1]) < 30


def test_the_stick_figure_has_the_points_of_its_layout():
    clip = runpy.run_path(str(EXAMPLES / "synthetic_poses.py"))["clip"]("first")
    assert clip["frames"].shape[1:] == (137, 2) and clip["frames"][:, 95:].all()
    assert {*clip["gloss"].lower().split()} < {*clip["text"].split()}


def test_the_graph_convolution_example_mixes_points_along_bones_alone():
    layer = runpy.run_path(str(EXAMPLES / "graph_convolution.py"))["GraphConvolution"](4)
    points = np.random.default_rng(0).standard_normal((1, 42, 2), np.float32)
    variables = layer.init(jax.random.key(0), points, jaxslt.Noise())
    slopes = jax.grad(lambda x: layer.apply(variables, x, jaxslt.Noise())[0, 7].sum())(points)
    assert np.flatnonzero(np.abs(slopes[0]).sum(-1)).tolist() == [6, 7, 8]  # The index finger.
