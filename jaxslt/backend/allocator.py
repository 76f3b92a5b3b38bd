"""Tunes glibc's allocator for a program that frees and takes the same large buffers every step.

By default those buffers go back to the kernel, which has to zero them again, and they lie in small
pages. The settings are only read when a process starts, so our programs start themselves anew.
"""

import contextlib
import os
import sys

from jaxslt.backend import gpu

_TUNABLES = {
    "hugetlb": 1,  # Transparent huge pages.
    "arena_max": 1,  # Further arenas would map each large buffer anew.
    "mmap_max": 0,
    "trim_threshold": 2**40,
    # A small cached block beside a freed buffer would leave that too small for its next use.
    "tcache_count": 0,
}
_SETTING = ":".join(f"glibc.malloc.{name}={value}" for name, value in _TUNABLES.items())


def restart_tuned() -> None:
    """Start this program again with our settings, unless GLIBC_TUNABLES is set already.

    A GPU's host keeps glibc's defaults. Its large buffers are on the GPU, and with our settings
    the threads that prepare batches would all wait for one lock.
    """
    if sys.platform != "linux" or "GLIBC_TUNABLES" in os.environ or gpu.is_offered():
        return
    command = [sys.executable, *sys.orig_argv[1:]]
    with contextlib.suppress(OSError):
        os.execve(sys.executable, command, os.environ | {"GLIBC_TUNABLES": _SETTING})
