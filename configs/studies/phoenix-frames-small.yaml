# The paper's method at a quarter of its width, with its limits on clips and sentences.
title: The small recipe on PHOENIX-frames
note: PHOENIX-frames is a stand-in for CNN features. Its scores are not comparable with published ones.
seeds: [1, 2, 3]
variants:
  stochastic: &stochastic
    base: small
    data: {folder: data/phoenix-frames, stride: 2, max_frames: 400}
    decode: {max_length: 30}
  baseline:
    <<: *stochastic
    base: small-baseline
