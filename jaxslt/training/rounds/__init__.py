"""Rounds of self-training, in which a model labels its own data between steps of training."""
