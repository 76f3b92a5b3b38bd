# Our recipe for gloss to text, on SignJoey's PHOENIX14T annotations.
# See docs/how-to/phoenix14t.md.
base: best
data:
  folder: data
  train: phoenix14t.train
  dev: phoenix14t.dev
  test: phoenix14t.test
  source: gloss
  stride: 1
  pool: false
model:
  encoder_layers: 2
  source_dropout: 0.0
train:
  steps: 3000
  validate_every: 3000  # Greedy search can prefer an earlier step that is worse with a beam.
decode:
  alpha: 1.9
