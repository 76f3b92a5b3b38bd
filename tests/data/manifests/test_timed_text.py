"""Recordings with subtitles or ELAN tiers, timestamps, and folders of frames."""

import json
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pysubs2
import pytest
from matplotlib import image
from pympi.Elan import Eaf

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.schema import Columns, DataConfig, PoseConfig
from jaxslt.data.clips import Location, Span
from jaxslt.data.frames import video, video_files
from jaxslt.data.manifests.manifests import read_manifest
from jaxslt.reports import subtitling
from tests.helpers import SRT, VTT, WIDTH, load_corpus

CUES = [(80, 280, "It is 1 < 2 & small."), (360, 600, "We paint on Sunday."), (600, 880, "12")]
FRAMES = [range(2, 7), range(9, 15), range(15, 22)]


@pytest.fixture
def recording(tmp_path):
    """25 frames, each of which holds its number."""
    np.save(tmp_path / "film.npy", np.arange(25.0)[:, None].repeat(WIDTH, 1))
    (tmp_path / "film.srt").write_text(SRT)
    (tmp_path / "film.en.vtt").write_text(VTT)
    document = Eaf()
    document.add_linked_file("file:///C:/gone/film.mp4", "./film.mp4", "video/mp4")
    for tier in ("Translation", "Gloss", "Deutsch"):
        document.add_tier(tier, part="S1")
    for start, end, text in CUES:
        document.add_annotation("Translation", start, end, text)
        document.add_annotation("Deutsch", start, end, "satz")
        document.add_annotation("Gloss", start + 100, end, "TWO")
        document.add_annotation("Gloss", start, start + 100, "ONE")
    document.to_file(str(tmp_path / "notes.eaf"))
    return tmp_path


@pytest.mark.parametrize("name", ["film.srt", "film.en.vtt", "notes.eaf"])
def test_cues_cut_their_recording(recording, name):
    found = load_corpus(str(recording / name), DataConfig(fps=25)).checked(references=True)
    assert [clip.text for clip in found.clips] == [text for *_, text in CUES]
    assert [found.read(n)[:, 0].tolist() for n in range(3)] == list(map(list, FRAMES))
    assert "data.fps" in load_corpus(str(recording / name), DataConfig()).problems[0]


def test_tiers_are_chosen(recording):
    clip, _ = read_manifest(recording / "notes.eaf", None, Columns(text="deutsch"))[1]
    assert (clip.text, clip.gloss, clip.signer) == ("satz", "ONE TWO", "S1")
    with pytest.raises(JaxsltError, match=r'Translation, Gloss, Deutsch\. .*"text": "TIER"'):
        read_manifest(recording / "notes.eaf", None, Columns(text="English"))


def test_translations_are_written_at_their_times(cli, trained, recording):
    arguments = ["translate", trained, "--data", recording / "film.srt", "--fps", 25, "--json"]
    arguments += ["--model-fps", 25]
    for form in ("srt", "vtt", "eaf"):
        out = cli(*arguments, "--output", recording / f"out.{form}").out
    said = json.loads(out)["translations"]
    wanted = [(*cue[:2], each["text"]) for cue, each in zip(CUES, said, strict=True)]
    for form in ("srt", "vtt"):
        cues = pysubs2.load(str(recording / f"out.{form}"))
        assert [(cue.start, cue.end, cue.text) for cue in cues] == wanted
    tier = Eaf(str(recording / "out.eaf")).get_annotation_data_for_tier
    assert tier("Translation") == wanted
    assert [float(x) for *_, x in tier("Confidence")] == [round(x["confidence"], 2) for x in said]


def test_elan_gets_glosses_the_video_and_no_overlap(recording):
    (recording / "film.mp4").write_bytes(b"")
    spans = [Span(0.2, 0.6, "seconds"), Span(0.4, 0.8, "seconds")]
    places = subtitling.places([Location(recording / "film.npy", None, s) for s in spans], 25)
    targets = {recording / "film.npy": recording / "o.eaf"}
    subtitling.write(targets, places, ["a <b>", "c"], [1, 1], [[("A", 1, 3)], []])
    document = Eaf(str(recording / "o.eaf"))
    assert document.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "./film.mp4"
    tiers = map(document.get_annotation_data_for_tier, ("Translation", "Translation 2", "Gloss"))
    assert list(tiers) == [[(200, 600, "a <b>")], [(400, 800, "c")], [(240, 320, "A")]]


