# The paper's supplement, on the pami0 features. Every key of a study is here.
title: The paper's setting on PHOENIX14T
note: ""                      # a caveat, which stands above the tables and in each LaTeX caption
seeds: [1, 2, 3, 4, 5]
measure: all                  # `scores` leaves out ensembles, samples, confidence and timing
samples: [1, 4, 16]           # the numbers of samples to score, as in the paper's Table 1; [] for none
tune: true                    # choose each run's beam and alpha on dev; false keeps its config's
examples: 8                   # how many translations of each variant to show
baselines: false              # add each variant with ordinary weights and ReLU
sweep: {}                     # config keys with values to try, as in model.competitors: [2, 4, 8]
folds: null                   # `signer` or another column of data.train: hold out each of its values in turn
new_sentences:                # in folds, keep some of the sorted sentences out of training:
  every: null                 # one in so many,
  first: 1                    # starting with this one
  word: null                  # and every sentence that has this word
adaptations: {}               # in folds, ways to adapt each run to its held-out signer; see adapt.yaml
adapt_on: 20                  # clips of that signer
variants:                     # a config's name or file, or `base` with the keys that differ
  stochastic: phoenix14t
  baseline: phoenix14t-baseline
