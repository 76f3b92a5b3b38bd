import json

import numpy as np

from tests.data.test_sources import FLAT, write_pickle
from tests.helpers import write_corpus


def test_figures_of_a_sound_corpus(cli, config):
    report = json.loads(cli("data", "check", config, "--json").out)
    frames = sum(len(np.load(path)) for path in config.parent.glob("*.npy"))
    assert (report["clips"], report["frames"], report["width"]) == (46, frames, 6)
    assert report["splits"]["dev"]["clip_lengths"]["max"] == 10
    assert (report["splits"]["train"]["vocabulary"], report["problems"]) == (5, [])
    assert "No problems" in cli("data", "check", config.parent / "dev.tsv").out


def test_every_problem_at_once(cli, tmp_path):
    config = write_corpus(tmp_path)
    (tmp_path / "train0.npy").unlink()
    (tmp_path / "train1.npy").write_bytes(b"\x93NUMPY junk")
    np.save(tmp_path / "train2.npy", np.full((3, 6), np.nan))
    np.save(tmp_path / "train3.npy", np.ones((3, 7)))
    np.save(tmp_path / "train4.npy", np.ones((401, 6)))
    sentence = (tmp_path / "train.tsv").read_text().splitlines()[-1].split("\t")[2]
    with (tmp_path / "dev.tsv").open("a") as dev:
        dev.write(f"dev0\tdev0.npy\tunseen\nleak\ttrain9.npy\t{sentence}\nmute\tdev1.npy\t\n")
    report = json.loads(cli("data", "check", config, "--json", code=1).out)
    wanted = ["train0.npy is missing", "train1.npy is damaged", "train2.npy has a NaN"]
    wanted += [
        "train3: has feature arrays of width 7",
        "dev0: duplicate id",
        "mute: has no sentence",
    ]
    wanted += ["leak has the frames of a clip in train"]
    assert all(part in problem for part, problem in zip(wanted, report["problems"], strict=True))
    for part in ("leaves them out: train4", "a sentence that is in train", "a signer that is in"):
        assert part in " ".join(report["warnings"])
    assert report["splits"]["dev"]["unknown_rate"] > 0
    assert "train0.npy is missing" in cli("train", config, "--out", tmp_path / "run", code=1).err


def test_a_file_named_like_the_published_one_is_checked(cli, tmp_path):
    path = write_pickle(tmp_path / "phoenix14t.pami0.dev", {"a": FLAT})
    assert "about 11 BLEU" in cli("data", "check", path).out
