# `gloss2text` for SignJoey's PHOENIX14T annotations, with the search that was best on its dev set.
# See docs/how-to/phoenix14t.md.
base: gloss2text
data:
  folder: data
  train: phoenix14t.train
  dev: phoenix14t.dev
  test: phoenix14t.test
decode:
  alpha: 1.9
  max_length: 40
  block_repeats: 3
