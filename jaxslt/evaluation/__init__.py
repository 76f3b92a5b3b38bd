"""Measures how good translations are: scores, significance, tuning and diagnosis."""
