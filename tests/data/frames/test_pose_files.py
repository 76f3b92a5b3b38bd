import json
import sys

import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Location, Span
from jaxslt.data.frames.readers import read_signal
from jaxslt.preparation import extraction
from tests.helpers import POSE_SIZES, openpose_person, pose_bytes, snapshot

DEFAULT = PoseConfig()


def features(tmp_path, content, config=DEFAULT, span=None):
    (tmp_path / "a.pose").write_bytes(content)
    return read_signal(Location(tmp_path / "a.pose", span=span), config).values


def test_components_are_picked_by_name(tmp_path):
    config = PoseConfig(components=("body", "face", "left_hand", "right_hand"))
    plain = features(tmp_path, pose_bytes(POSE_SIZES | {"FACE_LANDMARKS": 468}), config)
    refined = {"FACE_LANDMARKS": 478, "POSE_WORLD_LANDMARKS": 33} | POSE_SIZES
    assert plain.shape == (4, 2 * 543)
    np.testing.assert_array_equal(features(tmp_path, pose_bytes(refined), config), plain)
    with pytest.raises(JaxsltError, match="lacks the 468 points of face"):
        features(tmp_path, pose_bytes(), config)


def test_normalising_removes_place_and_size(tmp_path):
    near = features(tmp_path, pose_bytes(scale=300, shift=50))
    np.testing.assert_allclose(near, features(tmp_path, pose_bytes()), atol=1e-4)
    points = near.reshape(4, -1, 2)
    assert np.median(np.linalg.norm(points[:, 11] - points[:, 12], axis=1)) == pytest.approx(1)


def test_missing_points_and_empty_frames_are_zero(tmp_path):
    hands = features(tmp_path, pose_bytes(hide=np.s_[:, :, 33:54]))
    assert not hands[:, 66:108].any() and hands[:, :66].all()
    assert features(tmp_path, pose_bytes(hide=1)).any(1).tolist() == [True, False, True, True]
    with pytest.raises(JaxsltError, match="Nobody was found"):
        features(tmp_path, pose_bytes(hide=...))


def test_a_reduced_holistic_pose_is_normalised_by_its_own_shoulders(tmp_path):
    (tmp_path / "a.pose").write_bytes(pose_bytes(POSE_SIZES | {"POSE_LANDMARKS": 8}))
    kind, values, *_ = read_signal(Location(tmp_path / "a.pose"), DEFAULT)
    assert (kind, values.shape) == ("holistic_reduced", (4, 100))
    assert np.median(np.linalg.norm(values[:, :2] - values[:, 2:4], axis=1)) == pytest.approx(1)
    with pytest.raises(JaxsltError, match="13 points of POSE_LANDMARKS"):
        features(tmp_path, pose_bytes(POSE_SIZES | {"POSE_LANDMARKS": 13}))


def test_times_cut_a_pose(tmp_path):
    raw, content = PoseConfig(normalize=False), pose_bytes(frames=20)
    part = features(tmp_path, content, raw, Span(0.5, 1.2, "seconds"))
    np.testing.assert_array_equal(part, features(tmp_path, content, raw)[5:12])
    with pytest.raises(JaxsltError, match="has 20 frames"):
        features(tmp_path, content, raw, Span(500, 1200, "seconds"))


def test_openpose_follows_the_signer_past_a_second_person(tmp_path):
    signer, other = openpose_person(100, 200), openpose_person(700, 80)
    frames = [[signer, other], [other, signer], [], [other], *[[signer]] * 7]
    for number, people in enumerate(frames):  # Unpadded numbers, so 10 sorts before 2 as text.
        (tmp_path / f"clip_{number}.json").write_text(json.dumps({"people": people}))
    kind, values, *_ = read_signal(Location(tmp_path), PoseConfig(("body",), normalize=False))
    wanted = np.reshape(signer["pose_keypoints_2d"], (25, 3))[:, :2].ravel()
    assert kind == "openpose"
    np.testing.assert_allclose(
        values, [wanted * (signer in people) for people in frames], rtol=1e-6
    )


