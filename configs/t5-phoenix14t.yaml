# `t5-gloss2text` for SignJoey's PHOENIX14T annotations, with a T5 that has learnt to write German.
# See docs/results/language-model.md.
base: t5-gloss2text
data:
  folder: data
  train: phoenix14t.train
  dev: phoenix14t.dev
  test: phoenix14t.test
text:
  cut_vocabulary: true
model:
  pretrained: google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4
  rank: 64
  dropout: 0.1
train:
  epochs: 12
  batch_size: 32
  buckets: 5
  learning_rate: 0.02
  rates:
    embeddings: 0.25
  freeze: []
  warmup: 50
  label_smoothing: 0.2
decode:
  lookahead: null
  max_length: 60
  block_repeats: 6
