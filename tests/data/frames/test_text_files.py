"""Text files whose header names counters, times or labels beside the features."""

import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Location
from jaxslt.data.frames.arrays import read_frames
from jaxslt.data.frames.readers import read_signal


def read(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    return read_frames(tmp_path / "a.csv", None).values


@pytest.mark.parametrize(
    "text",
    [
        "sample,frame,hand_0,hand_1\n7,0,1.5,2\n7,1,3,4",
        "Frame No.;Time (ms);x;y;Label\n1;0;1,5;2;thank you\n2;33,3;3;4;thank you",
        'Hands\nvideo_name, x0, y0, frameIndex,\n"a, b.mp4", 1.5, 2, 0,\n"a, b.mp4", 3, 4, 5,',
        "frame,0,1\n0,1.5,2\n1,3,4",
        ",Unnamed: 0,0_x,0_y,class\n0,0,1.5,2,3\n1,1,3,4,3",
        "frame  x  y\n 0  1.5  2\n 1  3  4",
        "timestamp\tx\ty\n12:00:01\t1.5\t2\n12:00:02\t3\t4",
        "A sample clip\n1.5 2\n3 4",
        "Sample\n1.5,2\n3,4",
        "Hands, left\n1,5;2\n3;4",
        "# frame,x,y\n0.0,1.5,2\n1.0,3,4",
        "# sample, first take, hands\n1.5 2\n3 4",
        "frame,wrist,\n0,1.5,2\n1,3,4",
    ],
)
def test_only_the_features_are_read(tmp_path, text):
    assert read(tmp_path, text).tolist() == [[1.5, 2], [3, 4]]


def test_an_empty_cell_under_a_header_is_missing(tmp_path):
    found = read(tmp_path, "frame,x,y\n0,1.5,2\n1,,\n2,3,4")
    np.testing.assert_array_equal(found, [[1.5, 2], [np.nan, np.nan], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bild,x,y\n1,0.5,2\n2,3,4\n3,3,4", "count its rows.*: bild. Remove"),
        ("frame,point,x\n0,0,0.5\n0,1,0.5\n1,0,0.5", "a row for each point"),
        ("sample,frame,x\n0,0,0.5\n0,1,0.5\n1,0,0.5", "frame 0 after 1.*several clips"),
        ("frame,x,y\n0,1.5\n1,3", "3 columns, but 2 values in frame 0"),
        ("frame,label\n0,a", "no column of features"),
    ],
)
def test_rows_that_are_not_frames_of_features_are_refused(tmp_path, text, message):
    with pytest.raises(JaxsltError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "name", ["{axis}{point}", "{axis}_{hand}_{point}", "{hand} {point} {axis}"]
)
def test_named_coordinates_give_the_same_points_in_any_order(tmp_path, name):
    points, pose = np.random.default_rng(0).random((3, 2, 21, 2)), PoseConfig(layout="hands")
    np.save(tmp_path / "a.npy", points.reshape(3, 42, 2))
    for order in ((0, 1, 2), (0, 2, 1), (2, 0, 1)):
        cells = sorted(np.ndindex(2, 21, 2), key=lambda cell: [cell[axis] for axis in order])
        names = [name.format(hand="lr"[h], point=p, axis="xy"[a]) for h, p, a in cells]
        values = np.stack([points[:, h, p, a] for h, p, a in cells], 1)
        np.savetxt(tmp_path / "a.csv", values, delimiter=",", header=",".join(names), comments="")
        found, clean = (read_signal(Location(tmp_path / x), pose) for x in ("a.csv", "a.npy"))
        np.testing.assert_equal(found.values, clean.values)


@pytest.mark.parametrize("score", ["visibility", "score"])
@pytest.mark.parametrize("name", ["p{point:02}_{axis}", "{axis}_p{point:02}"])
def test_columns_in_alphabetical_order_give_the_same_points(tmp_path, name, score):
    points, pose = np.random.default_rng(0).random((3, 42, 4)), PoseConfig(layout="hands")
    np.save(tmp_path / "a.npy", points)
    names = [name.format(point=p, axis=axis) for p in range(42) for axis in (*"xyz", score)]
    values, header = points.reshape(3, -1)[:, np.argsort(names)], ",".join(sorted(names))
    np.savetxt(tmp_path / "a.csv", values, delimiter=",", header=header, comments="")
    found, clean = (read_signal(Location(tmp_path / x), pose) for x in ("a.csv", "a.npy"))
    np.testing.assert_equal(found.values, clean.values)


def test_empty_cells_are_skipped_around_the_frames_and_refused_between_them(tmp_path):
    assert read(tmp_path, ",\nx,y\n,\n1.5,2\n\n3,4\n,\n,\n").tolist() == [[1.5, 2], [3, 4]]
    with pytest.raises(JaxsltError, match="line 3: all its cells are empty"):
        read(tmp_path, "x,y\n1.5,2\n,\n3,4\n")
