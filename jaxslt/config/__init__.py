"""Configs: their schema, and how they are read from our files and SignJoey's."""
