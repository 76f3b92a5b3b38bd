"""A folder with one subfolder for each sign."""

import numpy as np
import pytest

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.schema import DataConfig
from jaxslt.data.opening import open_corpus, open_rows
from jaxslt.data.spec import DataSpec


def write(folder, *names):
    for number, name in enumerate(names, 2):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            np.save(file, np.random.default_rng(number).random((number, 3)))
    return folder


def labels(folder, split="train"):
    spec = DataSpec.of_split(DataConfig(**{split: str(folder)}), split)
    return [(clip.id, clip.text, clip.frames) for clip in open_corpus(spec).clips]


def test_a_folders_name_is_the_label_of_its_clips(tmp_path):
    names = "kite/10.npy", "kite/9.npy", "train/a.npy", "thank you/a.npy"
    folder = write(tmp_path / "signs", *names, "kite/9.mp4", "kite/Thumbs.db", "README.txt")
    write(folder, ".cache/a.npy", "kite/._9.npy")
    wanted = [
        ("kite/9", "kite", 3),
        ("kite/10", "kite", 2),
        ("thank you/a", "thank you", 5),
        ("train/a", "train", 4),
    ]
    assert labels(folder) == wanted
    report = jaxslt.check_data(folder)
    assert (report.splits["train"].frames, report.problems) == (14, [])
    parts = jaxslt.split(folder, tmp_path / "out", by="sentence")
    found = [clip for name, part in parts.items() for clip in labels(part.path, name)]
    assert sorted(found) == sorted(wanted)


def test_folders_of_splits(tmp_path):
    write(tmp_path, "Train/kite/1.npy", "Train/pond/1.npy", "val/kite/1.npy")
    assert labels(tmp_path, "dev") == [("val/kite/1", "kite", 4)]
    report = jaxslt.check_data(tmp_path)
    assert {name: each.clips for name, each in report.splits.items()} == {"train": 2, "dev": 1}


def test_a_folder_of_frames_is_one_clip(tmp_path):
    write(tmp_path, "kite/0/0.npy", "kite/0/1.npy")
    ((clip, at),) = open_rows(DataSpec.of(tmp_path, DataConfig()))
    assert (clip.text, at.path) == ("kite", tmp_path / "kite/0")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.npy", "kite/1.npy"], r"a\.npy is in no sign's folder"),
        (["anna/kite/1.mp4"], "two folders deep"),
        (["clip1/1.png"], "the frames of one clip"),
        (["notes.md"], "has no clips"),
    ],
)
def test_any_other_order_needs_a_table(tmp_path, names, message):
    with pytest.raises(JaxsltError, match=f"{message}.*columns path and text"):
        labels(write(tmp_path, *names))
