title: The small recipe and its baseline
seeds: [1, 2, 3]
variants:
  stochastic: small
  baseline: small-baseline
