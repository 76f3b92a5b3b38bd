# Our recipe for a few hundred clips with glosses. It cuts their signs out, and joins them anew.
# See docs/how-to/start-from-a-dictionary.md.
base: poses
data:
  augment:  # Milder than in `poses`, because hundreds of signs must be told apart.
    rotation: 6
    scale: 0.15
    hand_rotation: 8
    resting_hand: 0.1
  stitching:
    from_clips: true
    random_signs: 0.7  # Most signs are in only one sentence, and must be learnt apart from it.
model:
  frame_pool: 4
train:
  steps: 5000
  learning_rate: 0.006
  decoupled_weight_decay: 0.15
  validate_every: 5000
  rounds:
    after: 0.2
