"""The checksums of PHOENIX14T's real pami0 features, of which other versions circulate."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from jaxslt import files

# As recorded by the sign-language-processing/reproduction project.
SHA256 = {
    "phoenix14t.pami0.train": "196842893dd43c98a5574132dceccf50f3e8f95af853042377cf05519757a773",
    "phoenix14t.pami0.dev": "5be78d8488eaa4400e3bfcac1cf9096f7932595e4b5116eab53c19024693c6e6",
    "phoenix14t.pami0.test": "068c85c2f675e21ce0e6e4e9d419bc63fac7f43678783a7e5eb452ecb38c566a",
}


def _sha256(path: Path) -> str:
    """Return a file's hash. It is cached, because hashing gigabytes would delay every start."""
    identity = hashlib.sha256(repr((path.resolve(), files.stamp(path))).encode()).hexdigest()
    memo = files.cache_folder() / "checksums" / identity
    with contextlib.suppress(OSError):
        return memo.read_text()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    files.write(memo, digest)
    return digest


def differences(paths: Sequence[Path]) -> list[str]:
    """Return a warning for each file that has a published file's name, and other contents."""
    return [
        f"{path} is not the published file of that name: its SHA-256 is {digest}, not "
        f"{SHA256[path.name]}. A public mirror with other contents gives about 11 BLEU."
        for path in paths
        if path.name in SHA256 and path.is_file() and (digest := _sha256(path)) != SHA256[path.name]
    ]
