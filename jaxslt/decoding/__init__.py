"""From a model and a clip to tokens: the posterior predictive, and search over it."""
