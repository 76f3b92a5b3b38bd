"""Sign language translation with the stochastic Transformer of Voskou et al. (ICCV 2021).

The names in `__all__` are the Python interface; every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxslt.errors import JaxsltError

if TYPE_CHECKING:
    from jaxslt.inference.translations import Translation, Word
    from jaxslt.inference.translator import Translator
    from jaxslt.model.lwta import LWTA
    from jaxslt.model.noise import Noise
    from jaxslt.model.posterior import GaussianDense, weight_kl

__all__ = [
    "LWTA",
    "GaussianDense",
    "JaxsltError",
    "Noise",
    "Translation",
    "Translator",
    "Word",
    "weight_kl",
]

# Imported on first use, so that `jaxslt --help` does not wait for JAX.
_HOMES = {
    "GaussianDense": "jaxslt.model.posterior",
    "LWTA": "jaxslt.model.lwta",
    "weight_kl": "jaxslt.model.posterior",
    "Noise": "jaxslt.model.noise",
    "Translator": "jaxslt.inference.translator",
    "Translation": "jaxslt.inference.translations",
    "Word": "jaxslt.inference.translations",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxslt' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
