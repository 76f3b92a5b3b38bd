"""The networks and their loss: pure Flax modules, which read and write no files.

Axes in shapes: `batch` clips, `frames` the source's length, `positions` the length of the encoder's
output, `tokens` the target's length, `queries` and `slots` the two sides of an attention, `beams`,
`heads`, `depth` a head's size, `width` the model's, `units` the U competitors of a block, `blocks`,
`words` the vocabulary, and `labels` the CTC head's vocabulary.
"""
