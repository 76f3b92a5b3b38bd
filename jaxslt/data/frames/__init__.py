"""Turns a row into frames: arrays, pickles, pose files, and videos through the pose estimator."""
