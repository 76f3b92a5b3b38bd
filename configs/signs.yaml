# Our recipe for isolated signs, as a dictionary holds them: one sign a clip, and few clips a sign.
# Its encoder fits `poses` and `t5-poses`. See docs/how-to/adapt-a-model.md.
base: poses
data:
  augment:
    mirror: 0.5
    resting_hand: 0.1  # Many signs differ only in whether they have a second hand.
train:
  steps: 5000
  batch_size: 64
  learning_rate: 0.006
  decoupled_weight_decay: 0.15
  segmenter_steps: 0
  validate_every: 2500
  select_by: sentence_accuracy
decode:
  weights: mean
  ctc_weight: 0.0  # On single signs, the decoder alone is right more often.
