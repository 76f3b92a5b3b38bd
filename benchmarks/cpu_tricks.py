"""Measures what each float32 trick in `backend/cpu.py` gains in the paper's model."""

import argparse
import contextlib
import statistics
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import jax
import numpy as np
from speed import seconds_of
from workloads import BEAM, TOKENS, paper_card, random_batch

from jaxslt.backend import allocator, cpu, runtime
from jaxslt.inference import predictive
from jaxslt.inference.ensemble import Ensemble
from jaxslt.trained.card import Model, initial_variables
from jaxslt.training import step


def training() -> Callable[[], object]:
    card, batch = paper_card([]), step.split(random_batch(32), 1)
    state, controls = step.initial_state(initial_variables(card)), step.Controls.of(1, 0, 1e-3)
    state = step.replicate(state)
    mapped = step.mapped_step(step.Objective.of(card))
    program = mapped.lower(state, batch, controls).compile(cpu.compiler_options())

    def run() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(program(state, batch, controls))

    return run


def searching() -> Callable[[], object]:
    """Return a function that searches for the sentence of one encoded clip."""
    card, batch = paper_card([]), random_batch(1)
    model = Model("random", card, initial_variables(card))
    engine = Ensemble([model], beam=BEAM, max_length=TOKENS).engine
    encoded = predictive.encode(engine.groups, batch.source, batch.lengths, 4)
    arguments = (engine.groups, encoded, np.float32(1))
    search = jax.jit(predictive.search_sentences, static_argnames=("options", "limits"))
    lowered = search.lower(*arguments, engine.options, predictive.search_limits([card]))
    program = lowered.compile(cpu.compiler_options())
    return lambda: jax.block_until_ready(program(*arguments))


def without_option(name: str) -> Any:
    others = {key: value for key, value in cpu.compiler_options().items() if key != name}
    return patch.object(cpu, "compiler_options", lambda **_: others)


def left_out() -> dict[Callable[[], Callable[[], object]], dict[str, Any]]:
    return {
        training: {
            "barriers": patch.object(jax.lax, "optimization_barrier", lambda x: x),
            "the scheduler": without_option("xla_cpu_scheduler_type"),
        },
        searching: {
            "transposed kernels": patch.object(cpu, "for_few_rows", lambda x: x),
            "transposed scores": patch.object(cpu, "has_few_queries", lambda *unused: False),
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    runtime.configure()
    for prepare, patches in left_out().items():
        runs = {}
        for name, change in ({"nothing": contextlib.nullcontext()} | patches).items():
            jax.clear_caches()
            with change:
                runs[name] = prepare()
            runs[name]()
        rounds = [{name: seconds_of(run) for name, run in runs.items()} for _ in range(repeats)]
        for name in patches:
            ratio = statistics.median(times[name] / times["nothing"] for times in rounds)
            print(f"{prepare.__name__} without {name}: {ratio:.2f} times as long", flush=True)


if __name__ == "__main__":
    allocator.restart_tuned()
    main()
