# The paper's model at a quarter of its width, for minutes on a CPU.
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
