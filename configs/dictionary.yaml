# Our recipe for a dictionary of single signs, written sentences and untranslated clips.
# See docs/how-to/start-from-a-dictionary.md.
base: poses-baseline  # See docs/results/dictionary.md for the comparison with the stochastic model.
data:
  stitching:
    from_clips: true
train:
  steps: 1500
  moving_average: 0.98  # The rounds use the average, which is steadier than the latest weights.
  validate_every: 1500
