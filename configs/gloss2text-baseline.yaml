# `gloss2text` with ordinary weights and ReLU.
base: gloss2text
model:
  weights: ordinary
  activation: relu
