import os
import select
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

# It is silent until it gets a line.
PROGRAM = """
import sys
from jaxslt import waiting
waiting._SILENCE = 0.05
with waiting.shown():
    print("first")
    sys.stdin.readline()
    print("end", file=sys.stderr)
"""


def on_the_screen(output):
    """Return the lines that a terminal shows, where a carriage return begins to overwrite one."""
    lines = []
    for line in output.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


@pytest.mark.parametrize("piped", [False, True])
def test_a_silent_terminal_shows_a_line_that_leaves_no_trace(piped):
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE if piped else theirs}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stderr=theirs, **streams) as process:
        output = b""
        while b"Working... " not in output:
            assert select.select([ours], [], [], 300)[0], "The terminal stayed silent."
            output += os.read(ours, 1000)
        printed = process.communicate(b"\n")[0]
    while select.select([ours], [], [], 0.1)[0]:
        output += os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    assert on_the_screen(output.decode()) == (["end", ""] if piped else ["first", "end", ""])
    assert printed == (b"first\n" if piped else None)
