"""Times a training step and translation at the paper's size, on random data.

Each workload runs in a process of its own, through the functions that `train` and `translate`
call. Its repeats alternate with a large float32 product, whose rate sets the floor.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from workloads import BEAM, FEATURES, FRAMES, TOKENS, WORDS, paper_card, random_batch

from jaxslt.api.translator import Translator
from jaxslt.backend import allocator, runtime
from jaxslt.data.batching import Batch
from jaxslt.data.vocabulary import EOS
from jaxslt.model.variables import Variables
from jaxslt.trained.card import Card, Model, initial_variables
from jaxslt.training import step

WORKLOADS: dict[str, dict[str, Any]] = {
    "train": {"clips": 32},
    "train_baseline": {"clips": 32, "config": "phoenix14t-baseline"},
    "decode_batch": {"clips": 32, "samples": 4},
    "decode_single": {"clips": 1, "samples": 4},
    "decode_single_mean": {"clips": 1, "samples": 4, "weights": "mean"},
}
FURTHER: dict[str, dict[str, Any]] = {
    "decode_baseline": {"clips": 32, "samples": 1, "config": "phoenix14t-baseline"},
    "decode_single_baseline": {"clips": 1, "samples": 1, "config": "phoenix14t-baseline"},
    **{f"samples_{samples}": {"clips": 8, "samples": samples} for samples in (4, 16, 64)},
}


def flops(card: Card, clips: int, samples: int | None) -> float:
    """Count the FLOPs of the matrix products. Training adds two products for each forward one."""
    model = card.config.model
    width, square, hidden = model.width, model.width**2, 2 * model.width * model.feed_forward
    embedding = FRAMES * FEATURES * width
    encoder = model.encoder_layers * FRAMES * (4 * square + hidden + 2 * FRAMES * width)
    encoder += model.decoder_layers * FRAMES * 2 * square
    decoder = model.decoder_layers * (6 * square + hidden + 2 * (FRAMES + TOKENS) * width)
    decoder = TOKENS * (decoder + width * WORDS)
    if samples is None:
        return 2 * clips * (3 * (encoder + decoder) + 2 * embedding)
    return 2 * clips * samples * (embedding + encoder + BEAM * decoder)


def training(card: Card, batch: Batch, variables: Variables) -> Callable[[], object]:
    batch = step.place(step.split(batch, card.config.train.accumulate))
    take_step = step.make_step(card)
    state = step.replicate(step.initial_state(variables, config=card.config.train))

    def run() -> object:
        nonlocal state
        state, _ = take_step(state, batch, step.Controls.of(1, 0, 1e-3))
        return jax.block_until_ready(state)

    return run


def decoding(card: Card, source: np.ndarray, **options: Any) -> Callable[[], object]:
    variables: Any = initial_variables(card)
    logits = variables["params"]["decoder"]["logits"]
    logits["bias"] = np.where(np.arange(WORDS) <= EOS, np.float32(-1e4), logits["bias"])
    translator = Translator(
        [Model("random", card, variables)], beam=BEAM, max_length=TOKENS, **options
    )

    def run() -> None:
        sentences = translator.translate(list(source))
        assert all(len(sentence.split()) == TOKENS for sentence in sentences)

    return run


def seconds_of(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def prepare(
    overrides: list[str], clips: int, config: str = "phoenix14t", **options: Any
) -> tuple[Callable[[], object], float]:
    """Return a function that runs a workload, and the workload's FLOPs."""
    runtime.configure()
    bias = ["model.logits_bias=true"] if options else []  # It keeps sentences from ending early.
    card, batch = paper_card([*overrides, *bias], config), random_batch(clips)
    if options:
        run = decoding(card, batch.source, **options)
    else:
        run = training(card, batch, initial_variables(card))
    return run, flops(card, clips, options.get("samples"))


def measure(run: Callable[[], object], work: float, repeats: int) -> dict[str, float]:
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.asarray(np.random.default_rng(0).standard_normal((size, size), np.float32))
    product = jax.jit(lambda x: jnp.matmul(x, x, precision="highest"))

    def rate() -> float:
        times = [seconds_of(lambda: product(matrix).block_until_ready()) for _ in range(3)]
        return 2 * size**3 / statistics.median(times)

    rate(), run()
    pairs = [(rate(), seconds_of(run)) for _ in range(repeats)]
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "seconds": statistics.median(seconds for _, seconds in pairs),
        "over_floor": statistics.median(seconds * rate / work for rate, seconds in pairs),
        "peak_memory_gb": (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", host)
        / 1e9,
        "gflop": work / 1e9,
        "floor_gflops": statistics.median(rate for rate, _ in pairs) / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS | FURTHER, default=list(WORKLOADS))
    parser.add_argument("--set", action="append", default=[], help="e.g. model.precision=bfloat16")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    parser.add_argument("--serve", help=argparse.SUPPRESS)  # For peer.py and accelerator.py.
    args = parser.parse_args()
    if name := args.child or args.serve:
        run, work = prepare(args.set, **(WORKLOADS | FURTHER)[name])
        if args.child:
            print(json.dumps(measure(run, work, args.repeats)))
        for _ in sys.stdin if args.serve else ():
            run()
            print(flush=True)
        return
    results = {}
    for name in args.only:
        command = [sys.executable, __file__, *sys.argv[1:], "--child", name]
        results[name] = json.loads(subprocess.check_output(command))
        figures = "  ".join(f"{key} {value:.3f}" for key, value in results[name].items())
        print(f"{name:20}{figures}", file=sys.stderr if args.json else sys.stdout)
    if args.json:
        table = {key: {name: results[name][key] for name in results} for key in results[name]}
        print(json.dumps(table | {"device": jax.devices()[0].device_kind, "jax": jax.__version__}))


if __name__ == "__main__":
    allocator.restart_tuned()
    main()
