"""Opens the reference sentences of a manifest, of a file of sentences, or of clips in memory."""

import dataclasses

from msgspec.structs import replace

from jaxslt.config.schema import Columns
from jaxslt.data import in_memory
from jaxslt.data.frames import pickles
from jaxslt.data.manifests import manifests
from jaxslt.data.opening import read_rows
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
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
    is_pickle = path.is_file() and pickles.is_one(path)
    rows = []
    has_columns = spec.columns != Columns() or spec.config.columns != Columns()
    if is_pickle or (not field and (has_columns or sentences.may_be_manifest(path))):
        # No clip is read, so the search for clips under the root is left out.
        labels_only = dataclasses.replace(spec, config=replace(spec.config, root=None))
        try:
            rows = read_rows(path, labels_only)
        except JaxsltError:
            if manifests.is_manifest(path):
                raise
    if any(clip.text for clip, _ in rows) or (rows and is_pickle):
        rows = manifests.of_split(rows, spec.split, path)
        manifests.require_one_split((clip for clip, _ in rows), spec.split, path)
        return sentences.as_references(Sentences.of_rows(str(path), rows))
    return sentences.read_references(path, match, field)
