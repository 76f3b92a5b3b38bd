"""Times jaxslt and its peers by turns.

Most workloads run the paper's model, and an ordinary PyTorch Transformer of the same size. Those
that begin with t5_train run t5-small, in jaxslt and in Transformers. Those that begin with
t5_decode translate the real glosses of `--data` with the trained T5 of `--model`, in jaxslt and in
CTranslate2, which gets the model through `jaxslt export --format transformers`.

Each side is a process of its own, and is stopped while another is timed, so that its waiting
threads take no core. The peers may be in another environment: name its Python with `--python`.

All sides get jaxslt's settings of the allocator. With `GLIBC_TUNABLES=` set empty, none does.
"""

import argparse
import contextlib
import functools
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jaxslt
from jaxslt.backend import allocator

HERE = Path(__file__).parent
WORKLOADS = ["train", "train_baseline", "decode_batch", "decode_single", "decode_baseline"]
T5_TRAINING, T5_DECODING = ["t5_train", "t5_train_low_rank"], ["t5_decode", "t5_decode_samples"]
COMPUTE_TYPES = ["float32", "int8"]  # CTranslate2's.
# A shared machine changes its speed. With short turns, that affects the running sides alike.
TURN_SECONDS = 1.0

Command = list[str | Path]
Figures = dict[str, dict[str, float]]


class Timing(NamedTuple):
    """A side's seconds in each round, and the line that it wrote in the last."""

    seconds: list[float]
    last_line: bytes


class Side:
    """A process that runs its workload once for each line that it reads, and then writes one."""

    def __init__(self, *command: str | Path) -> None:
        environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.seconds: list[float] = []
        self.last_line = b""
        self.process.send_signal(signal.SIGSTOP)

    def begin(self) -> None:
        """Ask for one more run of the workload, which waits for its turns."""
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        self.seconds.append(0.0)

    def take_turn(self) -> bool:
        """Let the workload run for one turn, and tell whether it is done."""
        assert self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        start = time.perf_counter()
        is_done = bool(select.select([self.process.stdout], [], [], TURN_SECONDS)[0])
        if is_done:
            self.last_line = self.process.stdout.readline()
            if not self.last_line:
                sys.exit(f"This failed: {self.process.args!r}")
        self.seconds[-1] += time.perf_counter() - start
        self.process.send_signal(signal.SIGSTOP)
        return is_done

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def by_turns(commands: dict[str, Command], warm_ups: int, repeats: int) -> dict[str, Timing]:
    """Run each side in each round. It loads and compiles in the warm-ups, which do not count."""
    with contextlib.ExitStack() as stack:
        sides = {
            name: stack.enter_context(contextlib.closing(Side(*command)))
            for name, command in commands.items()
        }
        for _ in range(warm_ups + repeats):
            running = list(sides.values())
            for side in running:
                side.begin()
            while running:
                running = [side for side in running if not side.take_turn()]
    return {name: Timing(side.seconds[warm_ups:], side.last_line) for name, side in sides.items()}


def times_as_fast(ours: Timing, peer: Timing) -> float:
    return statistics.median(y / x for x, y in zip(ours.seconds, peer.seconds, strict=True))


def on_random_data(name: str, args: argparse.Namespace) -> Figures:
    ours: Command
    if name in T5_TRAINING:
        ours = [sys.executable, HERE / "jaxslt_t5.py", name, args.precision]
        peer = [args.python, HERE / "transformers_t5.py", args.precision]
    else:
        task, clips = "train" if "train" in name else "decode", "1" if "single" in name else "32"
        precision = f"--set=model.precision={args.precision}"
        ours = [sys.executable, HERE / "speed.py", "--serve", name, precision]
        peer = [args.python, HERE / "pytorch_transformer.py", task, clips, args.precision]
    found = by_turns({"ours": ours, "peer": peer}, 2, args.repeats)
    figures = {
        "seconds": statistics.median(found["ours"].seconds),
        "peer_seconds": statistics.median(found["peer"].seconds),
        "times_as_fast": times_as_fast(found["ours"], found["peer"]),
    }
    return {name: figures}


def prepare_translation(args: argparse.Namespace, folder: Path) -> list[str]:
    """Put the converted model and the glosses into the folder, and return the references."""
    from jaxslt.data.inputs import gloss_text
    from jaxslt.inference.model_data import open_split
    from jaxslt.storage.runs import load_model

    card, exported = load_model(args.model).card, folder / "transformers"
    jaxslt.export(args.model, exported, format="transformers")
    converter = [args.python, "-m", "ctranslate2.converters.transformers"]
    places: Command = ["--model", exported, "--output_dir", folder / "ctranslate2"]
    subprocess.run([*converter, *places], check=True, stdout=sys.stderr)
    clips = open_split(card, "test", args.data).clips
    task = {
        "model": str(args.model),
        "glosses": [clip.gloss for clip in clips],
        "prepared": [gloss_text(clip.gloss) for clip in clips],
        "max_length": card.length_limit,
    }
    (folder / "task.json").write_text(json.dumps(task))
    return [clip.text for clip in clips]


def on_real_sentences(names: list[str], args: argparse.Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        references = prepare_translation(args, Path(folder))
        commands: dict[str, Command] = {
            **{x: [sys.executable, HERE / "jaxslt_t5.py", x, folder] for x in names},
            **{x: [args.python, HERE / "ctranslate2_t5.py", folder, x] for x in COMPUTE_TYPES},
        }
        found = by_turns(commands, 1, args.repeats)
    results = {}
    for name, timing in found.items():
        figures = {
            "seconds": statistics.median(timing.seconds),
            "bleu4": jaxslt.score(json.loads(timing.last_line), references).bleu4,
        }
        if name in names:
            ratios = {f"times_{x}": times_as_fast(timing, found[x]) for x in COMPUTE_TYPES}
            results[name] = figures | ratios
        else:
            results[f"ctranslate2_{name}"] = figures
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--python", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--repeats", type=int, default=7)
    choices = WORKLOADS + T5_TRAINING + T5_DECODING
    parser.add_argument("--only", nargs="+", choices=choices, default=WORKLOADS)
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--model", type=Path, help="for t5_decode: a run of t5-gloss2text")
    parser.add_argument("--data", type=Path, help="for t5_decode: glosses and their sentences")
    args, results = parser.parse_args(), {}
    jobs = [functools.partial(on_random_data, x) for x in args.only if x not in T5_DECODING]
    if decoding := [name for name in args.only if name in T5_DECODING]:
        if not (args.model and args.data):
            parser.error(f"{decoding[0]} needs --model and --data")
        jobs.append(functools.partial(on_real_sentences, decoding))
    for job in jobs:
        for name, figures in job(args).items():
            results[name] = figures
            line = "  ".join(f"{key} {value:.3f}" for key, value in figures.items())
            print(f"{name:20}{line}", file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    allocator.restart_tuned()  # All sides inherit its settings.
    main()
