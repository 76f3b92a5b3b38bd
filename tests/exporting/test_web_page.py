"""Writing the page's folder. These tests need no browser and no network: npm is a small script."""

import io
import json
import os
import re
import sys
import tarfile

import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import PoseConfig
from jaxslt.exporting import npm_packages, web_page
from tests.exporting.web_helpers import card_only, onnx_that_says
from tests.helpers import snapshot

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in for npm is a shell script")


@pytest.fixture(autouse=True)
def registry(tmp_path_factory, monkeypatch):
    """The archive that npm gives for either package. Each file in it holds its own path."""
    folder = tmp_path_factory.mktemp("registry")
    path = folder / "package.tgz"
    needed = (*npm_packages.ONNXRUNTIME.needed, *npm_packages.HOLISTIC.needed)
    with tarfile.open(path, "w:gz") as archive:
        for name in (*needed, "unused.wasm"):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    for name in ("ONNXRUNTIME", "HOLISTIC"):
        checksum = npm_packages._sha512(path.read_bytes())
        monkeypatch.setattr(
            npm_packages, name, getattr(npm_packages, name)._replace(sha512=checksum)
        )
    script = f"#!{sys.executable} -S\nimport shutil, sys\nshutil.copy({str(path)!r}, sys.argv[-1])"
    (folder / "npm").write_text(script)
    (folder / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("JAXSLT_CACHE", str(folder / "cache"))
    return path


def never_built():
    raise AssertionError("The slow part began before the checks were done.")


def test_the_folder_has_all_that_the_page_names_and_nothing_private(tmp_path):
    web_page.write(card_only(), tmp_path, onnx_that_says)
    named = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', (tmp_path / "index.html").read_text())
    for script in tmp_path.glob("*.js"):
        named += re.findall(r'from "(.+)";', script.read_text())
    assert len(named) > 10 and all((tmp_path / name).is_file() for name in named)
    assert "Apache License" in (tmp_path / "holistic/LICENSE.txt").read_text()
    assert "MIT License" in (tmp_path / "onnxruntime/LICENSE.txt").read_text()
    assert not list(tmp_path.rglob("unused.wasm"))
    assert not any(b"private-name" in content for content in snapshot(tmp_path).values())


@pytest.mark.parametrize(("units", "ratio"), [("pixels", None), ("shares", 1.5), (None, 1.5)])
def test_only_a_model_of_shares_has_its_points_stretched(tmp_path, units, ratio):
    model = card_only(pose=PoseConfig(layout="hands", aspect_ratio=1.5), units=units)
    web_page.write(model, tmp_path, onnx_that_says)
    assert json.loads((tmp_path / "settings.json").read_text())["aspectRatio"] == ratio


@pytest.mark.parametrize("components", [("body", "left_hand"), ("face", "left_hand")])
def test_the_face_is_kept_only_for_a_model_that_uses_it(tmp_path, components):
    model = card_only(pose=PoseConfig(components), kind="holistic")
    web_page.write(model, tmp_path, onnx_that_says)
    assert json.loads((tmp_path / "settings.json").read_text())["usesFace"] == (
        "face" in components
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "openpose"}, "takes OpenPose poses"),
        ({"kind": "features"}, "but a page gets MediaPipe"),
        ({"pose": PoseConfig(normalize=False)}, "data.pose.normalize"),
        ({"fps": None}, "`model_fps=25`.$"),
        ({"units": "shares"}, "Give the shape"),
        ({"units": None, "fps": None}, "model_fps.*aspect_ratio"),
    ],
)
def test_a_model_that_a_camera_cannot_feed_is_refused(tmp_path, changes, message):
    with pytest.raises(JaxsltError, match=message):
        web_page.write(card_only(**changes), tmp_path / "site", never_built)
    assert not (tmp_path / "site").exists()


def test_an_earlier_page_is_replaced_without_fetching_again(tmp_path, registry):
    web_page.write(card_only(), tmp_path, onnx_that_says)
    registry.unlink()
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("mine")
    web_page.write(card_only(["fog"]), tmp_path, onnx_that_says)
    assert json.loads((tmp_path / "settings.json").read_text())["known"] == ["fog"]
    assert (tmp_path / ".git/HEAD").read_text() == "mine"


@pytest.mark.parametrize("name", ["index.html", "holistic/notes.txt"])
@pytest.mark.parametrize("has_page", [False, True])
def test_the_users_own_files_and_edits_are_kept(tmp_path, name, has_page):
    if has_page:
        web_page.write(card_only(), tmp_path, onnx_that_says)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(JaxsltError, match=f"{name}. Choose a new folder"):
        web_page.write(card_only(), tmp_path, never_built)
    with pytest.raises(JaxsltError, match="is a file"):
        web_page.write(card_only(), tmp_path / name, never_built)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda archive: archive.write_bytes(b"other"), "does not have the checksum"),
        (lambda archive: archive.unlink(), "could not be fetched"),
        (lambda archive: archive.with_name("npm").unlink(), "Install Node.js"),
    ],
)
def test_a_failed_fetch_writes_nothing(tmp_path, registry, fault, message):
    fault(registry)
    with pytest.raises(JaxsltError, match=message):
        web_page.write(card_only(), tmp_path / "site", never_built)
    assert not (tmp_path / "site").exists() and not (registry.parent / "cache").exists()
