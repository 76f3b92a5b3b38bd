# Needs --set data.train=MANIFEST, with a signer for each clip (see docs/how-to/run-a-study.md).
title: The poses recipe on new signers and new sentences
seeds: [1]
folds: signer
new_sentences: {every: 5, first: 3}
variants:
  stochastic: poses
  baseline: poses-baseline
