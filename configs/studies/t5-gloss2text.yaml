title: Gloss to text with a pretrained language model
seeds: [1, 2, 3]
samples: []
variants:
  stochastic: t5-gloss2text
  baseline: t5-gloss2text-baseline
