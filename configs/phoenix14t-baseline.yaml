# The paper's baseline: the same size and schedule, with ordinary weights and ReLU.
base: phoenix14t
model:
  weights: ordinary
  activation: relu
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  frame_norm_first: true
  logits_bias: false
