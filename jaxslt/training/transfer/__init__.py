"""Starts a run from another model's weights, words, clips or sentences."""
