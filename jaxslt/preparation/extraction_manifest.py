"""The manifest that `extract` writes, and the checks that it loses nothing that is in its folder.

Several splits and signers may share a folder of poses. A command may replace only what it wrote
itself, so a hash of the command and of its manifest is kept in `.origins/`.
"""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import msgspec

from jaxslt import files, guard
from jaxslt.data.clips import Rows
from jaxslt.data.manifests import tables
from jaxslt.data.manifests.dialects import SPLIT_NAMES
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.preparation import extraction

_VERSION = 1
_LABELS = ("id", "text", "gloss", "signer", "split")
_Table = dict[str, dict[str, str]]  # Each row's filled cells, by the row's id and by column.


class ExtractionManifest:
    """The manifest of the clips `rows`, which `spec` names, in the folder `out`."""

    def __init__(self, spec: DataSpec, rows: Rows, out: Path) -> None:
        source = spec.paths[0].resolve()
        # labels.train and labels.dev must not both become labels.tsv.
        name = source.name if source.suffix[1:].lower() in SPLIT_NAMES else source.stem
        self.path = out / f"{name}.tsv"
        self._spec, self._rows = spec, rows

    def require_room(self) -> None:
        """Refuse to replace the manifest or the poses of other clips, or a user's own labels."""
        guard.check_write(self.path)
        files.require_writable(self.path)
        listed, new, is_ours = self._listed(), self._table(), self._is_ours()
        loses_nothing = bool(listed) and (_contains(new, listed) or _extends(listed, new))
        if self.path.exists() and not (is_ours or loses_nothing):
            raise JaxsltError(
                f"{self.path} lists other clips or has been edited, and would be lost. "
                "Rename it, or choose another `out=`."
            )
        out = self.path.parent
        for clip, location in self._rows:
            before = listed.get(clip.id) if is_ours else None
            may_be_redone = before is not None and before.get("signer", clip.signer) == clip.signer
            if may_be_redone:
                continue
            if extraction.is_another_clips_pose(clip, location, out, is_listed=clip.id in listed):
                raise JaxsltError(
                    f"{out / extraction.file_name(clip.id)} is another clip, and would be lost. "
                    "Give each clip its own id, delete that file, or choose another `out=`."
                )

    def write(self) -> None:
        """List every clip, failed ones too, so that none drops out of a corpus unnoticed.

        A manifest to which the user has only added labels is left as it is.
        """
        listed, new = self._listed(), self._table()
        if not self._is_ours() and listed != new and _extends(listed, new):
            return
        header = ["id", "path", "text", "gloss", "signer"]
        if any(clip.split for clip, _ in self._rows):
            header.append("split")
        lines = ([row.get(name, "") for name in header] for row in new.values())
        content = tables.as_text([header, *lines]).encode()
        files.write(self.path, content, even_if_read=True)
        files.write(extraction.origin_file(self.path), self._stamp(content))

    def _table(self) -> _Table:
        table = {}
        for clip, _ in self._rows:
            cells = {name: getattr(clip, name) for name in _LABELS}
            cells["path"] = extraction.file_name(clip.id)
            table[clip.id] = {name: cell for name, cell in cells.items() if cell}
        return table

    def _listed(self) -> _Table:
        """Return the manifest that is in the folder, or nothing if it is absent or no manifest."""
        try:
            header, lines = tables.read_table(self.path, _LABELS)
        except JaxsltError:
            return {}
        rows = (zip(header, cells, strict=True) for _, cells in lines)
        filled = ({name: cell for name, cell in row if cell} for row in rows)
        return {row.get("id", ""): row for row in filled}

    def _is_ours(self) -> bool:
        """Tell whether this same command wrote the manifest, and nobody has edited it since."""
        try:
            stamp = extraction.origin_file(self.path).read_bytes()
            return stamp == self._stamp(self.path.read_bytes())
        except OSError:
            return False

    def _stamp(self, content: bytes) -> bytes:
        # The paths are relative, so that the folders may move together.
        names = [self._spec.paths[0].resolve()]
        if root := self._spec.config.root:
            names.append(Path(root).resolve())
        with contextlib.suppress(ValueError):  # On Windows, they may be on another drive.
            names = [Path(os.path.relpath(path, self.path.parent.resolve())) for path in names]
        columns = {k: x for k, x in msgspec.structs.asdict(self._spec.columns).items() if x}
        command = json.dumps([[path.as_posix() for path in names], columns], sort_keys=True)
        return f"{_VERSION} {hashlib.sha256(command.encode() + content).hexdigest()}".encode()


def _contains(table: _Table, other: _Table) -> bool:
    """Tell whether `table` has every filled cell of `other`."""
    return all(row.items() <= table.get(name, {}).items() for name, row in other.items())


def _extends(table: _Table, other: _Table) -> bool:
    """Tell whether `table` has the same rows as `other`, with the same cells or more."""
    return table.keys() == other.keys() and _contains(table, other)
