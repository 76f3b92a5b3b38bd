"""The commands that write a model file: `export`, `calibrate`, `compress` and `import`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import jaxslt
from jaxslt.cli import options as o
from jaxslt.scoring.metrics import METRICS

ModelOut = Annotated[Path, Option("--out", metavar="FILE", help="The model file to write.")]


@o.decoding
def export(
    model: o.ModelPath,
    out: Annotated[Path, Option(metavar="PATH", help="The file or the folder to write.")],
    format: Annotated[
        Literal["model", "onnx", "web", "transformers"] | None,
        Option(help="What to write. [default: onnx for FILE.onnx, else model]"),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose beam and alpha on dev, or on --data.")
    ] = False,
    data: o.Manifests = None,
    root: o.Root = None,
    column: o.Column = None,
    model_fps: o.ModelFps = None,
    aspect_ratio: Annotated[
        str | None,
        Option(metavar="W:H", help="Shape of the training images, if the model did not record it."),
    ] = None,
    **decoding: Any,
) -> None:
    """Write a model as one file, as ONNX, as a web page or for Transformers.

    Decoding options are saved as the exported model's own.
    """
    o.configure_jax()
    jaxslt.export(
        model,
        out,
        format=format,
        model_fps=model_fps,
        aspect_ratio=aspect_ratio,
        tune=tune,
        data=data or None,
        root=root,
        columns=o.columns(column),
        **decoding,
    )


def calibrate(
    model: o.ModelPath,
    out: ModelOut,
    max_error: Annotated[
        float | None,
        Option(
            metavar="E", help="Store a threshold for a word error rate of E, as 0.1. Needs --data."
        ),
    ] = None,
    data: o.Manifests = None,
    root: o.Root = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Fit a model's confidences to its dev split, or to --data."""
    o.configure_jax()
    result = jaxslt.calibrate(
        model, out, max_error=max_error, data=data or None, root=root, columns=o.columns(column)
    )
    if json:
        o.print_json(result)
    elif max_error is not None:
        print(
            f"A least confidence of {result.min_confidence:.3f} keeps {result.kept:.0%} of these "
            f"{result.clips} sentences, with an error of {result.error:.3f}.\nWith 95% confidence, "
            f"the error is at most {max_error:g} on data like this. New signers may do worse."
        )


def compress(
    model: o.ModelPath,
    out: ModelOut,
    rule: Annotated[
        Literal["default", "paper"],
        Option(help="paper keeps exactly the paper's bits, and a float32 embedding."),
    ] = "default",
    extra_bits: Annotated[
        int | None,
        Option(help="Bits to keep beyond those that σ calls for, from -4 to 8. [default: 2]"),
    ] = None,
    max_loss: Annotated[
        float | None,
        Option(metavar="POINTS", help="Find the smallest file that loses at most this on dev."),
    ] = None,
    data: o.Manifests = None,
    root: o.Root = None,
    column: o.Column = None,
    json: o.Json = False,
) -> None:
    """Round a model's weights, and write them to a small file."""
    o.configure_jax()
    result = jaxslt.compress(
        model,
        out,
        rule=rule,
        extra_bits=extra_bits,
        max_loss=max_loss,
        data=data or None,
        root=root,
        columns=o.columns(column),
    )
    if json:
        o.print_json(result)
        return
    paper, size, means = result.paper, result.bytes, result.float32_bytes
    if search := result.search:
        name, chosen = METRICS[search.metric].label, search.trials[-1]
        print(f"Dev {name}: {chosen.dev_score:.2f}, against {search.dev_score:.2f}.")
    elif paper:
        rows = [(name, paper.layer_bits.get(name, "-"), t) for name, t in result.layer_bits.items()]
        o.print_table(["layer", "paper's t", "stored t"], rows)
        print(
            f"\nThe paper's accounting: {paper.bits_per_weight:.2f} bits a weight, with "
            f"{paper.exponent_bits} of exponent: {1 - paper.bits_per_weight / 32:.0%} less."
        )
    print(
        f"On disk: {size:,} bytes, against {means:,} of float32 means: {1 - size / means:.1%} less."
    )


def import_(
    checkpoint: Annotated[Path, Argument(metavar="CKPT", help="A PyTorch checkpoint.")],
    config: Annotated[Path, Option(metavar="YAML", help="The config that it was trained with.")],
    vocab: Annotated[Path, Option(metavar="FILE", help="Its txt.vocab.")],
    out: ModelOut,
    gloss_vocab: Annotated[
        Path | None, Option(metavar="FILE", help="Its gls.vocab, if it reads or writes glosses.")
    ] = None,
) -> None:
    """Convert a checkpoint of SignJoey or the paper's authors."""
    jaxslt.import_checkpoint(checkpoint, out, config=config, vocab=vocab, gloss_vocab=gloss_vocab)
