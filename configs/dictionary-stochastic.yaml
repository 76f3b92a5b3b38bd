# `dictionary` with Gaussian weights and competing units, whose samples choose the translations.
base: dictionary
model:
  weights: gaussian
  activation: lwta
train:
  rounds:
    choose_by: agreement
