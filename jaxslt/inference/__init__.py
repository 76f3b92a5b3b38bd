"""Translates clips with a model: samples the posterior, and searches for sentences."""
