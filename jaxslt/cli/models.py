"""`export`, `calibrate`, `compress` and `import`: the commands that write a model file."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jaxslt.cli import options as o
from jaxslt.cli.evaluate import load_data
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

Out = Annotated[Path, Option("--out", metavar="FILE", help="The model file to write.")]


def export(model: o.ModelPath, out: Out) -> None:
    """Write a model as one self-contained file."""
    from jaxslt.storage import model_file, runs

    o.require_new_file(out, model)
    model_file.save(runs.load_model(model), out)
    say(f"Wrote {out}, {out.stat().st_size:,} bytes.")


def calibrate(
    model: o.ModelPath,
    out: Out,
    data: o.Data = None,
    root: o.Root = None,
    column: o.Column = None,
) -> None:
    """Fit a model's confidences to its dev split, or to --data."""
    o.require_new_file(out, model, *data or ())
    session = o.open_session([model], {})

    from jaxslt.evaluation import confidence, splits
    from jaxslt.storage import model_file

    if data:
        corpus = load_data(session, data, root, column, references=True)
    else:
        corpus = splits.load_split(session, "dev")
    model_file.save(confidence.calibrate(session, corpus), out)
    say(f"Wrote {out}, calibrated on {len(corpus.clips):,} clips.")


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
    if rule == "paper" and extra_bits is not None:
        raise JaxsltError("The paper's rule has no extra bits. Drop --rule or --extra-bits.")
    o.require_new_file(out, model)

    from jaxslt.storage import compression, model_file, runs

    loaded = runs.load_model(model)
    paper = compression.account(loaded)
    extra_bits = compression.EXTRA_BITS if extra_bits is None else extra_bits
    reduced = compression.compress(loaded, paper=rule == "paper", extra_bits=extra_bits)
    model_file.save(reduced, out)
    size, means = out.stat().st_size, compression.bytes_of_means(loaded)

    def by_layer(bits: dict[str, int]) -> dict[str, int]:
        return {n.removeprefix("params/").removesuffix("/kernel"): t for n, t in bits.items()}

    stored, deserved = by_layer(reduced.bits), by_layer(paper.layer_bits)
    if json:
        accounting = dataclasses.asdict(paper) | {"layer_bits": deserved}
        o.print_json(
            {"bytes": size, "float32_bytes": means, "layer_bits": stored, "paper": accounting}
        )
        return
    rows = [(name, deserved.get(name, "-"), bits) for name, bits in stored.items()]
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
    from jaxslt.signjoey.checkpoints import import_checkpoint
    from jaxslt.storage import model_file

    o.require_new_file(out, checkpoint, config, vocab, gloss_vocab or vocab)
    model_file.save(import_checkpoint(checkpoint, config, vocab, gloss_vocab), out)
    say(f"Wrote {out}, {out.stat().st_size:,} bytes.")
