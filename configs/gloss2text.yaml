base: best
data:
  folder: data
  train: phoenix14t.train
  dev: phoenix14t.dev
  test: phoenix14t.test
  source: gloss
  stride: 1
  pool: false
