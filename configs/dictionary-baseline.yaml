# `dictionary` with ordinary weights and ReLU.
base: dictionary
model:
  weights: ordinary
  activation: relu
train:
  rounds:
    choose_by: confidence  # It has no samples that could disagree.
