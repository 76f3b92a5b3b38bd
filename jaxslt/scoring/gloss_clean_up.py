"""The clean-up that a corpus's official script applies to glosses before it scores them."""

import re
from typing import Literal

CleanUp = Literal["none", "phoenix2014"]

# PHOENIX-2014's evaluation script (Koller, Forster and Ney, 2015) edits a CTM file, which has one
# gloss on each line. So its rules for neighbouring glosses never apply, and they are not here.
_PHOENIX_2014 = (
    (r"loc-|cl-|qu-|poss-|lh-|__(EMOTION|PU|LEFTHAND)__", ""),
    (r"S0NNE", "SONNE"),
    (r"HABEN2", "HABEN"),
    (r"ZEIGEN$", "ZEIGEN-BILDSCHIRM"),
    (r"(?<=[A-Z]{2})RAUM|-PLUSPLUS", ""),
    (r".*__EPENTHESIS__.*", ""),
)


def cleaned(glosses: str, clean_up: CleanUp) -> str:
    """Return a sentence's glosses as the named corpus scores them."""
    if clean_up == "none":
        return glosses
    kept = []
    for gloss in glosses.split():
        for pattern, replacement in _PHOENIX_2014:
            gloss = re.sub(pattern, replacement, gloss)
        kept.append(gloss)
    return " ".join(filter(None, kept))
