# All four start alike: the Xavier bounds of `gloss2text` are also those of ordinary weights.
title: Gaussian weights and competing units, gloss to text on PHOENIX14T
seeds: [1, 2, 3]
samples: []
confidence: false
variants:
  Gaussian LWTA: gloss2text
  Gaussian ReLU:
    base: gloss2text
    model: {activation: relu}
    decode: {alpha: 2.0}
  ordinary LWTA:
    base: gloss2text
    model: {weights: ordinary}
    decode: {alpha: 2.0}
  ordinary ReLU: gloss2text-baseline
