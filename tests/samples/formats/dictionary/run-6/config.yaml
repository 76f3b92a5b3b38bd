seed: 1
data:
  folder: null
  train: null
  dev: null
  test: null
  dictionary: /corpus/signs
  sentences: /corpus/sentences.tsv
  untranslated: /corpus/clips.tsv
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
  fps: 10.0
  synthetic: false
  source: frames
  max_frames: null
  stride: 1
  pool: false
  standardize: true
  pose:
    components:
    - body
    - left_hand
    - right_hand
    normalize: true
    layout: hands
    min_confidence: 0.0
    sort_hands: true
    relative: true
    velocities: true
    bones: true
    aspect_ratio: null
    detect_mirroring: false
    parts: []
    units: null
  augment:
    tempo: 0.35
    rotation: 12.0
    scale: 0.3
    shift: 0.2
    mirror: 0.0
    hand_rotation: 18.0
    hand_dropout: 0.15
    resting_hand: 0.4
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
  stitching:
    from_clips: true
    share: 0.6
    substitution: 0.15
    random_signs: 0.1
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
  feed_forward: 16
  convolutions: 1
  convolution_frames: 5
  frame_pool: 2
  encoder_layers: 0
  decoder_layers: 1
  dropout: 0.1
  source_dropout: 0.0
  target_dropout: 0.3
  weights: gaussian
  initial_means: xavier
  initial_sigma: 0.01
  activation: lwta
  competitors: 4
  train_temperature: 1.67
  inference_temperature: 1.67
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  frame_activation: relu
  frame_norm_first: true
  word_activation: relu
  logits_bias: true
  precision: tensorfloat32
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
  steps: 12
  epochs: null
  batch_size: 8
  accumulate: 1
  buckets: 1
  optimizer: muon
  learning_rate: 0.004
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
  warmup: 2
  decay: linear
  betas:
  - 0.9
  - 0.998
  weight_decay: 0.0
  decoupled_weight_decay: 0.0
  label_smoothing: 0.1
  moving_average: 0.98
  ctc_weight: 5.0
  ctc_labels: auto
  segmenter_steps: 0
  keep_segmenter: false
  validate_every: 1500
  select_by: wer
  plateau:
    factor: 1.0
    patience: 6
    min_learning_rate: 1.0e-05
  rounds:
    count: 2
    after: 0.5
    kept: 0.8
    choose_by: confidence
  init_from: null
  init_parts: []
  distilled: null
  tensorboard: false
decode:
  samples: 4
  weights: sampled
  search_with_means: false
  deterministic: false
  beam: 4
  alpha: 2.0
  lookahead: null
  max_length: null
  block_repeats: 0
  ctc_weight: 0.3
  seed: 0
  batch_size: 32
