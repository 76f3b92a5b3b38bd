from typing import NamedTuple
class Batch(NamedTuple):
    source: object
    lengths: object
    tokens: object
    rows: object
