# Needs --set data.train=MANIFEST and data.root (see docs/results/real-signing.md).
title: The poses recipe on MSL4Emergency
seeds: [1, 2, 3]
folds: fold
variants:
  stochastic: &stochastic
    base: poses
    data: {fps: 15, pose: {layout: body_hands}}
    text: {bleu_tokenizer: none}  # The corpus puts spaces between its words, so scores count words.
    train: {segmenter_steps: 0}   # No score needs a segmenter.
  baseline:
    <<: *stochastic
    base: poses-baseline
