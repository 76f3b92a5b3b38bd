# Our recipe for frame features. See docs/reference/training.md.
base: small
model:
  feed_forward: 256
  encoder_layers: 1
  dropout: 0.1
  source_dropout: 0.1
  inference_temperature: 1.67
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  frame_activation: relu
  frame_norm_first: true
  initial_means: xavier
  initial_sigma: 0.01
train:
  steps: 2500
  batch_size: 64
  optimizer: muon
  learning_rate: 0.006
  warmup: 100
  decay: linear
  label_smoothing: 0.3
  validate_every: 1250
