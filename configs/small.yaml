# The paper's model at a quarter of its width, for minutes on a CPU.
# See docs/results/translation.md.
data:
  folder: data/phoenix-frames
  train: train.tsv
  dev: dev.tsv
  test: test.tsv
  stride: 2
model:
  width: 128
  heads: 4
  feed_forward: 512
train:
  steps: 4000
  validate_every: 500
  plateau:
    factor: 1.0
decode:
  weights: mean
  max_length: 30
