title: Gloss to text
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: gloss2text
  baseline: gloss2text-baseline
