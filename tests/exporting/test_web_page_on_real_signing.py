"""The whole page, with a model of CopyCat and with the real Holistic."""

import itertools

import av
import numpy as np
import pytest

import jaxslt
from jaxslt.data.clips import Location
from jaxslt.data.frames.readers import read_stored
from jaxslt.storage.runs import load_model
from tests.exporting.browsing import (
    chromium,
    keep_and_download,
    outcome,
    sign,
    turn_on_camera,
    visit,
)
from tests.helpers import rows_of

pytestmark = pytest.mark.download

CAMERA = {"model_fps": 10, "aspect_ratio": "16:9"}
TRANSLATE = """async (clips) => {
  const { loadTranslator } = await import("./translator.js");
  const translate = await loadTranslator(await (await fetch("settings.json")).json());
  const points = (hand) => hand.map(([x, y]) => ({ x, y, confidence: 1 }));
  const frameOf = ([left, right]) =>
    ({ width: 960, height: 720, left_hand: points(left), right_hand: points(right) });
  const sentences = [];
  for (const clip of JSON.parse(clips)) sentences.push(await translate(clip.map(frameOf)));
  return sentences;
}"""
# Chromium plays a camera's file by the real clock, so the images that a page gets would depend on
# the machine's speed. The file has one image instead, which this shifts further in each frame.
SHIFT_RECORDED_IMAGES = """() => {
  const { drawImage } = OffscreenCanvasRenderingContext2D.prototype;
  OffscreenCanvasRenderingContext2D.prototype.drawImage = function (image, x, y) {
    drawImage.call(this, image, x + 12 * window.imagesSigned, y);
  };
}"""


@pytest.fixture(scope="module")
def clips(shared):
    with np.load(shared / "copycat/hands.npz") as hands:
        return [row | {"frames": hands[row["id"]]} for row in rows_of(shared / "copycat/clips.tsv")]


@pytest.fixture(scope="module")
def model(clips, tmp_path_factory):
    """A small and briefly trained `poses`, which has not seen the signer s2."""
    run = tmp_path_factory.mktemp("copycat")
    settings = {"data.pose.layout": "hands", "model.width": 32, "model.convolutions": 1}
    settings |= {"train.steps": 100, "train.warmup": 10, "train.learning_rate": 0.01}
    settings |= {"train.buckets": 1, "train.segmenter_steps": 0}
    train = [clip for clip in clips if clip["signer"] != "s2"][::4]
    jaxslt.train("poses", run, train=train, settings=settings)
    return run


@pytest.fixture(scope="module")
def site(model, tmp_path_factory):
    return jaxslt.export(model, tmp_path_factory.mktemp("host") / "site", format="web", **CAMERA)


def test_a_folder_of_50_megabytes_has_room_for_a_model_of_5(site):
    assert sum(path.stat().st_size for path in site.rglob("*") if path.suffix != ".onnx") < 45e6


def test_a_held_out_signer_gets_the_sentences_of_translate(clips, model, site):
    shares = [clip["frames"] for clip in clips if clip["signer"] == "s2"][::12]
    wanted = jaxslt.translate(model, shares).translations
    # The camera has another shape than the training images, and shows their middle.
    pixels = [(clip * [1280, 720] - [160, 0]).reshape(-1, 2, 21, 2).tolist() for clip in shares]
    with chromium() as browser, visit(browser, site) as page:
        found = page.evaluate(TRANSLATE, str(pixels))
    assert [" ".join(word["text"] for word in words) for words in found] == [x.text for x in wanted]
    assert len({x.text for x in wanted}) > 10
    confidences = [word.confidence for x in wanted for word in x.words]
    assert [word["confidence"] for x in found for word in x] == pytest.approx(confidences, abs=0.01)


def write_camera_file(video, path):
    """Write one image of the video in which a hand is plain to see. The fake camera repeats it."""
    with av.open(video) as source, av.open(path, "w") as camera:
        stream = camera.add_stream("wrapped_avframe", 2, width=640, height=360)
        image = next(itertools.islice(source.decode(video=0), 33, None))
        camera.mux(stream.encode(image.reformat(640, 360)))


def test_from_a_video_and_a_camera_to_an_adapted_model(shared, model, site, tmp_path):
    video = next((shared / "formats/video").glob("_fZ*"))
    write_camera_file(video, tmp_path / "camera.y4m")
    flag = f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}"
    with chromium(flag) as browser, visit(browser, site) as page:
        known = set(page.locator("#known li").all_inner_texts())
        page.set_input_files("#chooser", video)
        assert set(outcome(page).split(" ")) <= known
        table = keep_and_download(page, tmp_path, "rhythm")
        turn_on_camera(page, is_slow=True)
        page.evaluate(SHIFT_RECORDED_IMAGES)
        assert set(sign(page, finishAtImage=10).split(" ")) <= known

    # The hand stays in view until the video's end, so the clip is its last frames.
    ours = read_stored(Location(video)).components
    browsers = read_stored(Location(next(tmp_path.glob("*.pose")))).components
    same_frames = (np.arange(20) * 24 // 10)[-len(browsers["body"]) :]
    shoulders = np.linalg.norm(ours["body"][0, 0, 11, :2] - ours["body"][0, 0, 12, :2])
    for name in ("body", "right_hand"):
        one, other = ours[name][same_frames], browsers[name]
        distances = np.linalg.norm((one - other)[..., :2], axis=-1)
        median = np.median(distances[(one[..., 2] > 0.5) & (other[..., 2] > 0.5)])
        assert median < 0.05 * shoulders
    assert not ours["left_hand"].any() and not browsers["left_hand"].any()

    jaxslt.adapt(model, tmp_path / "adapted", data=table, settings={"train.steps": 1}, **CAMERA)
    assert load_model(tmp_path / "adapted").card.vocabulary.tokens[-1] == "rhythm"
