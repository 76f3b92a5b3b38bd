import platform
import subprocess
import sys

import pytest

# Leaves 2,000 small holes and a large one, and reports what the next blocks of each size reuse.
PROGRAM = """
import ctypes, sys
from jaxslt.backend import allocator
allocator.restart_tuned()
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
blocks = [libc.malloc(size) for size in [8000] * 4000 + [2**26, 2**22]]
for block in blocks[::2]:
    libc.free(block)
if sys.argv[1] == "plug":
    allocator.plug_holes()
small = {libc.malloc(8000) for _ in range(1000)} & set(blocks[:4000])
print(len(small), libc.malloc(2**25) < blocks[-1])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Tunes glibc alone.")
def test_small_holes_are_plugged_and_large_ones_stay_in_use(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)

    def reused(mode):
        return subprocess.check_output([sys.executable, "-c", PROGRAM, mode], text=True).split()

    assert int(reused("leave")[0]) > 500
    assert reused("plug") == ["0", "True"]
