# Our recipe for gloss to text. See docs/reference/training.md.
base: best
data:
  source: gloss
model:
  encoder_layers: 2
  source_dropout: 0.0
train:
  steps: 3000
  validate_every: 3000  # Greedy search can prefer an earlier step that is worse with a beam.
