"""The caches of traced and of compiled programs."""

import json
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt.backend import runtime, trace_cache
from jaxslt.model.transformer.network import Transformer
from tests.helpers import TINY

traced = []


def scale(arrays, network, names):
    traced.append(network)
    return {name: arrays[name] * network.config.dropout for name in sorted(names)}, None


def test_a_program_is_traced_again_only_if_something_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path))
    monkeypatch.setattr(trace_cache, "in_use", True)

    def traces(size=2, dropout=0.5):
        network = Transformer(replace(TINY, dropout=dropout), 9)
        arrays, before = {"a": np.ones(size, np.float32), "b": np.zeros(1)}, len(traced)
        found = runtime.jit(scale, "network", "names")(arrays, network, names=frozenset("a"))
        np.testing.assert_equal(jax.device_get(found), ({"a": np.full(size, dropout)}, None))
        return len(traced) - before

    assert [traces(), traces(), traces(size=3), traces(dropout=0.25)] == [1, 0, 1, 1]
    for entry in tmp_path.glob("traced/*"):
        entry.write_bytes(entry.read_bytes()[:50])
    assert [traces(), traces()] == [1, 0]
    monkeypatch.setattr(trace_cache, "_circumstances", trace_cache._circumstances.__wrapped__)
    monkeypatch.setattr(trace_cache.files, "stamp", lambda path: "edited")
    monkeypatch.setattr(trace_cache, "_SOURCES", trace_cache._stamp_sources())
    assert traces() == 1


@pytest.mark.parametrize(
    ("settings", "ours"),
    [
        ({}, True),
        ({"jax_compilation_cache_dir": "theirs"}, False),
        ({"jax_enable_compilation_cache": False}, False),
    ],
)
def test_a_python_program_gets_our_cache_unless_it_has_settings(monkeypatch, settings, ours):
    unset = {"jax_compilation_cache_dir": None, runtime._LEAST_SECONDS: 7.0}
    values = jax.config.values | unset | settings
    before = dict(values)
    config = type("Config", (), {"values": values, "update": values.__setitem__})
    monkeypatch.setattr(runtime, "jax", type("Jax", (), {"config": config, "jit": jax.jit}))
    runtime.jit(jax.numpy.negative)(1.0)
    changed = {name for name in values if values[name] != before[name]}
    assert changed == ({"jax_compilation_cache_dir"} if ours else set())


# `study`, `distill` and `demo` run the programs of `train` and `evaluate`.
COMMANDS = [
    "train {config} --out {new}/run --set train.ctc_weight=1 --set train.segmenter_steps=2",
    "translate {new}/run {corpus}/test0.npy --segment --fps 10 --model-fps 10",
    "adapt {run} --data {corpus}/dev.tsv --out {new}/adapted --set train.steps=2",
    "translate {run} {corpus}/test0.npy --json",
    "evaluate {run} --split dev",
    "compare {run} {run}/checkpoints/300 --split dev",
    "calibrate {run} --out {new}/calibrated.safetensors",
    "inspect {run} --split dev",
    "compress {run} --out {new}/small.safetensors",
]
RUN_EACH = """
import json, sys, jax
from jaxslt import __main__
__main__.restart_tuned = lambda: None
commands, sys.argv[1:] = json.loads(sys.argv[1]), []
jax.monitoring.register_event_listener(lambda name, **unused: print(name, command[0]))
for command in commands:
    try:
        __main__.run(*command)
    except SystemExit as end:
        assert not end.code
"""


@pytest.mark.slow
def test_a_second_process_compiles_nothing_for_any_command(config, trained, tmp_path):
    """Each process orders its sets of strings in another way."""
    for seed in "12":
        places = {"config": config, "corpus": config.parent, "run": trained, "new": tmp_path / seed}
        commands = [[word.format(**places) for word in line.split()] for line in COMMANDS]
        # Each process has its own trace cache, which therefore cannot hide a program that differs.
        variables = {"JAXSLT_CACHE": str(tmp_path / f"cache{seed}"), "PYTHONHASHSEED": seed}
        variables["JAX_COMPILATION_CACHE_DIR"] = jax.config.jax_compilation_cache_dir
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        command = [sys.executable, "-c", RUN_EACH, json.dumps(commands)]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
    assert "/cache_hits train" in done.stdout
    assert not re.findall(r"/cache_misses (\w+)", done.stdout)
    first, second = ({x.name for x in tmp_path.glob(f"cache{n}/traced/*")} for n in "12")
    assert first and first == second


@pytest.mark.slow
def test_a_second_python_program_compiles_nothing(config, trained, tmp_path):
    program = "import sys, jaxslt; jaxslt.translate(sys.argv[1], [sys.argv[2]], confidence=False)"
    command = [sys.executable, "-c", program, trained, config.parent / "test0.npy"]
    found = []
    for seed in "12":
        variables = {"JAXSLT_CACHE": str(tmp_path), "PYTHONHASHSEED": seed}
        subprocess.run(command, env=os.environ | variables, check=True)
        found.append(set(tmp_path.glob("*/*")))
    assert found[0] and found[0] == found[1]


@pytest.mark.slow
def test_one_clip_gets_the_same_sentence_from_programs_that_are_not_optimised(config, trained):
    """The other tests turn the compiler's optimisations off, and with them these options."""
    program = """
import json, sys, jaxslt
from jaxslt.backend import cpu
options = cpu.compiler_options
def watched(**settings):
    levels.append(options(**settings)["xla_backend_optimization_level"])
    return options(**settings)
cpu.compiler_options = watched
for clips in (sys.argv[2:3], sys.argv[2:]):
    levels = []
    first = jaxslt.translate(sys.argv[1], clips).to_json()["translations"][0]
    print(json.dumps(first | {"lowest_level": min(levels)}))
"""
    clips = [config.parent / f"test{number}.npy" for number in range(2)]
    command = [sys.executable, "-c", program, trained, *clips]
    variables = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0", "XLA_FLAGS": "", "JAX_PLATFORMS": "cpu"}
    output = subprocess.check_output(command, env=os.environ | variables)
    alone, in_a_batch = map(json.loads, output.splitlines())
    assert (alone["lowest_level"], in_a_batch["lowest_level"]) == (0, 1)
    assert alone["text"] and alone["text"] == in_a_batch["text"]
    assert alone["confidence"] == pytest.approx(in_a_batch["confidence"], abs=1e-5)
