"""Translates clips with a model: samples the posterior, searches, and gives a confidence."""
