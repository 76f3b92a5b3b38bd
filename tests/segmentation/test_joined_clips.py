"""The examples from which a segmenter learns."""

import numpy as np

from jaxslt.config.schema import Config, DataConfig, PoseConfig
from jaxslt.data.batching import Batches
from jaxslt.data.inputs import Inputs
from jaxslt.data.opening import open_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.segmentation import joined_clips
from tests.helpers import load_corpus


def first_batch(corpus, config):
    joined = joined_clips.JoinedClips(corpus, [0, 1], Inputs("features", corpus.width), config, 1)
    return Batches(joined, config.seed).at(0, range(joined.batch_size))


def test_a_joined_window_marks_the_frames_of_its_middle_clip():
    clips = [np.full((40, 2), value, np.float32) for value in (1, 2, 3)]
    for seed in range(50):
        window = joined_clips.joined(clips, 40, np.random.RandomState(seed))
        classes = window.classes(np.arange(len(window.values)))
        inside = window.values[classes == joined_clips.INSIDE]
        assert (inside == 2).all() and 28 <= len(inside) <= 40 and window.start <= 20
        assert (classes[window.values[:, 0] == 3] == joined_clips.AFTER).all()
        assert (classes[window.values[:, 0] == 1] == joined_clips.BEFORE).all()


def test_clips_that_are_cut_from_a_recording_give_its_real_boundaries(tmp_path):
    film = np.full((100, 1), 9, np.float32)  # No clip has a 9.
    film[20:40], film[50:70] = 1, 2
    np.save(tmp_path / "film.npy", film)
    table = "id,path,start,end,text\na,film.npy,2,4,one\nb,film.npy,5,7,two\n"
    (tmp_path / "clips.csv").write_text(table)
    config = Config(data=DataConfig(fps=10))
    corpus = load_corpus(tmp_path / "clips.csv", config.data)
    batch = first_batch(corpus, config)
    between = batch.source[..., 0] == 9
    assert set(batch.labels[between]) == {joined_clips.BEFORE, joined_clips.AFTER}
    for row in np.flatnonzero(between.any(1)):
        frames = slice(batch.lengths[row])
        inside = batch.labels[row, frames] == joined_clips.INSIDE
        assert len(set(batch.source[row, frames, 0][inside])) <= 1


def test_nans_between_the_clips_of_a_recording_do_not_stop_the_segmenters_training(tmp_path):
    film = np.full((100, 2), 9, np.float32)
    film[10:30], film[60:80] = 1, 2
    film[30:33] = np.nan  # Nobody is in view after the first clip.
    film[81, 0] = np.nan  # A frame after the second is damaged.
    np.save(tmp_path / "film.npy", film)
    table = "id,path,start,end,text\na,film.npy,1,3,one\nb,film.npy,6,8,two\n"
    (tmp_path / "clips.csv").write_text(table)
    config = Config(data=DataConfig(fps=10))
    corpus = load_corpus(tmp_path / "clips.csv", config.data)
    source = first_batch(corpus, config).source
    real = source[(source == 9).any((1, 2))]
    assert np.isfinite(source).all() and set(real.flat) == {0, 1, 9}


def test_an_adapted_models_real_windows_have_the_units_of_its_clips(tmp_path):
    pixels = np.random.default_rng(0).uniform(100, 900, (75, 2))  # The signer keeps still.
    np.save(tmp_path / "film.npy", np.tile(pixels, (100, 1, 1)))
    table = "id,path,start,end,text\na,film.npy,2,4,one\nb,film.npy,5,7,two\n"
    (tmp_path / "clips.csv").write_text(table)
    pose = PoseConfig(layout="body_hands", aspect_ratio=2.0)
    config = Config(data=DataConfig(fps=10, pose=pose))
    inputs = Inputs("holistic", 150, pose=pose, units="shares")
    corpus = open_corpus(inputs.reading(DataSpec.of(tmp_path / "clips.csv", config.data)))
    first, _ = joined_clips.JoinedClips(corpus, [0, 1], inputs, config, 1)._real
    np.testing.assert_allclose(first.values[first.start : first.end], corpus.read(0), atol=1e-6)
