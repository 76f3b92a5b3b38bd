# `t5-gloss2text` with ordinary weights, and the learning rate that was best for them on dev.
base: t5-gloss2text
model:
  weights: ordinary
train:
  learning_rate: 0.007
