"""benchmarks/accelerator.py, with stand-ins for its checks and workloads."""

import argparse
import json
import re
import sys

import pytest

from benchmarks import accelerator

SERVE = "import sys\nfor line in sys.stdin: print(flush=True)"


@pytest.mark.parametrize("name", accelerator.CHECKS)
def test_each_check_names_tests_that_exist(name):
    file, words = accelerator.CHECKS[name]
    source = (accelerator.ROOT / file).read_text()
    assert all(word in source for word in re.split(" and | or ", words))


def test_it_records_what_fails_or_hangs_and_goes_on(tmp_path, monkeypatch):
    sides = {
        "ours": [sys.executable, "-c", SERVE],
        "baseline": [sys.executable, "-c", SERVE],
        "pytorch": [sys.executable, "-c", "import no_such_library"],
    }
    monkeypatch.setattr(accelerator, "commands", lambda *unused: sides)
    monkeypatch.setattr(accelerator, "_DESCRIBE", "print('a stand-in')")
    options = {"minutes": 60, "jobs": 2, "python": "", "deterministic": False, "quick": True}
    args = argparse.Namespace(out=tmp_path / "results.json", only=["train"], **options)
    benchmark = accelerator.Benchmark(args, tmp_path)
    benchmark.run()
    benchmark._compiled_by = 0
    benchmark.check("endless", "-c", "import threading; threading.Event().wait()")
    results = json.loads(args.out.read_text())
    assert results["device"]["passed"] == "a stand-in"
    assert "no_such_library" in results["train_pytorch"]["failed"]
    assert results["train"]["times_as_long_as_baseline"] > 0
    assert results["endless"]["failed"] == "It ran out of time."
