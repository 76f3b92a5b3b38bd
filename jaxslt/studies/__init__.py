"""Trains several variants over several seeds, and writes their scores as tables and figures."""
