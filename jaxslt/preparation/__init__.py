"""The tools that run before training: they check, split, extract or invent a corpus."""
