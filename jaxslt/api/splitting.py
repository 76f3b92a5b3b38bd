"""Splitting a corpus so that its test set has new signers, new sentences or both."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from jaxslt import files
from jaxslt.api.arguments import as_path, public
from jaxslt.config.schema import SPLITS, DataConfig, Seed
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.preparation import splitting
from jaxslt.preparation.manifest_copies import rewrite


@dataclasses.dataclass(frozen=True)
class Part:
    """Describes a manifest that `split` wrote. `sentences` counts the different sentences."""

    path: Path
    clips: int
    signers: list[str]
    sentences: int


@public
def split(
    manifest: AnyPath,
    out: AnyPath,
    *,
    by: splitting.By,
    dev: float = 0.1,
    test: float = 0.1,
    seed: Seed = 1,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Part]:
    """Write train.tsv, dev.tsv and test.tsv into `out`, with no signer or sentence in two.

    `dev` and `test` are the shares of the clips to aim for; 0 leaves that part out. By "both",
    clips that fit no part are listed in unused.tsv.
    """
    source, folder = as_path(manifest, "manifest"), as_path(out, "out")
    if not (dev >= 0 and test >= 0 and 0 < dev + test < 1):
        raise JaxsltError(
            f"dev and test cannot be {dev!r} and {test!r}. They are shares of the clips, such as "
            "0.1, and must leave some to train on."
        )
    shares = {name: x for name, x in zip(SPLITS, (1 - dev - test, dev, test), strict=True) if x}
    (table,) = rewrite(DataSpec.of(source, DataConfig(), root=root, columns=columns), folder)
    assigned = splitting.split(table.clips, by, shares, seed, source)
    parts, texts = {}, {}
    for name in (*SPLITS, splitting.UNUSED):
        path, chosen = folder / f"{name}.tsv", [i for i, x in enumerate(assigned) if x == name]
        text = table.text(chosen, name).encode() if chosen else None
        if path.exists() and (path.is_dir() or path.read_bytes() != text):
            raise JaxsltError(f"{path} is there, and not of this split. Choose another `out=`.")
        if text:
            clips = [table.clips[index] for index in chosen]
            sentences = {splitting.sentence_key(clip.text) for clip in clips if clip.text}
            signers = sorted({clip.signer for clip in clips if clip.signer})
            parts[name], texts[path] = Part(path, len(clips), signers, len(sentences)), text
    table.write_copies()
    files.write_all(texts)
    return parts
