"""Scores sentences against references, and reads files of sentences. It does not use JAX."""
