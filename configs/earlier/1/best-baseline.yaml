# `best` with ordinary weights and ReLU.
base: best
model:
  weights: ordinary
  activation: relu
