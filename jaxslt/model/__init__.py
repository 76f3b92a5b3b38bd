"""The network: pure Flax modules, no I/O.

Axes in shapes: `batch` clips, `frames` source positions, `tokens` target positions, `queries` and
`slots` the two sides of an attention, `beams`, `heads`, `depth` a head's size, `width` the model's,
`units` the U competitors of a block, `blocks`, `words` the vocabulary.
"""
