# Needs --set data.train=MANIFEST, with a signer for each clip (see docs/how-to/run-a-study.md).
title: Adapting the poses recipe to a new signer
seeds: [1]
folds: signer
new_sentences: {every: 5, first: 3}
adapt_on: 20
adaptations:                  # `jaxslt adapt`, with these config keys
  adapt: {}                   # the parent's posterior is the prior
  distance: {kl.parent.prior: distance}
  plain: {kl.parent.prior: none}
  replay: {replay: true}      # mixes in the fold's training clips
variants:
  poses: poses
