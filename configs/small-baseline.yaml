# `small` with ordinary weights and ReLU.
base: small
model:
  weights: ordinary
  activation: relu
  encoder_attention_scale: 1.0
  feed_forward_scale: 1.0
  frame_norm_first: true
  logits_bias: false
