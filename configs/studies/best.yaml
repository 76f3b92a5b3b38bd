title: The best recipe on PHOENIX-frames
note: PHOENIX-frames is a stand-in for CNN features. Its scores are not comparable with published ones.
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: best
  baseline: best-baseline
