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
    share: 0.5
    random_signs: 0.3
train:
  steps: 2000
  buckets: 3
  learning_rate: 0.006
  decoupled_weight_decay: 0.15
  validate_every: 2000
  rounds:
    count: 4
