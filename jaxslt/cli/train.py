"""The `train` and `demo` commands."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import jaxslt
from jaxslt.cli.options import SetOption, print_scores
from jaxslt.progress import say

RunFolder = Annotated[
    Path, Option("--out", metavar="RUN", help="The run folder. An existing run resumes.")
]
_EXAMPLES = 5


@contextlib.contextmanager
def exit_when_stopped() -> Iterator[None]:
    """Exit with the shell's status for the signal that stopped training."""
    from jaxslt.training.loop import Stopped

    try:
        yield
    except Stopped as stopped:
        raise typer.Exit(128 + stopped.number) from None


def train(
    config: Annotated[
        str,
        Argument(
            metavar="CONFIG",
            help="A YAML file, or a shipped config: demo, small, best, poses, signs, dictionary, "
            "dictionary-stochastic, few-sentences, gloss2text, t5-gloss2text, t5-poses, "
            "t5-phoenix14t, phoenix14t, phoenix14t-poses or phoenix14t-gloss2text. Many have a "
            "NAME-baseline too.",
        ),
    ],
    out: RunFolder,
    overrides: SetOption = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Join the other tasks of a Slurm or Open MPI job.")
    ] = False,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Join other machines; process 0 listens here.")
    ] = None,
    processes: Annotated[int | None, Option(min=1, help="How many processes there are.")] = None,
    process: Annotated[int | None, Option(min=0, help="This process's number, from 0.")] = None,
) -> None:
    """Train a model, or resume its training."""
    from jaxslt.backend import cluster, runtime

    runtime.configure()
    if distributed or (coordinator, processes, process) != (None, None, None):
        cluster.join(coordinator, processes, process)
    with exit_when_stopped():
        end = jaxslt.train(config, out, settings=overrides)
    best = f", with its best dev score at step {end.best_step}" if end.best_step else ""
    say(f"{out} is at step {end.step}{best}.")


def demo(out: RunFolder = Path("runs/demo")) -> None:
    """Train on a generated corpus and show translations."""
    train("demo", out)

    from jaxslt.inference.model_data import open_split
    from jaxslt.storage.runs import read_record

    test = open_split(read_record(out).card, "test")
    result = jaxslt.evaluate(out, split="test")
    print("Held-out clips of the synthetic corpus:")
    for clip, hypothesis in zip(test.clips[:_EXAMPLES], result.hypotheses, strict=False):
        print(f"\n  signs      {clip.gloss}\n  reference  {clip.text}\n  model      {hypothesis}")
    print(f"\nTest scores on {len(test.clips)} synthetic clips, which say nothing of real signing:")
    print_scores(result)
    print(f"\nNext: jaxslt translate {out} {out / 'synthetic' / test.clips[0].id}.npy")
