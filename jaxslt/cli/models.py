"""`export`, `calibrate`, `compress` and `import`: the commands that write a model file."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o

Out = Annotated[Path, Option("--out", metavar="FILE", help="The model file to write.")]


def export(model: o.ModelPath, out: Out) -> None:
    """Write a model as one self-contained file."""
    jaxslt.export(model, out)


def calibrate(
    model: o.ModelPath,
    out: Out,
    data: o.Data = None,
    root: o.Root = None,
    column: o.Column = None,
) -> None:
    """Fit a model's confidences to its dev split, or to --data."""
    o.configure_jax()
    jaxslt.calibrate(model, out, data=data or None, root=root, columns=o.columns(column))


def compress(
    model: o.ModelPath,
    out: Out,
    rule: Annotated[
        Literal["default", "paper"],
        Option(help="paper: its bits exactly, and a float32 embedding."),
    ] = "default",
    extra_bits: Annotated[
        int | None, Option(min=-4, max=8, help="Bits above the posterior's. [default: 2]")
    ] = None,
    json: o.Json = False,
) -> None:
    """Round a model by its posterior and pack it."""
    result = jaxslt.compress(model, out, rule=rule, extra_bits=extra_bits)
    if json:
        o.print_json(result)
        return
    paper, size, means = result.paper, result.bytes, result.float32_bytes
    rows = [(name, paper.layer_bits.get(name, "-"), t) for name, t in result.layer_bits.items()]
    o.print_table(["layer", "paper's t", "stored t"], rows)
    print(
        f"\nThe paper's accounting: {paper.bits_per_weight:.2f} bits a weight, with "
        f"{paper.exponent_bits} of exponent: {1 - paper.bits_per_weight / 32:.0%} less.\n"
        f"On disk: {size:,} bytes, against {means:,} of float32 means: {1 - size / means:.1%} less."
    )


def import_(
    checkpoint: Annotated[Path, Argument(metavar="CKPT", help="A PyTorch checkpoint.")],
    config: Annotated[Path, Option(metavar="YAML", help="The config that it was trained with.")],
    vocab: Annotated[Path, Option(metavar="FILE", help="Its txt.vocab.")],
    out: Out,
    gloss_vocab: Annotated[
        Path | None, Option(metavar="FILE", help="Its gls.vocab, if it translates glosses.")
    ] = None,
) -> None:
    """Convert a checkpoint of SignJoey or the paper's authors."""
    jaxslt.import_checkpoint(checkpoint, out, config=config, vocab=vocab, gloss_vocab=gloss_vocab)
