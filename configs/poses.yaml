# Our recipe for points of the hands and body, from a few thousand clips.
# See docs/how-to/recognize-signs.md.
data:
  standardize: true
  pose:
    sort_hands: true
    relative: true
    velocities: true
    bones: true
  augment:
    tempo: 0.35
    rotation: 12
    scale: 0.3
    shift: 0.2
    hand_rotation: 18
    hand_dropout: 0.15
    resting_hand: 0.4
model:
  width: 96
  heads: 4
  feed_forward: 192
  convolutions: 3
  frame_pool: 2
  encoder_layers: 0
  decoder_layers: 1
  dropout: 0.1
  target_dropout: 0.3
  initial_means: xavier
  initial_sigma: 0.01
  inference_temperature: 1.67
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  frame_activation: relu
  frame_norm_first: true
train:
  steps: 1000
  batch_size: 16
  buckets: 2
  optimizer: muon
  learning_rate: 0.004
  warmup: 50
  decay: linear
  label_smoothing: 0.1
  ctc_weight: 5
  segmenter_steps: 600
  validate_every: 1000
  select_by: wer
  plateau:
    factor: 1.0
decode:
  alpha: 2.0
  ctc_weight: 0.3
