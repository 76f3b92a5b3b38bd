# The tiny reference model, in SignJoey's keys.
data: {train: a, dev: b, test: c, level: word, max_sent_length: 400, feature_size: 12}
training:
  recognition_loss_weight: 0
  kl_weight: 1
  optimizer: adam
  learning_rate: 0.001
  betas: [0.9, 0.998]
  batch_size: 32
  validation_freq: 80
  scheduling: plateau
  patience: 6
  decrease_factor: 0.8
  learning_rate_min: 0.00001
  translation_max_output_length: 6
model:
  embed_initializer: xavier
  inference_sample_size: 4
  encoder:
    <<: &side
      type: transformer
      num_layers: 2
      num_heads: 2
      hidden_size: 16
      ff_size: 32
      bayesian_attention: true
      bayesian_feedforward: true
      activation: lwta
    embeddings: {embedding_dim: 16, norm_type: batch, bayesian: true, activation_type: lwta}
  decoder:
    <<: *side
    bayesian_output: true
    embeddings: {embedding_dim: 16, norm_type: batch}
