# Our recipe for gloss to text with a pretrained language model.
# See docs/how-to/start-from-a-language-model.md.
data:
  source: gloss
model:
  pretrained: google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
  rank: 32
  dropout: 0.05
train:
  epochs: 4
  batch_size: 16
  buckets: 3
  learning_rate: 0.01  # A share of a pretrained weight's size.
  rates:
    sigma: 0.05
  freeze: [embeddings]
  warmup: 20
  decay: linear
  betas: [0.9, 0.98]
  validate_every: 100000  # Only at the end, where the decay has ended too.
  plateau:
    factor: 1.0
decode:
  search_with_means: true
  lookahead: 3
  batch_size: 64
