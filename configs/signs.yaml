# Our recipe for isolated signs, as a dictionary holds them: one sign a clip, and few clips a sign.
# Its encoder fits `poses` and `t5-poses`. See docs/how-to/adapt-a-model.md.
base: poses
data:
  augment:  # Milder than in `poses`, because many signs differ only in a detail of one hand.
    scale: 0.2
    mirror: 0.1
    hand_rotation: 8
    hand_dropout: 0.05
    resting_hand: 0.0
model:
  target_dropout: 0.0
  initial_sigma: 0.003
train:
  steps: 6000
  batch_size: 64
  learning_rate: 0.006
  decoupled_weight_decay: 0.15
  ctc_weight: 0.0  # A single sign needs no alignment.
  segmenter_steps: 0
  validate_every: 6000
  select_by: sentence_accuracy
decode:
  weights: mean
  ctc_weight: 0.0
