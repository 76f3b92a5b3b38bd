"""Finds the sentences of a long recording or a stream."""
