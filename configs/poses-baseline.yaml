# `poses` with ordinary weights and ReLU.
base: poses
model:
  weights: ordinary
  activation: relu
