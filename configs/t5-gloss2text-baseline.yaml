# `t5-gloss2text` with ordinary weights.
base: t5-gloss2text
model:
  weights: ordinary
