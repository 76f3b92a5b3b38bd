"""Tells whether this machine has a GPU for us. It needs no JAX, which takes long to import."""

import os

_DRIVER_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so")


def is_offered() -> bool:
    """Tell whether the machine has an NVIDIA GPU that the user has not hidden from JAX."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return False
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return any(map(os.path.exists, _DRIVER_FILES))
