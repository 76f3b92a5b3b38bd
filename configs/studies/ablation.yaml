# All four start alike: Xavier's bounds are also those of ordinary weights.
title: Gaussian weights and competing units, gloss to text on PHOENIX14T
seeds: [1, 2, 3]
samples: []
confidence: false
tune: true
variants:
  Gaussian LWTA:
    base: gloss2text
    model: {weights: gaussian, activation: lwta, initial_means: xavier}
  Gaussian ReLU:
    base: gloss2text
    model: {weights: gaussian, activation: relu, initial_means: xavier}
  ordinary LWTA:
    base: gloss2text
    model: {weights: ordinary, activation: lwta, initial_means: xavier}
  ordinary ReLU:
    base: gloss2text
    model: {weights: ordinary, activation: relu, initial_means: xavier}
