"""Opens the reference sentences of a manifest, of a file of sentences, or of clips in memory."""

import dataclasses

from msgspec.structs import replace

from jaxslt.config.schema import Columns
from jaxslt.data import in_memory
from jaxslt.data.frames import pickles
from jaxslt.data.manifests import cues, manifests
from jaxslt.data.opening import read_rows
from jaxslt.data.spec import DataSpec
from jaxslt.scoring import sentences
from jaxslt.scoring.sentences import Match, Sentences


def open_references(spec: DataSpec, match: Match = "auto", field: int | None = None) -> Sentences:
    """Return the sentences of a manifest's split, of a file of sentences, or of mappings.

    `match` and `field` say how the lines of a file of sentences are read.
    """
    if not spec.paths:
        rows = in_memory.rows_of_mappings(spec.mappings or (), spec.name, ["text"])
        return sentences.as_references(Sentences.of(spec.name, [clip for clip, _ in rows]))
    path = spec.paths[0]
    if _is_manifest(spec, match, field):
        # No clip is read, so the search for clips under the root is left out.
        rows = read_rows(path, dataclasses.replace(spec, config=replace(spec.config, root=None)))
        rows = manifests.of_split(rows, spec.split, path)
        manifests.require_one_split((clip for clip, _ in rows), spec.split, path)
        return sentences.as_references(Sentences.of_rows(str(path), rows))
    return sentences.read_references(path, match, field)


def _is_manifest(spec: DataSpec, match: Match, field: int | None) -> bool:
    """Tell a manifest, whose reader knows splits and columns, from a file of sentences."""
    path = spec.paths[0]
    if spec.is_own_split or path.is_dir() or (path.is_file() and pickles.is_one(path)):
        return True
    if field:
        return False
    if spec.columns != Columns() or path.suffix.lower() in (*cues.SUFFIXES, ".skels"):
        return True
    if spec.config.columns != Columns() and manifests.is_manifest(path):
        return True
    return sentences.has_manifest_header(path, match)
