"""Makes sentences to train on by joining single signs, from a dictionary or cut out of clips."""
