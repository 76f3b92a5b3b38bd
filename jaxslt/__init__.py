"""Sign language translation with the stochastic Transformer of Voskou et al. (ICCV 2021).

The names in `__all__` are the Python interface; every submodule is private.
"""

import lazy_loader

# The names of __init__.pyi, each imported on first use, so that `--help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
