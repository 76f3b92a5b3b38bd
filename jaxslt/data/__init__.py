"""Reading, checking and batching clips and sentences. NumPy only."""
