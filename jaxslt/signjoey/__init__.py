"""All that knows SignJoey, the toolkit that the paper was built on: its configs and checkpoints."""
