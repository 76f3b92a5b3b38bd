"""The evaluation report's order, and its player of skeletons."""

import base64
import dataclasses
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt.config.schema import PoseConfig
from jaxslt.data.inputs import Inputs
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.reports import signing
from jaxslt.reports.pages import page
from jaxslt.reports.sections import SearchableTable
from jaxslt.trained.card import initial_variables
from tests.helpers import random_model

HOSTILE = "</script><img src=x onerror=alert(1)>"
IDS = ["first", HOSTILE, "third"]


@pytest.fixture(scope="module")
def hands():
    """An untrained model of hands with a CTC head, and three clips at twice its frame rate."""
    model = random_model(head=True)
    card = replace(model.card, inputs=Inputs("hands", 84, pose=PoseConfig(layout="hands"), fps=15))
    variables = initial_variables(card)
    variables["params"]["decoder"]["logits"]["bias"] = np.float32([0] * 4 + [50] * 5)
    ensemble = Ensemble([dataclasses.replace(model, card=card, variables=variables)], beam=1)
    points = np.random.default_rng(0).uniform(0.1, 0.9, (20, 42, 2)) * [1, 0.5]
    points[:, 21:] = np.nan
    clips = [{"id": name, "frames": points, "text": "a"} for name in IDS]
    return ensemble, open_split(card, None, clips, fps=30)


def page_of(player):
    """A page that lists the clips in another order than the corpus does."""
    rows = {index: [[(IDS[index], False)]] for index in (2, 0, 1)}
    return page("", [], [SearchableTable("S", "", ["id"], rows, player)])


def data_of(player):
    (text,) = re.findall(r'application/json">(.*?)</script>', page_of(player))
    return json.loads(text)


def test_the_player_has_each_clips_points_signs_and_words(hands):
    ensemble, corpus = hands
    data = data_of(signing.player(ensemble, corpus, [0, 0, 0]))
    assert [clip["id"] for clip in data["clips"].values()] == IDS and len(data["bones"]) == 40
    clip = data["clips"]["0"]
    assert (clip["frames"], clip["drawn"], clip["seconds"]) == (20, 10, pytest.approx(2 / 3))
    drawn = np.frombuffer(base64.b64decode(clip["points"]), "<u2").reshape(10, 42, 2)
    given = corpus.read(0).reshape(20, 42, 2)[::2, :21]
    scale = np.ptp(drawn[:, :21, 0]) / np.ptp(given[..., 0])  # It must hold for y too.
    moved = drawn[:, :21] - scale * given
    assert abs(moved - moved.mean((0, 1))).max() < 1 and not drawn[:, 21:].any()
    assert " ".join(word["text"] for word in clip["words"]) == ensemble.translate(corpus)[0]
    assert clip["signs"] == list(map(dataclasses.asdict, ensemble.recognize(corpus)[0]))
    assert all(0 <= word["start"] < word["end"] <= 20 for word in clip["words"])


def test_a_full_page_keeps_the_clips_with_most_errors(hands, monkeypatch):
    def kept(most_clips=None):
        player = signing.player(*hands, [0.1, 0, 0.5], most_clips)
        return player and list(data_of(player)["clips"])

    assert (kept(1), kept(0)) == (["2"], None)
    monkeypatch.setattr(signing, "MOST_BYTES", 5000)  # A clip takes 2,240.
    assert kept() == ["0", "2"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_click_plays_the_rows_clip_in_a_browser(hands, tmp_path):
    player = signing.player(*hands, [0, 0, 0])
    clip = player.data["clips"][1]
    clip["words"] = [{"text": "last", "start": 19, "end": 20}]
    # One hand is a fiftieth of the picture wide, and the other is missing.
    points = np.zeros((10, 42, 2), "<u2")
    points[:, :21] = np.linspace(30000, 31300, 21)[:, None]
    clip["points"] = base64.b64encode(points.tobytes()).decode()
    user = """<script>
    const one = selector => document.querySelector(selector);
    const first = one(".player b").textContent;
    one("th").click();  // Sorting brings the second clip to the top.
    one("tbody tr").click();
    const paintedShare = canvas => {  // Of the canvas's height.
      const pixels = canvas.getContext("2d").getImageData(0, 0, 480, 480).data;
      return (pixels.findLastIndex(x => x) - pixels.findIndex(x => x)) / pixels.length;
    };
    document.body.style.width = "500px";  // A scroll bar too narrows the page with no event.
    const right = selector => one(selector).getBoundingClientRect().right;
    document.title = [
      first, one(".player b").textContent == one(".chosen").textContent,
      paintedShare(one(".whole")) > 0, paintedShare(one(".hand")) > 0.8,
      right(".words span") <= right(".words"),
      one(".player button").textContent, document.images.length,
    ];
    </script>"""
    (tmp_path / "page.html").write_text(page_of(player) + user, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/user"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<title>third,true,true,true,true,Pause,0</title>" in shown


def test_the_diagnosis_is_above_the_sentences_and_not_in_the_terminal(cli, trained, tmp_path):
    arguments = ("evaluate", trained, "--split", "test")
    printed = cli(*arguments, "--report", tmp_path / "r.html", "--attention", 0).out
    assert printed == cli(*arguments).out
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    titles = re.findall("<h2>(.*?)</h2>", text)
    assert titles[:2] == ["Scores", "By signer"]
    assert titles.index("Sentences") == titles.index("Shuffled clips") + 1
    assert "<canvas" not in text  # The model takes features, and not poses.