@pytest.fixture
def estimator(tmp_path, monkeypatch):
    """Stands in for video_to_pose: each point lies at its frame's red value. Calls are noted."""
    program, calls = tmp_path / "estimator", tmp_path / "calls"
    program.write_text(f"""#!{sys.executable}
import sys, av, numpy as np
from pose_format import Pose, pose_header as h
from pose_format.numpy import NumPyPoseBody
open({str(calls)!r}, "a").write("x")
reds = [f.to_ndarray(format="rgb24")[0, 0, 0] for f in av.open(sys.argv[4]).decode(video=0)]
data = np.reshape(reds, (-1, 1, 1, 1)) * np.ones((33, 3))
body = h.PoseHeaderComponent("POSE_LANDMARKS", list(map(str, range(33))), [], [], "XYZC")
header = h.PoseHeader(0.2, h.PoseHeaderDimensions(16, 16, 0), [body])
with open(sys.argv[6], "wb") as file:
    Pose(header, NumPyPoseBody(20, data, np.ones(data.shape[:3]))).write(file)
""")
    program.chmod(0o755)
    monkeypatch.setenv("JAXSLT_VIDEO_TO_POSE", str(program))
    return calls


def reds_of(manifest):
    config = DataConfig(pose=PoseConfig(("body",), normalize=False))
    found = load_corpus(str(manifest), config).checked(references=False)
    return [found.read(index)[:, 0].tolist() for index in range(len(found.clips))]


def test_times_cut_a_video_by_its_timestamps(estimator, tmp_path):
    with av.open(str(tmp_path / "phone.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, pix_fmt="bgr0", width=16, height=16)
        for number, tick in enumerate([*range(0, 60, 3), *range(60, 120)]):  # 10, then 30 a second.
            frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), number, np.uint8), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    table = tmp_path / "clips.csv"
    table.write_text("id,video,start,end\na,phone,0.5,1.5\nb,phone,1.5,2.2\nc,phone,3,4\n")
    evenly = [
        15,
        16,
        16,
        17,
        18,
        18,
        19,
        19,
        20,
        22,
        24,
    ]  # The frames nearest to steps of 0.7/11 s.
    wanted = [[*range(5, 15)], evenly, [*range(50, 80)]]
    for manifest in (table, jaxslt.extract(table, tmp_path / "out").manifest):
        assert reds_of(manifest) == wanted
        clips = load_corpus(str(manifest), DataConfig(pose=PoseConfig(("body",)))).clips
        # The estimator states 20, as a header might.
        assert [clip.fps for clip in clips] == pytest.approx([10, 11 / 0.7, 30], rel=0.01)


def test_a_folder_of_frames_is_a_clip_in_natural_order(estimator, tmp_path):
    (folder := tmp_path / "frames/dev/-a").mkdir(parents=True)
    for number in (9, 10, 100):
        image.imsave(folder / f"images{number}.png", np.full((15, 17, 3), (number, 1, 2), np.uint8))
    (folder / "Thumbs.db").write_bytes(b"")
    table = tmp_path / "corpus.csv"
    table.write_text("name|video|start|end|orth|translation\n-a|-a/1/*.png|-1|-1||=hi\n")
    for _ in range(2):
        done = jaxslt.extract(table, tmp_path / "out", root=tmp_path / "frames")
    assert (done.clips, done.failures, estimator.read_text()) == (1, [], "x")
    assert done.manifest.read_text().split("\n")[1] == "'-a\t'-a.pose\t'=hi\t\t"
    (tmp_path / "direct.csv").write_text("path\nframes/dev/-a\n")
    assert reds_of(done.manifest) == reds_of(tmp_path / "direct.csv") == [[9, 10, 100]]
    assert (
        load_corpus(str(done.manifest), DataConfig(fps=12, pose=PoseConfig(("body",)))).clips[0].fps
        == 12
    )
    whole = jaxslt.extract(tmp_path / "frames", tmp_path / "all").manifest
    assert [clip.id for clip, _ in read_manifest(whole, None, Columns())] == ["dev/-a"]


def test_extracted_clips_have_their_folders_name_as_their_label(estimator, tmp_path):
    for sign in ("kite", "thank you"):
        (folder := tmp_path / "signs" / sign / "1").mkdir(parents=True)
        for number in range(2):
            image.imsave(folder / f"{number}.png", np.full((16, 16, 3), 9, np.uint8))
    done = jaxslt.extract(tmp_path / "signs", tmp_path / "out")
    clips = [clip for clip, _ in read_manifest(done.manifest, None, Columns())]
    assert [(c.id, c.text) for c in clips] == [("kite/1", "kite"), ("thank you/1", "thank you")]


WATCH_IMPORTS = """
import sys, threading
import jaxslt

class Watcher:
    def find_spec(self, name, *rest):
        if threading.current_thread() is not threading.main_thread():
            print(name)

sys.meta_path.insert(0, Watcher())
print(jaxslt.extract(sys.argv[1], sys.argv[2]).failures)
"""


def test_the_threads_that_estimate_poses_import_nothing(estimator, tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(3):
        image.imsave(tmp_path / f"a/{number}.png", np.full((16, 16, 3), 9, np.uint8))
    video_files.write_images(video.images_in(tmp_path / "a"), tmp_path / "b.mkv")
    (tmp_path / "clips.csv").write_text("id,path,start,end\na,a,,\nb,b.mkv,0,0.08\n")
    command = [sys.executable, "-c", WATCH_IMPORTS, tmp_path / "clips.csv", tmp_path / "out"]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == "[]\n"
