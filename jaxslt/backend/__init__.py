"""How JAX runs: compilation, devices, memory, and the fast forms of the model's operations."""
