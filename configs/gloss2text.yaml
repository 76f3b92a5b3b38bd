# Our recipe for gloss to text, on SignJoey's PHOENIX14T annotations (see docs/phoenix14t.md).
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
  initial_means: xavier
  initial_sigma: 0.01
train:
  steps: 3000
  learning_rate: 0.006
  validate_every: 1500
decode:
  alpha: 1.9
