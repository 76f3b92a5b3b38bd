"""Folders that have one numbered file for each frame."""

import json

import numpy as np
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


def folder_of(tmp_path, arrays):
    (tmp_path / "take").mkdir()
    for name, array in arrays.items():
        np.save(tmp_path / "take" / name, array)
    (tmp_path / "take/notes.json").write_text("{}")
    (tmp_path / "t.csv").write_text("path,text\ntake,hi")
    return load_corpus(str(tmp_path / "t.csv"), DataConfig())


@pytest.mark.parametrize("shape", [(126,), (1, 126), (42, 3), (2, 21, 3)])
@pytest.mark.parametrize("name", ["{}", "take2_frame{}"])
def test_npy_files_are_frames_in_the_order_of_their_numbers(tmp_path, name, shape):
    corpus = folder_of(tmp_path, {name.format(n): np.full(shape, n) for n in range(11)})
    np.testing.assert_array_equal(corpus.read(0), np.arange(11)[:, None].repeat(126, 1))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"0": (30, 126), "1": (30, 126)}, "seems to be a clip"),
        ({"0": (30, 42, 3), "1": (30, 42, 3)}, "seems to be a clip"),
        ({"0": (126,), "1": (63,)}, "same shape"),
        ({"body": (99,), "face": (99,)}, "just one number"),
        ({"0": (9,), "1": (9,), "1 (1)": (9,)}, "just one number"),
        ({"0_0": (9,), "0_1": (9,), "1_0": (9,)}, "just one number"),
    ],
)
def test_npy_files_that_are_not_one_clips_frames_are_refused(tmp_path, shapes, message):
    corpus = folder_of(tmp_path, {name: np.ones(shape) for name, shape in shapes.items()})
    assert message in corpus.problems[0]


def test_a_missing_npy_file_is_reported(tmp_path, capsys):
    assert folder_of(tmp_path, {str(n): np.ones(4) for n in (0, 1, 3)}).clips[0].frames == 3
    assert "no files for the frames 2" in capsys.readouterr().err
