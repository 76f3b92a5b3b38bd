"""From a model and a clip to a sentence: samples of the posterior, search, and confidence."""
