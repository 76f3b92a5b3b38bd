"""Variants × seeds, and the paper's tables and figure for them."""
