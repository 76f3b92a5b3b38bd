seed: 1
data:
  folder: null
  train: train.tsv
  dev: dev.tsv
  test: test.tsv
  root: null
  columns:
    id: null
    path: null
    text: null
    gloss: null
    signer: null
    start: null
    end: null
    split: null
  fps: null
  synthetic: false
  source: frames
  max_frames: 400
  stride: 1
  pool: false
  standardize: false
  pose:
    components:
    - body
    - left_hand
    - right_hand
    normalize: true
    layout: null
    min_confidence: 0.0
    sort_hands: false
    relative: false
    velocities: false
    bones: false
    aspect_ratio: null
    detect_mirroring: true
  augment:
    tempo: 0.0
    rotation: 0.0
    scale: 0.0
    shift: 0.0
    mirror: 0.0
    hand_rotation: 0.0
    hand_dropout: 0.0
    resting_hand: 0.0
  replay:
    train: null
    root: null
    columns:
      id: null
      path: null
      text: null
      gloss: null
      signer: null
      start: null
      end: null
      split: null
    fps: null
text:
  level: word
  subwords: 2000
  lowercase: false
  vocabulary: null
  bleu_tokenizer: auto
  subword_dropout: 0.0
  cut_vocabulary: false
model:
  width: 16
  heads: 2
  feed_forward: 32
  convolutions: 1
  convolution_frames: 3
  frame_pool: 1
  encoder_layers: 0
  decoder_layers: 1
  dropout: 0.2
  source_dropout: 0.0
  target_dropout: 0.0
  weights: gaussian
  initial_means: paper
  initial_sigma: null
  activation: lwta
  competitors: 4
  train_temperature: 1.67
  inference_temperature: 0.01
  encoder_attention_scale: 0.125
  feed_forward_scale: 0.2
  frame_activation: null
  frame_norm_first: false
  word_activation: relu
  logits_bias: true
  precision: float32
  pretrained: null
  rank: null
  update_sigma: 0.02
kl:
  form: normalized
  scale: 1.0
  prior_scale: 1.0
  factors:
    frames: 0.1
    attention: 1.0
    expand: 0.01
    contract: 1.0
    logits: 0.001
  repeats:
    frames: 1.0
    attention: 14.0
    expand: 42.0
    contract: 42.0
    logits: 1.0
  winner_factor: 100.0
  updates:
    factor: 0.01
    prior_scale: 0.05
  parent:
    prior: none
    factor: 1.0
train:
  steps: 500
  epochs: 500
  batch_size: 8
  accumulate: 1
  buckets: 6
  optimizer: adam
  learning_rate: 0.01
  rates:
    input: 1.0
    encoder: 1.0
    ctc_head: 1.0
    bridge: 1.0
    text_encoder: 1.0
    embeddings: 1.0
    decoder: 1.0
    sigma: 1.0
  freeze: []
  freeze_statistics: false
  warmup: 0
  decay: none
  betas:
  - 0.9
  - 0.998
  weight_decay: 0.0
  decoupled_weight_decay: 0.0
  label_smoothing: 0.0
  moving_average: 0.0
  ctc_weight: 2.0
  ctc_labels: auto
  segmenter_steps: 0
  keep_segmenter: false
  validate_every: 500
  select_by: bleu4
  plateau:
    factor: 0.8
    patience: 6
    min_learning_rate: 1.0e-05
  init_from: null
  init_parts: []
  distilled: null
  tensorboard: false
decode:
  samples: 4
  weights: mean
  deterministic: false
  beam: 4
  alpha: 1.0
  max_length: 6
  block_repeats: 0
  ctc_weight: 0.3
  seed: 0
  batch_size: 32
