"""Clips that a program gives in memory, and the copy of them that a run keeps."""

import numpy as np

from jaxslt.config.loading import load
from jaxslt.training import training_data


def test_a_runs_copy_of_masked_frames_and_listed_words_is_what_it_trained_on(config, tmp_path):
    points = np.random.RandomState(0).uniform(1, 2, (5, 42, 2))
    points[:, 21:] = 500
    clip = {"id": "a", "frames": np.ma.masked_greater(points, 100), "text": ["it", "rains"]}
    clips = {"train": [clip], "dev": [clip]}
    loaded = load(str(config), {"data.pose.layout": "hands"})
    loaded = training_data.with_clip_manifests(loaded, tmp_path, clips)
    given = training_data.open_training_data(loaded, clips)
    training_data.save_clips(loaded, clips)

    copy = training_data.open_training_data(loaded)
    assert copy.fingerprints() == given.fingerprints()
    assert copy.dev.clips[0].text == "it rains"
    assert copy.dev.read(0)[:, :42].any() and not copy.dev.read(0)[:, 42:].any()
