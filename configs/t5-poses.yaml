# The encoder of `poses` in front of a pretrained language model.
# See docs/how-to/start-from-a-language-model.md.
base: poses
text:
  cut_vocabulary: true
model:
  pretrained: google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
  rank: 32
  target_dropout: 0.1
train:
  epochs: 12
  rates:
    text_encoder: 4  # T5's rate is a share of a weight's size, so it must exceed our encoder's.
    decoder: 4
    sigma: 0.25
  freeze: [embeddings]
  ctc_labels: text  # So that the head can help the search.
  validate_every: 100000  # Only at the end, where the decay has ended too.
decode:
  search_with_means: true
