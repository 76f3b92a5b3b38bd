"""Scores of translations. No JAX."""
