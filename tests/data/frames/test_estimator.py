"""Which estimator runs, and how jaxslt installs its own. uv is a stand-in here."""

import platform
import sys
import types

import pytest

from jaxslt.data.frames import estimator
from jaxslt.data.frames.estimator import NoEstimator


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def writes(text):
    return f'for last; do :; done; printf "3it [00:01]\\r7it [00:02]" >&2; printf {text} > "$last"'


@pytest.fixture
def uv(tmp_path, monkeypatch):
    """A machine without an estimator. Its uv notes each call, and fails while `offline` exists."""
    monkeypatch.delenv("JAXSLT_VIDEO_TO_POSE", raising=False)
    for name, value in {"HOME": tmp_path, "JAXSLT_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    python = script(tmp_path / "python", writes("ours"))
    program = script(
        tmp_path / "uv",
        f"""PATH=/usr/bin:/bin; echo "$@" >> {tmp_path}/calls; for last; do :; done
if [ "$2" = venv ]; then mkdir -p "$last/bin"; cp {python} "$last/bin"
elif [ -e {tmp_path}/offline ]; then echo "error: no route" >&2; exit 1; fi""",
    )
    monkeypatch.setitem(sys.modules, "uv", types.SimpleNamespace(find_uv_bin=lambda: program))
    return tmp_path / "calls"


def estimated(folder, on_frames=lambda frames: None):
    estimator.run(folder / "a.mp4", folder / "a.pose", "a.mp4", on_frames)
    return (folder / "a.pose").read_text()


def test_it_is_installed_once_and_a_failed_installation_is_repeated(uv, tmp_path, caplog):
    (tmp_path / "offline").touch()
    with pytest.raises(NoEstimator, match="uv says: error: no route"):
        estimated(tmp_path)
    (tmp_path / "offline").unlink()
    counts = []
    assert estimated(tmp_path, counts.append) == estimated(tmp_path) == "ours"
    assert counts == [3, 7]
    assert [call.split()[1] for call in uv.read_text().splitlines()] == ["venv", "pip"] * 2
    assert "MediaPipe Holistic" in caplog.text


def test_a_users_own_estimator_runs_only_if_it_is_named(uv, tmp_path, monkeypatch):
    own = script(tmp_path / "bin/video_to_pose", writes("theirs"))  # It is on the PATH.
    assert estimated(tmp_path) == "ours"
    monkeypatch.setenv("JAXSLT_VIDEO_TO_POSE", str(own))
    assert estimated(tmp_path) == "theirs"
    script(own, "echo 'ImportError: libGL.so.1' >&2; exit 1")
    with pytest.raises(NoEstimator, match=r"cannot start \(ImportError: libGL"):
        estimated(tmp_path)


def test_a_platform_without_an_estimator_is_named(uv, tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "ppc64le")
    with pytest.raises(NoEstimator, match=r"not built for \w+ on ppc64le"):
        estimated(tmp_path)


def test_every_requirement_is_pinned():
    lines = estimator.REQUIREMENTS.read_text().splitlines()
    assert all("==" in line.partition(";")[0] for line in lines if not line.startswith("#"))
