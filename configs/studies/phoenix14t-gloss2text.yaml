title: Gloss to text on PHOENIX14T
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: phoenix14t-gloss2text
  baseline:
    base: phoenix14t-gloss2text
    model: {weights: ordinary, activation: relu}
    decode: {alpha: 2.0}
