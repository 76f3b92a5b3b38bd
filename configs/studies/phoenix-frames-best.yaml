# The stride and the search were chosen on dev. The limit on clips is the paper's.
title: The best recipe on PHOENIX-frames
note: PHOENIX-frames is a stand-in for CNN features. Its scores are not comparable with published ones.
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: &stochastic
    base: best
    data: {folder: data/phoenix-frames, stride: 6, pool: true, max_frames: 400}
    decode: {alpha: 1.8, max_length: 40, block_repeats: 3}
  baseline:
    <<: *stochastic
    base: best-baseline
