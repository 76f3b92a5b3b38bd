"""Signs are found in their clips, and joined into sentences that say what their labels say."""

import itertools

import numpy as np
import pytest

import jaxslt
from jaxslt.config.loading import load
from jaxslt.config.schema import PoseConfig, StitchingConfig
from jaxslt.data import limits
from jaxslt.data.clips import Clip
from jaxslt.data.examples import generator
from jaxslt.data.inputs import Inputs
from jaxslt.stitching import hands, signs
from jaxslt.stitching.frames import stitch
from jaxslt.stitching.sentences import Sentences
from jaxslt.training.training_data import open_training_data
from tests.stitching.helpers import SHAPES, signed, write_data

HANDS = [slice(0, 21), slice(21, 42)]


@pytest.fixture
def settings(tmp_path):
    return write_data(tmp_path)


def values_of(points):
    return np.nan_to_num(points).astype(np.float32).reshape(len(points), -1)


def test_the_raising_and_lowering_of_the_hands_is_left_out():
    clip = values_of(signed("rain", generator(0), hold=6, rest=9))
    assert signs.raised_part(clip, HANDS) == (9, 15)
    assert signs.raised_part(clip[9:15], HANDS) == (0, 6)


def test_swapped_hands_are_put_in_order_and_a_doubled_hand_is_one():
    left, right = (hands.as_plane(values_of((SHAPES[0] + (x, 0.5))[None])) for x in (0.3, 0.7))
    two = np.block([[left, right], [right, left], [right, 0 * left], [left, right]])
    one = np.block([[right, right], [0 * left, right]])
    two, one = hands.in_order([two, one], HANDS)
    np.testing.assert_equal(two, np.block([[left, right]] * 2 + [[0 * left, right], [left, right]]))
    np.testing.assert_equal(one, np.block([[0 * left, right]] * 2))


@pytest.mark.parametrize("most", [12, 80])
def test_a_stitched_sentence_shows_its_signs_in_their_order(most):
    frames = [np.full((12, 2), value, np.float32) for value in (10, 30, 20)]
    inputs, clips = Inputs("features", 2), [Clip(name, gloss=name) for name in "ABC"]
    found = signs.of_dictionary(clips, frames, inputs)
    found.rests[:] = 1
    for seed in range(20):
        made = stitch(Clip("", gloss="C A B"), found, inputs, most, 0, generator(seed))[:, 0]
        held = [value for value, run in itertools.groupby(made) if len(list(run)) > 1]
        assert len(made) <= most and made[0] == made[-1] == 1
        assert {20, 10, 30} <= set(made)
        assert most < 80 or [value for value in held if value != 1] == [20, 10, 30]


def test_points_that_no_clip_has_stay_missing_and_a_mirror_moves_the_signing_hand():
    points = generator(0).uniform(0.5, 1, (8, 75, 2))
    points[:, 25:33] = points[:, 33:54] = 0
    inputs = Inputs("holistic", 150, pose=PoseConfig())
    found = signs.of_dictionary([Clip("a", gloss="A")], [values_of(points)], inputs)
    for mirrored, absent in ((0, range(33, 54)), (1, range(54, 75))):
        made = stitch(Clip("", gloss="A A"), found, inputs, 40, mirrored, generator(1))
        missing = np.flatnonzero(~made.reshape(-1, 75, 2).any((0, 2)))
        assert missing.tolist() == [*range(25, 33), *absent]


def test_a_clip_is_cut_at_its_times_or_else_evenly():
    values = values_of(signed("rain sun", generator(0), hold=6, rest=4))
    inputs = Inputs("hands", 84, pose=PoseConfig())
    clips = [Clip("a", gloss="A B"), Clip("b", gloss="C", sign_times=((0.25, 0.5),))]
    found = signs.of_sentences(clips, [values, values], inputs).by_gloss
    spans = {gloss: (sign.start, sign.end) for gloss, (sign,) in found.items()}
    assert spans == {"A": (4, 10), "B": (10, 16), "C": (5, 10)}


def test_a_sign_is_replaced_together_with_its_word_by_one_that_fits_there():
    written = [Clip("", "The cat sleeps.", "CAT SLEEP"), Clip("", "A dog sleeps.", "DOG SLEEP")]
    words = {"CAT": "cat", "DOG": "dog", "SLEEP": "sleep"}
    always = Sentences(written, words, StitchingConfig(substitution=1, random_signs=0))
    assert always.like(written[0], generator(0)) == Clip("", "The dog sleeps.", "DOG SLEEP")
    random = Sentences(written, words, StitchingConfig(random_signs=1))
    made = [random.like(written[0], generator(seed)) for seed in range(20)]
    assert all(clip.text == clip.gloss.lower() for clip in made) and len(set(made)) > 4


def test_the_check_names_the_glosses_that_the_dictionary_lacks(cli, settings, tmp_path):
    options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    out = cli("data", "check", "dictionary", *options, "--report", tmp_path / "a.html").out
    assert "2 of 8 sentences cannot be stitched" in out and "HAIL (2), SLEET (1)" in out
    page = (tmp_path / "a.html").read_text()
    assert "SNOW FOG SUN" in page and page.count('"points"') == 20
    found = jaxslt.check_data("dictionary", settings=settings)
    assert found.lacking_glosses == {"HAIL": 2, "SLEET": 1}
    assert {name: x.clips for name, x in found.splits.items()} == {
        "dictionary": 10,
        "untranslated": 12,
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("gloss\ttext\nHAIL\thail", "no clip: HAIL"),
        ("text\nrain", "needs the columns gloss and text"),
        ("gloss\ttext\nRAIN\train\nSUN\t", "'SUN' needs both"),
    ],
)
def test_sentences_that_cannot_be_used_are_refused(settings, table, message):
    settings["data.sentences"].write_text(table)
    with pytest.raises(jaxslt.JaxsltError, match=message):
        open_training_data(load("dictionary", settings))


def test_the_labels_of_untranslated_clips_are_never_read(settings, tmp_path):
    config = load("dictionary", settings, {"data.untranslated": tmp_path / "translated.tsv"})
    assert {(x.text, x.gloss) for x in open_training_data(config).untranslated.clips} == {("", "")}


def test_untranslated_clips_that_are_held_out_too_are_a_problem(settings, tmp_path):
    for split in ("dev", "test"):
        given = settings | {f"data.{split}": tmp_path / "translated.tsv"}
        (problem,) = jaxslt.check_data("dictionary", settings=given).problems
        assert f"data.{split} has 12 clips of data.untranslated" in problem


def test_a_long_recording_is_cut_at_its_pauses(settings, tmp_path, monkeypatch):
    random, absent = generator(0), np.full((30, 42, 2), np.nan)
    sentence = signed("rain sun fog snow wind", random, hold=3, rest=0)
    monkeypatch.setattr(limits, "FRAMES", 200)  # The recording is longer than any clip may be.
    np.save(tmp_path / "film.npy", np.concatenate([absent, sentence] * 20))
    settings["data.untranslated"].write_text("id\nfilm\nclip0")
    clips = open_training_data(load("dictionary", settings)).untranslated.clips
    assert [clip.id for clip in clips] == [*(f"film#{n}" for n in range(1, 21)), "clip0"]
    assert all(15 <= clip.frames <= 21 for clip in clips[:-1])
    (tmp_path / "dev.tsv").write_text("path\tstart\tend\ttext\nfilm.npy\t3.2\t4.4\train")
    given = settings | {"data.dev": tmp_path / "dev.tsv"}
    (problem,) = jaxslt.check_data("dictionary", settings=given).problems
    assert "data.dev has 1 clips of data.untranslated" in problem
