import json

import numpy as np
import pytest

import jaxslt
from tests.helpers import write_corpus, write_pickle

FLAT = np.arange(24, dtype=np.float32).reshape(4, 6)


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
    limit = ("--set", "data.max_frames=400")
    report = json.loads(cli("data", "check", config, *limit, "--json", code=1).out)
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


def checked(folder, clips, rows="", **options):
    for name, values in zip("abc", clips, strict=True):
        np.save(folder / f"{name}.npy", values)
    (folder / "t.csv").write_text(rows or "id,text\na,one\nb,two\nc,three\n", "utf-8")
    return jaxslt.check_data(folder / "t.csv", **options)


MOVING = np.random.default_rng(0).uniform(0.1, 1, (3, 4, 137, 2))


@pytest.mark.parametrize(
    ("clips", "message"),
    [
        (np.zeros((3, 1, 1)), "constant features"),
        (MOVING[:, :1].repeat(4, 1), "constant features"),
        (MOVING[[0, 0, 0]], "the same frames as a clip with another sentence"),
    ],
)
def test_frames_that_teach_nothing_are_a_problem(tmp_path, clips, message):
    (problem,) = checked(tmp_path, clips).problems
    assert "3 of 3 clips (a, b, c)" in problem and message in problem


def test_missing_hands_are_a_warning_and_in_most_clips_a_problem(tmp_path):
    clips, settings = MOVING.copy(), {"data.pose.layout": "openpose"}
    clips[0, :, 95:] = 0
    report = checked(tmp_path, clips, settings=settings)
    assert not report.problems and "1 of 3 clips (a) have no point of" in report.warnings[0]
    clips[:, :, 95:] = 0
    assert "--hand" in checked(tmp_path, clips, settings=settings).problems[0]
    settings["data.pose.components"] = ["body"]
    assert not checked(tmp_path, clips, settings=settings).problems


@pytest.mark.parametrize(
    ("text", "problems"), [("we go home", 1), ("我们星期天回家", 1), ("thank you", 0)]
)
def test_one_gloss_a_sentence(tmp_path, text, problems):
    rows = f"id,text,gloss\na,{text},WE+GO\nb,{text}!,GO+HOME\n"
    assert len(checked(tmp_path, MOVING, rows, source="gloss").problems) == problems


def test_each_split_of_a_table_is_checked(tmp_path):
    report = checked(tmp_path, MOVING, "id,text,split\na,x,train\nb,y,train\nc,z,valid\n")
    assert {name: each.clips for name, each in report.splits.items()} == {"train": 2, "dev": 1}


def test_repeated_problems_are_counted(cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n" + "".join(f"c{n},{n}\n" for n in range(50)))
    out = cli("data", "check", tmp_path / "t.csv", code=1).out
    assert out.count("is missing") == 3 and "47 more like that, 50 in all" in out
