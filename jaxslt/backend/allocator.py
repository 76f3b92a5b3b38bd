"""glibc's allocator, tuned for a program that frees and takes the same large buffers every step.

By default those buffers go back to the kernel, which has to zero them again, and they lie in small
pages. The settings are only read when a process starts, so our programs start themselves anew.
"""

import contextlib
import ctypes
import os
import platform
import sys

_TUNABLES = {
    "hugetlb": 1,  # Transparent huge pages.
    "arena_max": 1,
    "mmap_max": 0,
    "trim_threshold": 2**40,
    # Cached crumbs beside a freed buffer would make it just too small for its next use.
    "tcache_count": 0,
    "mxfast": 0,
}
_SETTING = ":".join(f"glibc.malloc.{name}={value}" for name, value in _TUNABLES.items())


def restart_tuned() -> None:
    """Returns only if GLIBC_TUNABLES is set, by us or by the user, or if there is no use in it."""
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        command = [sys.executable, *sys.orig_argv[1:]]
        with contextlib.suppress(OSError):
            os.execve(sys.executable, command, os.environ | {"GLIBC_TUNABLES": _SETTING})


def plug_holes() -> None:
    """Takes the heap's small free blocks out of use for good.

    The compiler leaves thousands, of as many sizes. glibc keeps them in sorted lists, which it
    would walk for every buffer of every step, under the lock of our one arena.
    """
    if os.environ.get("GLIBC_TUNABLES") != _SETTING or platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]
    end = libc.sbrk(0)

    def take_all(size: int) -> list[int]:
        blocks = [libc.malloc(size)]
        while blocks[-1] and blocks[-1] < end:
            blocks.append(libc.malloc(size))
        return blocks

    large = take_all(2**18)  # Held meanwhile, so that only the small ones are left.
    for size in (2**14, 2**10):
        take_all(size)
    for block in large:
        libc.free(block)
