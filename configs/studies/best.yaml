title: The best recipe and its baseline
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: best
  baseline: best-baseline
