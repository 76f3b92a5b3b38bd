"""The page in Chromium, with an invented signer in place of Holistic and a model of one answer."""

import io

import av
import numpy as np
import pytest

from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data.frames.pose_files import read_pose_file
from jaxslt.exporting import web_page
from tests.exporting.browsing import (
    chromium,
    keep_and_download,
    outcome,
    sign,
    turn_on_camera,
    visit,
)
from tests.exporting.web_helpers import card_only, constant, onnx_file, onnx_that_says, signer
from tests.helpers import load_corpus

pytestmark = pytest.mark.download

MARKUP = "<b>rain</b>"
SENTENCE = f"{MARKUP} sun"
# One second of rest, two of signing, and then rest again.
SIGNING = [signer(0)] * 10 + [signer(phase) for phase in range(1, 21)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host") / "site"
    model = card_only([MARKUP, "sun"])
    web_page.write(model, folder, lambda: onnx_that_says([4, 5], [0.9, 0.4]))
    return folder


def video_file(seconds):
    content = io.BytesIO()
    with av.open(content, "w", "webm") as container:
        stream = container.add_stream("libvpx", 10, width=64, height=48)
        for _ in range(10 * seconds):
            image = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            container.mux(stream.encode(image))
        container.mux(stream.encode())
    return {"name": "clip.webm", "mimeType": "video/webm", "buffer": content.getvalue()}


def test_from_signing_to_a_corrected_example_on_a_narrow_screen(browser, site, tmp_path):
    with visit(browser, site, SIGNING, viewport={"width": 320, "height": 640}) as page:
        assert page.locator("#known li").all_inner_texts() == [MARKUP, "sun"]
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector("#start")
        assert sign(page) == SENTENCE  # Nothing was pressed at its end.
        assert page.locator("#sentence mark").all_inner_texts() == ["sun"]
        assert page.is_hidden("#slow") and page.is_hidden("#download")
        page.press("#text", "Enter")
        assert sign(page, finishAtImage=20) == SENTENCE
        correction = '=rain, "not" sun ß'
        table = keep_and_download(page, tmp_path, f" {correction}")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.click("#examples li:first-child button")
        assert page.locator("#examples span").all_inner_texts() == [correction]
        track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
        page.keyboard.press("Escape")
        page.wait_for_selector("#camera")
        assert track.evaluate("track => track.readyState") == "ended"

    clips = load_corpus(str(table), DataConfig()).checked(references=True).clips
    assert [(clip.text, clip.fps) for clip in clips] == [(SENTENCE, 10), (correction, 10)]
    assert "\"'=rain" in table.read_text(encoding="utf-8")
    # The long rests are cut off, and the button ended the second sentence after one second.
    assert 24 <= clips[0].frames <= 30 and 13 <= clips[1].frames <= 16
    poses = read_pose_file(tmp_path / f"{clips[0].id}.pose")
    assert list(poses.components) == ["body", "left_hand", "right_hand"]
    wrist = SIGNING[-1]["rightHandLandmarks"][0]
    assert poses.components["right_hand"][-1, 0, 0, 0] == pytest.approx(960 * wrist["x"])


def test_no_sentence_is_made_up(browser, site):
    with visit(browser, site, [signer(0, hands=False)]) as page:
        turn_on_camera(page)
        page.wait_for_selector("[data-name=show-hands]")
        assert sign(page, finishAtImage=20) == "no-hands"
        twitch = [signer(0)] * 5 + [signer(1)]
        assert sign(page, results=twitch, finishAtImage=40) == "no-movement"
        endless = [signer(phase) for phase in range(120)]
        assert sign(page, results=endless, finishAtImage=None) == "too-long"
        assert sign(page, results=SIGNING, secondsPerImage=0.3) == "too-slow"
        # The page now records first, but the camera itself is too slow.
        assert sign(page, finishAtImage=10) == "too-slow"


def test_a_slow_device_records_first_and_misses_nothing(browser, site, tmp_path):
    with visit(browser, site, SIGNING) as page:
        turn_on_camera(page, is_slow=True)
        # The recording is full after 11 seconds, in the middle of this sentence.
        assert sign(page, results=[signer(0)] * 85 + SIGNING) == "too-long"
        assert sign(page, results=SIGNING, finishAtImage=36) == SENTENCE
        keep_and_download(page, tmp_path)
    wrists = read_pose_file(next(tmp_path.glob("*.pose"))).components["left_hand"][:, 0, 0]
    assert len(np.unique(wrists, axis=0)) == 21


def test_a_file_serves_when_the_camera_is_refused(browser, site):
    with visit(browser, site, SIGNING, permissions=[]) as page:
        page.click("#camera")
        assert outcome(page) == "camera-refused"
        damaged = video_file(1) | {"buffer": b"no video"}
        for file, wanted in ((damaged, "bad-file"), (video_file(12), "too-long")):
            page.set_input_files("#chooser", file)
            assert outcome(page) == wanted
        page.set_input_files("#chooser", video_file(3))
        assert outcome(page) == SENTENCE


@pytest.mark.parametrize(
    ("tokens", "confidence", "sentence", "marked"),
    [([4, 5, 6, 4], [0.7, 0.7, 0.9, 0.7], "rain ra", ["rain"]), ([], [], "", [])],
)
def test_subwords_and_a_withheld_sentence(browser, tmp_path, tokens, confidence, sentence, marked):
    model = card_only(["ra", "in", "▁"], level="subword")
    web_page.write(model, tmp_path, lambda: onnx_that_says(tokens, confidence))
    with visit(browser, tmp_path, SIGNING) as page:
        page.set_input_files("#chooser", video_file(2))
        assert outcome(page) == sentence
        assert page.locator("#sentence mark").all_inner_texts() == marked
        assert page.is_visible("#withheld") == (not tokens)
        assert page.is_visible("#has-no-list") and page.is_visible("#text")


def test_a_model_with_a_face_gets_its_own_order_and_no_unsure_point(browser, tmp_path):
    """The model's confidences are four values of its first frame, which decide what is marked."""
    parts = [["face", 468], ["left_hand", 21], ["body", 33], ["right_hand", 21]]
    body = (
        constant("tokens", "int32", [4, 5, 6, 7])
        + constant("places", "int64", [0, 2 * 489, 2 * 490, 2 * 491])
        + constant("flat", "int64", [-1])
        + "values = Reshape(points, flat)\n chosen = Gather(values, places)\n"
        + "missing = IsNaN(chosen)\n one = Constant <value_float = 1.0> ()\n"
        + "confidence = Where(missing, one, chosen)"
    )
    pose = PoseConfig(("body", "face", "left_hand", "right_hand"), min_confidence=0.3)
    model = card_only(["face", "seen", "unsure", "far"], pose=pose, kind="holistic")
    web_page.write(model, tmp_path / "site", lambda: onnx_file(body, parts))
    results = [signer(phase) | {"faceLandmarks": [{"x": 0, "y": 0.25}] * 468} for phase in range(9)]
    for each in results:
        each["poseLandmarks"][:2] = [{"x": 0, "y": 1, "visibility": x} for x in (0.4, 0.2)]
    with visit(browser, tmp_path / "site", results) as page:
        page.set_input_files("#chooser", video_file(1))
        assert outcome(page) == "face seen unsure far"
        assert page.locator("#sentence mark").all_inner_texts() == ["face", "seen"]
        keep_and_download(page, tmp_path)
    face = read_pose_file(next(tmp_path.glob("*.pose"))).components["face"]
    assert face.shape[2] == 468 and (face == [0, 12, 1]).all()
