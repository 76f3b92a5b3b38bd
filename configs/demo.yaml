# The real model, small, on a synthetic corpus that is generated into the run folder.
data:
  synthetic: true
model:
  width: 64
  heads: 4
  feed_forward: 128
  dropout: 0.1
train:
  steps: 400
  buckets: 1
  learning_rate: 0.003
  validate_every: 100
