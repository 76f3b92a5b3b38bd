"""Limits on input, well above real corpora, so that absurd input is refused quickly."""

import math
from collections.abc import Sequence

from jaxslt.errors import JaxsltError

FRAMES = 16_384  # Nine minutes at 30 frames a second.
WIDTH = 65_536
VALUES = 2**28  # The values of one array.
CELLS = 2**24  # The cells of one table.
CHARACTERS = 4_000  # The characters of one sentence.
UNPACKED_BYTES = 64 * 2**30


def unpacked_bytes(packed: int) -> int:
    """Return the size to which a compressed file may unpack.

    Real features are a few times larger unpacked. A file made to fill the memory is far larger.
    """
    return min(UNPACKED_BYTES, max(2**28, 200 * packed))


def check_cells(count: int, what: object) -> None:
    if count > CELLS:
        raise JaxsltError(f"{what} has over {CELLS:,} cells, the limit for a table. Split it.")


def check_values(shape: Sequence[int], what: object) -> None:
    if math.prod(shape) > VALUES:
        raise JaxsltError(
            f"{what} has shape {tuple(shape)}, over the limit of {VALUES:,} values. Cut it up."
        )
