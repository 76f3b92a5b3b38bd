"""Columns that say where a clip is in its recording."""

import json

import numpy as np
import pytest

import jaxslt
from jaxslt import JaxsltError
from jaxslt.config.schema import Columns, DataConfig
from tests.helpers import load_corpus

WANTED = [[*range(25, 75)], [*range(50, 100)]]


@pytest.fixture
def table(tmp_path):
    """Writes a table beside two recordings, in which each frame holds its number."""
    for name, frames in (("garden", 250), ("market", 260), ("short", 50)):
        np.save(tmp_path / f"{name}.npy", np.arange(float(frames))[:, None].repeat(2, 1))

    def write(header, *rows):
        lines = [f"text,{header}", *(f"sentence {n},{row}" for n, row in enumerate(rows))]
        (tmp_path / "t.csv").write_text("\n".join(lines))
        return tmp_path / "t.csv"

    return write


def frames_of(path, fps=25, **columns):
    config = DataConfig(fps=fps, columns=Columns(**columns))
    corpus = load_corpus(str(path), config).checked(references=True)
    return [corpus.read(index)[:, 0].tolist() for index in range(len(corpus.clips))]


@pytest.mark.parametrize(
    ("names", "first", "second", "columns"),
    [
        ("start_time,end_time", "00:00:01.000,00:00:03.000", "2,4", {}),
        ("startTime,stopTime", "1,3", "2.0,4.0", {}),
        ("start_ms,end_ms", "1000,3000", "2000,4000", {}),
        ("Start (ms),End (ms)", "1000,3000", "2000,4000", {}),
        ("Begin Time - msec,Duration - msec", "1000,2000", "2000,2000", {}),
        ("start_frame,end_frame", "25,75", "50,100", {}),
        ("frame_start,num_frames", "25,50", "50,50", {}),
        ("start,duration", "1,2", "2,2", {}),
        ("offset,duration", "1,2", "2,2", {}),
        ("start_sec,duration_ms", "1,2000", "2,2000", {}),
        ("start_frame,end_frame,start,end", "0,9,1,3", "0,9,2,4", {}),
        ("start_ms,end_ms", "1000,3000", "2000,4000", {"start": "start_ms", "end": "end_ms"}),
        ("von_ms,bis_ms", "1000,3000", "2000,4000", {"start": "von_ms", "end": "bis_ms"}),
        ("start_time,stop_time", "25,75", "50,100", {"start": "start_time:frames"}),
        ("a,length", "1000,2000", "2000,2000", {"start": "a:ms", "end": "length:ms"}),
    ],
)
def test_times_cut_their_recording(table, names, first, second, columns):
    path = table(f"id,path,{names}", f"1,garden.npy,{first}", f"2,market.npy,{second}")
    assert frames_of(path, **columns) == WANTED


@pytest.mark.parametrize("header", ["id,start_time,end_time", "id,start_time,end_time,path"])
def test_a_file_that_is_named_after_its_clip_stays_whole(table, header):
    path = table(header, "garden,1,3" + ",garden.npy" * ("path" in header))
    assert frames_of(path, fps=None) == [[*range(250)]]
    assert "read whole" in jaxslt.check_data(path).warnings[0]
    assert frames_of(path, start="start_time") == WANTED[:1]


def test_a_file_that_rows_share_is_cut_whatever_its_name(table):
    rows = "garden,garden.npy,1,3", "b,garden.npy,2,4"
    assert frames_of(table("id,path,start_time,end_time", *rows)) == WANTED


@pytest.mark.parametrize("times", ["120.5,122.5", "0.6,2.64"])
def test_a_file_that_is_as_long_as_its_times_is_cut_already(table, times):
    assert frames_of(table("path,start_time,end_time", f"short.npy,{times}")) == [[*range(50)]]


def test_times_that_do_not_fit_are_refused_and_can_be_left_out(table):
    path = table("path,start_time,end_time", "short.npy,718,951")
    with pytest.raises(JaxsltError, match=r'read as seconds.*NAME:frames.*"start": "none"'):
        frames_of(path)
    assert frames_of(path, start="none") == [[*range(50)]]


@pytest.mark.parametrize("names", ["clip_begin,clip_finish", "start_frame,duration", "t0,t1"])
def test_times_that_are_not_understood_are_named(table, names):
    report = jaxslt.check_data(table(f"id,path,{names}", "1,garden.npy,1,3", "2,market.npy,2,4"))
    assert names.split(",")[0] in report.warnings[0] and "does not cut" in report.warnings[0]
    with pytest.raises(JaxsltError, match=r"several rows name garden\.npy"):
        frames_of(table(f"id,path,{names}", "1,garden.npy,1,3", "2,garden.npy,2,4"))


