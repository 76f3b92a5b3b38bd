# PHOENIX14T from its own download, through MediaPipe's points (see docs/how-to/phoenix14t.md).
# The sizes and steps are a guess for 7,096 clips and 2,900 words. They are not tuned.
base: poses
data:
  folder: poses               # what `jaxslt extract --out` wrote
  train: PHOENIX-2014-T.train.corpus.tsv
  dev: PHOENIX-2014-T.dev.corpus.tsv
  test: PHOENIX-2014-T.test.corpus.tsv
model:
  width: 256
  heads: 4
  feed_forward: 512
  frame_pool: 2               # leaves about 7 frames for a gloss
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.2
  target_dropout: 0.1
train:
  steps: 12000                # 54 epochs
  batch_size: 32
  buckets: 4
  learning_rate: 0.002
  warmup: 300
  ctc_weight: 1
  ctc_labels: gloss
  validate_every: 1000
  select_by: bleu4
decode:
  alpha: 1.0
  ctc_weight: 0.0             # the head's labels are glosses, so it has no say in the search
  block_repeats: 3
