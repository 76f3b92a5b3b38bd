"""Reads, checks and batches clips and their sentences. It uses NumPy, and no JAX."""
