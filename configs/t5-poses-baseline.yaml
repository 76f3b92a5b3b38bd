# `t5-poses` with ordinary weights and ReLU.
base: t5-poses
model:
  weights: ordinary
  activation: relu
