# All four start alike: the Xavier bounds of the recipe are also those of ordinary weights.
title: Gaussian weights and competing units, gloss to text on PHOENIX14T
seeds: [1, 2, 3]
measure: scores
variants:
  Gaussian LWTA: phoenix14t-gloss2text
  Gaussian ReLU:
    base: phoenix14t-gloss2text
    model: {activation: relu}
    decode: {alpha: 2.0}
  ordinary LWTA:
    base: phoenix14t-gloss2text
    model: {weights: ordinary}
    decode: {alpha: 2.0}
  ordinary ReLU:
    base: phoenix14t-gloss2text
    model: {weights: ordinary, activation: relu}
    decode: {alpha: 2.0}
