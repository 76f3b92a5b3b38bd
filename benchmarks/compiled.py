"""Compiles our programs for an H100 on a machine without one, and counts what they would run.

It needs `pip install ".[cuda13]"` (4.4 GB). Nothing is executed, so these are not times.
"""

import argparse
import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np
import optax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from workloads import BEAM, FEATURES, TOKENS, WORDS, paper_card, random_batch

from jaxslt.backend import cpu
from jaxslt.config.loading import load
from jaxslt.data.batching import Batch
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import BLANK, Labels
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.inference import predictive
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.ctc import ctc_loss
from jaxslt.model.t5.architecture import Pretrained
from jaxslt.model.variables import Variables
from jaxslt.pretrained.description import Description
from jaxslt.trained.card import Card, Model, initial_variables
from jaxslt.training import step

CLIPS = 32
MT5_BASE = Description(
    "mt5", vocab_size=250112, d_model=768, d_kv=64, d_ff=2048, num_heads=12, num_layers=12
)
_INSTRUCTION = re.compile(r"\s*(?:ROOT )?(%\S+) = (.*?) ([a-z-]+)\(([^)]*)\)")
_COUNTED_LOOP = r' while\(.*body=(%[\w.-]+).*"known_trip_count":\{"n":"(\d+)"'
_KERNELS = ("fusion", "custom-call")


def h100s(count: int) -> list[Any]:
    figures = Path(__file__).with_name("h100.txtpb").read_text()
    shape = f"1x1x{count}"
    return topologies.get_topology_desc(
        "h100", "cuda", target_config=figures, topology=shape
    ).devices


def launches(text: str) -> int:
    """Count the kernels that a program starts, with those of a loop once for each of its turns."""
    bodies = dict(re.findall(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", text, re.M | re.S))

    def count(name: str) -> int:
        total = len(re.findall(r" (?:fusion|custom-call|copy)\(", bodies[name]))
        for body, turns in re.findall(_COUNTED_LOOP, bodies[name]):
            total += int(turns) * count(body)
        return total

    return count("ENTRY")


def cost(compiled: Any) -> dict[str, float]:
    """The top-level kernels, the GB of their operands and results, and what waits for the host."""
    text = compiled.as_text()
    sizes: dict[str, int] = {}
    kinds, moved = [], 0
    for found in filter(None, map(_INSTRUCTION.match, text.split("\nENTRY ")[1].splitlines())):
        name, shape, kind, operands = found.groups()
        arrays = re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", shape)
        if kind == "custom-call":
            arrays = arrays[:-1] or arrays  # The last is a library's workspace.
        sizes[name] = sum(
            int(bits or 8) // 8 * math.prod(int(n) for n in axes.split(",") if n)
            for bits, axes in arrays
        )
        kinds.append(kind)
        if kind in _KERNELS:
            moved += sizes[name] + sum(sizes[x] for x in re.findall(r"%[\w.-]+", operands))
    return {
        "kernels": sum(kind in _KERNELS for kind in kinds),
        "launches": launches(text),
        "gb_moved": moved / 1e9,
        "temporary_gb": compiled.memory_analysis().temp_size_in_bytes / 1e9,
        "arguments_gb": compiled.memory_analysis().argument_size_in_bytes / 1e9,
        "collectives": sum(kind in ("all-reduce", "all-reduce-start") for kind in kinds),
        "loops_and_conditionals": len(re.findall(r" (?:while|conditional)\(", text)),
    }


def placed(tree: Any, devices: list[Any], *axes: str) -> Any:
    place = NamedSharding(Mesh(np.array(devices), (step.AXIS,)), PartitionSpec(*axes))
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place), tree)


def training(card: Card, count: int, batch: Batch) -> Any:
    """Compile a training step whose batch is split over `count` devices."""

    def first_state(variables: Variables) -> step.State:
        return step.initial_state(variables, config=card.config.train)

    devices, state = h100s(count), jax.eval_shape(first_state, card.structure().variables)
    batch = jax.tree.map(lambda x: x.reshape(count, 1, -1, *x.shape[1:]), batch)
    mapped = step.mapped_step(step.Objective.of(card), devices)
    controls = step.Controls.of(1, 0, 1e-3)
    return mapped.lower(
        placed(state, devices), placed(batch, devices, step.AXIS), placed(controls, devices)
    ).compile()