@pytest.fixture
def estimator(tmp_path, monkeypatch):
    """Stands in for video_to_pose: a "video" is a .pose file, and each call is noted."""
    program, calls = tmp_path / "estimator", tmp_path / "calls"
    program.write_text(
        f"#!{sys.executable}\nimport shutil, sys\nopen({str(calls)!r}, 'a').write('x')\n"
        "if open(sys.argv[4], 'rb').read() == b'bad': sys.exit('cannot decode')\n"
        "shutil.copy(sys.argv[4], sys.argv[6])\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("JAXSLT_VIDEO_TO_POSE", str(program))
    return calls


def test_extract_goes_past_a_bad_video_and_resumes(cli, estimator, tmp_path):
    videos, out = tmp_path / "videos", tmp_path / "poses"
    videos.mkdir()
    contents = {"a b;$x.MP4": pose_bytes(), "bad.mp4": b"bad", "empty.mov": pose_bytes(hide=...)}
    for name, content in contents.items():
        (videos / name).write_bytes(content)
    err = cli("extract", videos, "--out", out, code=1).err
    assert "cannot decode" in err and "Nobody was found" in err and "1 of 3" in err
    for name in ("bad.mp4", "empty.mov"):
        (videos / name).write_bytes(pose_bytes(frames=5))
    cli("extract", videos, "--out", out)
    assert estimator.read_text() == "x" * 5
    report = json.loads(cli("data", "check", out / "videos.tsv", "--json", code=1).out)
    assert (report["frames"], len(report["problems"])) == (14, 1)  # It has no sentences.


def test_extract_cuts_by_a_manifest_and_stays_in_its_folder(cli, estimator, tmp_path):
    (tmp_path / "long.mp4").write_bytes(pose_bytes(frames=30))
    table, out = tmp_path / "clips.csv", tmp_path / "deep" / "poses"
    for end, frames in ((1, 25), (0.5, 20)):
        table.write_text(f"id,video,start,end,text\n../up,long,0,{end},hi\n007,long,1.5,3,ho\n")
        cli("extract", table, "--out", out)
        assert json.loads(cli("data", "check", out / "clips.tsv", "--json").out)["frames"] == frames
    assert estimator.read_text() == "x"
    assert {path.parent for path in (tmp_path / "deep").rglob("*.pose")} == {out, out / ".origins"}
    (tmp_path / "dev.csv").write_text("id,video,start,end\n007,long,0,1\n")
    assert "is another clip" in cli("extract", tmp_path / "dev.csv", "--out", out, code=1).err
    assert extraction.file_name("a/b") != extraction.file_name("a_b") == "a_b.pose"


@pytest.mark.parametrize("ids", [("1", "1"), ("1", "2")])
def test_extract_keeps_another_signers_poses_and_manifest(cli, estimator, tmp_path, ids):
    for signer, name, frames in zip(("ann", "bob"), ids, (4, 5), strict=True):
        (tmp_path / signer / "videos").mkdir(parents=True)
        (tmp_path / signer / f"videos/{name}.mp4").write_bytes(pose_bytes(frames=frames))
    cli("extract", tmp_path / "ann/videos", "--out", out := tmp_path / "poses")
    before = snapshot(out)
    assert "would be lost" in cli("extract", tmp_path / "bob/videos", "--out", out, code=1).err
    assert snapshot(out) == before


def test_extract_keeps_the_labels_that_a_user_filled_in(cli, estimator, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    (videos / "a.mp4").write_bytes(pose_bytes())
    command = ("extract", videos, "--out", tmp_path / "poses")
    cli(*command)
    manifest, labelled = tmp_path / "poses/videos.tsv", "id\tpath\ttext\na\ta.pose\thello\n"
    manifest.write_text(labelled)
    cli(*command)
    (videos / "b.mp4").write_bytes(pose_bytes())
    assert "has been edited" in cli(*command, code=1).err
    assert manifest.read_text() == labelled and not (tmp_path / "poses/b.pose").exists()
    assert "also an input" in cli("extract", manifest, "--out", manifest.parent, code=1).err


def test_a_wrongly_named_estimator_is_reported(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSLT_VIDEO_TO_POSE", str(tmp_path / "absent"))
    (tmp_path / "a.mp4").write_bytes(b"video")
    assert "Unset JAXSLT_VIDEO_TO_POSE" in cli("extract", tmp_path, "--out", tmp_path, code=1).err


@pytest.mark.parametrize("fault", ["same size", "no origin", "no video"])
def test_extract_never_lends_a_clip_another_clips_poses(cli, estimator, tmp_path, fault):
    for signer, shift in (("ann", 0), ("bob", 1)):
        (tmp_path / signer).mkdir()
        (tmp_path / signer / "hello.mp4").write_bytes(pose_bytes(shift=shift))
        (tmp_path / f"{signer}.csv").write_text(f"id,path\nhello,{signer}/hello.mp4\n")
    cli("extract", tmp_path / "ann.csv", "--out", out := tmp_path / "poses")
    if fault == "no origin":
        (out / ".origins/hello.pose").unlink()
    if fault == "no video":
        (tmp_path / "bob/hello.mp4").unlink()
    assert "is another clip" in cli("extract", tmp_path / "bob.csv", "--out", out, code=1).err
    (tmp_path / "ann/hello.mp4").unlink()
    cli("extract", tmp_path / "ann.csv", "--out", out)
