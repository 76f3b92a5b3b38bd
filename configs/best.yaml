base: small
data:
  stride: 5
  pool: true
model:
  dropout: 0.1
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  inference_temperature: 1.67
train:
  steps: 2000
  batch_size: 64
  buckets: 4
  learning_rate: 0.004
  warmup: 200
  decay: linear
  label_smoothing: 0.1
  validate_every: 500
decode:
  max_length: 50