def mt5_training(settings: list[str]) -> Any:
    """Compile `t5-poses` with mT5-base and its whole vocabulary, for 16 clips of 256 frames."""
    config = load("t5-poses", [*settings, "model.pretrained=google/mt5-base"])
    words = Vocabulary(tuple(map(str, range(MT5_BASE.vocab_size + 1))))
    glosses = Labels(Vocabulary(words.tokens[:WORDS]), "gloss", joint=False)
    pretrained = Pretrained("google/mt5-base", None, MT5_BASE.architecture())
    inputs = Inputs("features", FEATURES)
    card = Card(config, words, inputs, 64, labels=glosses, pretrained=pretrained)
    source, lengths = np.zeros((16, 256, FEATURES), np.float32), np.zeros(16, np.int32)
    tokens = np.zeros((16, card.max_length + 1), np.int32)
    return training(card, 1, Batch(source, lengths, tokens, lengths, tokens[:, :32]))


def decoding(card: Card) -> Any:
    """Compile one step of search, for every beam and sample of 32 clips."""
    model, batch = Model("random", card, initial_variables(card)), random_batch(CLIPS)
    groups = Ensemble([model], beam=BEAM, max_length=TOKENS).engine.groups
    encoded = jax.eval_shape(lambda: predictive.encode(groups, batch.source, batch.lengths, 4))
    past = jax.eval_shape(lambda x: predictive.empty_past(groups, x, BEAM, TOKENS), encoded)
    beams = np.zeros((CLIPS, BEAM), np.int32)

    def one_step(groups: Any, encoded: Any, *rest: Any) -> Any:
        return predictive.stepper(groups, encoded, BEAM, TOKENS)[0](*rest)

    arguments = placed((groups, encoded, past, beams, beams, np.int32(0)), h100s(1))
    return jax.jit(one_step, donate_argnums=2).lower(*arguments).compile()


def recognition(loss: Callable[..., Any]) -> Any:
    """Compile a CTC loss and its gradient, for 16 clips of 128 positions and 16 labels."""
    logits, mask = np.zeros((16, 128, 100), np.float32), np.ones((16, 128), bool)
    arguments = placed((logits, mask, np.zeros((16, 16), np.int32)), h100s(1))
    return jax.jit(jax.value_and_grad(lambda *x: loss(*x).sum())).lower(*arguments).compile()


def optax_ctc_loss(logits: Any, mask: Any, labels: Any) -> Any:
    with jax.default_matmul_precision("highest"):
        return optax.ctc_loss(logits, 1.0 * ~mask, labels, 1.0 * (labels == BLANK), blank_id=BLANK)


def main() -> None:
    programs = {
        "train": lambda keys: training(paper_card(keys), 1, random_batch(CLIPS)),
        "train_4_devices": lambda keys: training(paper_card(keys), 4, random_batch(CLIPS)),
        "decoder_step": lambda keys: decoding(paper_card(keys)),
        "ctc": lambda keys: recognition(ctc_loss),
        "ctc_of_optax": lambda keys: recognition(optax_ctc_loss),
        "train_mt5_base": mt5_training,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--only", nargs="+", choices=programs, default=list(programs))
    parser.add_argument("--set", action="append", default=["model.precision=bfloat16"])
    parser.add_argument("--dump", type=Path, metavar="DIR", help="keep the programs' text here")
    args = parser.parse_args()
    cpu.in_use = lambda: False  # The programs are traced here, but are not for this CPU.
    results = {}
    for name in args.only:
        compiled = programs[name](args.set)
        results[name] = cost(compiled)
        if args.dump:
            args.dump.mkdir(parents=True, exist_ok=True)
            (args.dump / f"{name}.txt").write_text(compiled.as_text())
        if not args.json:
            print(f"{name:18}", *(f"{key} {value:.4g} " for key, value in results[name].items()))
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
