"""Reads a pretrained T5 from the Hugging Face Hub or a folder. None of its code is run."""
