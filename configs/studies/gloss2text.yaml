title: Gloss to text on PHOENIX14T
seeds: [1, 2, 3]
samples: []
confidence: false
variants:
  stochastic: gloss2text
  baseline: gloss2text-baseline
