"""How JAX runs: compilation, devices and memory. `cpu.py` holds every trick for CPUs."""
