# Needs --set data.train=MANIFEST, with a signer for each clip (see docs/how-to/run-a-study.md).
# The word is one of CopyCat's. For another corpus, copy this file and name one of its words.
title: Teaching the poses recipe a new sign
seeds: [1]
folds: signer
new_sentences: {word: snake}
adapt_on: 5
adaptations:
  adapt: {}
  replay: {replay: true}
variants:
  poses: poses