@pytest.mark.parametrize("start", ["1.5", "1.000", "0:01"])
def test_a_frame_is_a_whole_number(table, start):
    with pytest.raises(JaxsltError, match=f"line 2: start_frame is '{start}'"):
        frames_of(table("path,start_frame,end_frame", f"garden.npy,{start},3"))


def test_the_check_lists_the_columns(cli, table):
    path = table("path,start_frame,end_frame,duration,topic", "garden.npy,25,75,2,roses")
    out = cli("data", "check", path).out
    assert "start = start_frame (in frames)" in out and "Ignored: duration, topic." in out
    (use,) = json.loads(cli("data", "check", path, "--json").out)["columns"].values()
    assert (use["used"]["text"], use["ignored"]) == ("text", ["duration", "topic"])


def test_a_table_refuses_two_columns_for_one_role(cli, table):
    path = table("path,satz", "garden.npy,hallo")
    out = cli("data", "check", path, "--column", "text=satz", "--column", "text=text", code=1).out
    assert "satz + text names several" in out


@pytest.mark.parametrize(
    ("names", "times", "lengths"),
    [
        ("start_time,end_time", ["0,2", "2,6", "6,9"], [50, 100, 75]),
        ("start_time,end_time", ["0,2", "2,6", "6,9"], [6, 12, 9]),  # Pooled features.
        ("start_time,end_time", ["0.5,2", "120,122"], [62, 75]),  # Padded at both ends.
        ("start_time,end_time", ["0,2000", "2000,6000", "6000,9000"], [50, 100, 75]),
        ("start_frame,end_frame", ["0,200", "200,600"], [25, 50]),
        ("start_frame,end_frame", ["0,49", "0,99"], [50, 100]),  # The end is the last frame.
        ("frame_start,frame_end", ["1,-1", "1,-1"], [50, 100]),
        ("start,duration", ["0,2", "0,4", "0,3"], [50, 100, 75]),
        ("start_time,end_time", ["NA,NA", "120,122"], [50, 50]),
        ("start_time,end_time", ["2021-03-01 10:00,2021-03-01 10:01"], [50]),
    ],
)
def test_a_table_of_cut_files_is_read_whole(table, tmp_path, names, times, lengths):
    for number, frames in enumerate(lengths):
        np.save(tmp_path / f"cut{number}.npy", np.arange(float(frames))[:, None].repeat(2, 1))
    path = table(f"id,path,{names}", *(f"{n},cut{n}.npy,{x}" for n, x in enumerate(times)))
    for fps in (None, 25):
        assert frames_of(path, fps) == [[*range(frames)] for frames in lengths]
    assert "whole" in jaxslt.check_data(path).warnings[0]


def test_cut_clips_in_one_container_are_read_whole(table, tmp_path):
    np.savez(tmp_path / "all.npz", a=np.ones((50, 2)), b=np.ones((75, 2)))
    path = table("id,path,start_time,end_time", "a,all.npz,0.5,2.5", "b,all.npz,120,123")
    assert list(map(len, frames_of(path, fps=None))) == [50, 75]


def test_recordings_are_not_taken_for_cut_files(table):
    header = "path,start_time,end_time"
    with pytest.raises(JaxsltError, match="no frame rate"):
        frames_of(table(header, "garden.npy,1,6", "market.npy,2,5", "short.npy,0.5,1"), fps=None)
    with pytest.raises(JaxsltError, match="200 to 400 is no part"):
        frames_of(table("path,start_frame,end_frame", "garden.npy,200,400", "market.npy,0,200"))


def test_a_row_without_times_among_its_recordings_clips_is_named(table):
    path = table("id,path,start,end", "a,garden.npy,1,3", "b,garden.npy,,", "c,market.npy,,")
    report = jaxslt.check_data(path, settings={"data.fps": 25})
    assert "no times for b, so" in report.warnings[0]


def test_a_dot_in_milliseconds_may_mark_thousands(table):
    with pytest.raises(JaxsltError, match=r"end_ms is '90\.000', where the dot"):
        frames_of(table("path,start_ms,end_ms", "garden.npy,10.000,90.000"))
    assert frames_of(table("path,start_ms,end_ms", "garden.npy,33.333,966.667")) == [
        [*range(1, 24)]
    ]


@pytest.mark.parametrize(("last", "message"), [("\n```", "Markdown"), ("\nTotal,,3,7", "totals")])
def test_a_line_that_is_no_clip_is_named(table, last, message):
    path = table("path,start,end", "garden.npy,1,3", "market.npy,2,4" + last)
    with pytest.raises(JaxsltError, match=f"line 4.*{message}"):
        frames_of(path)


def test_a_row_of_units_is_no_clip(table):
    with pytest.raises(JaxsltError, match="line 2: start_ms is 'ms'"):
        frames_of(table("path,start_ms,end_ms", ",ms,ms", "garden.npy,1000,3000"))
