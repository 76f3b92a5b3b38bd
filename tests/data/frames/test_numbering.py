"""Folders of numbered frames in which some files are missing."""

import json

import pytest

import jaxslt
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data.frames.numbering import numbering_with_gaps
from tests.helpers import load_corpus, openpose_person


@pytest.fixture
def take(tmp_path):
    """OpenPose's frames 0-4 and 10-14, in which the person stands at the frame's number."""
    (tmp_path / "take").mkdir()
    for number in (*range(5), *range(10, 15)):
        content = json.dumps({"people": [openpose_person(number + 1, 0.5)]})
        (tmp_path / f"take/take2_{number:012}_keypoints.json").write_text(content)

    def write(times):
        (tmp_path / "t.csv").write_text(f"path,text,{times}")
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    ("times", "wanted"),
    [
        ("start,end\ntake,hi,2,3", [10, 11, 12, 13, 14]),
        ("start,end\ntake,hi,0.6,2.4", [3, 4, 10, 11]),
        ("start_frame,end_frame\ntake,hi,11,13", [11, 12]),
    ],
)
def test_a_gap_shifts_no_frame(take, capsys, times, wanted):
    config = DataConfig(fps=5, pose=PoseConfig(("body",), normalize=False))
    corpus = load_corpus(str(take(times)), config).checked(references=True)
    assert [int(x) - 1 for x in corpus.read(0)[:, 0]] == wanted
    assert "no files for the frames 5-9" in capsys.readouterr().err


def test_a_clip_inside_a_gap_is_a_problem(take):
    report = jaxslt.check_data(take("start,end\ntake,hi,1,1.6"), settings={"data.fps": 5})
    assert "frames 5-7 are missing" in report.problems[0] and "5-9" in report.warnings[0]


@pytest.mark.parametrize(
    ("numbers", "missing"),
    [
        ((1, 2, 3), None),
        ((0, 2, 4, 6), None),
        ((0, 33, 67, 100), None),
        ((8, 9, 11, 12, 20), ["10", "13-19"]),
        ((0, 2, 6), ["4"]),
    ],
)
def test_only_irregular_numbers_have_gaps(tmp_path, numbers, missing):
    for number in numbers:
        (tmp_path / f"clip7_fn{number}-0.png").touch()
    found = numbering_with_gaps(tmp_path)
    assert (found and found.missing()) == missing
