"""What users keep: run folders, their checkpoints, and model files."""
