"""Rounds a model's weights, and packs them into few bytes."""
