"""The paper's network: a Transformer whose dense layers are Gaussian, and whose units compete."""
