"""Columns that say where a clip is in its recording."""

import json

import numpy as np
import pytest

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
        ("startTime,endTime", "1,3", "2.0,4.0", {}),
        ("start_ms,end_ms", "1000,3000", "2000,4000", {}),
        ("start_ms,end_ms", '"1,000.0","3.000,0"', '"2 000,0",4000', {}),
        ("Start (ms),End (ms)", "1000,3000", "2000,4000", {}),
        ("Begin Time - msec,Duration - msec", "1000,2000", "2000,2000", {}),
        ("start_frame,end_frame", "25,75", "50,100", {}),
        ("frame_start,num_frames", "25,50", "50,50", {}),
        ("start,duration", "1,2", "2,2", {}),
        ("offset,duration", "1,2", "2,2", {}),
        ("start_sec,duration_ms", "1,2000", "2,2000", {}),
        ("start_frame,end_frame,start,end", "0,9,1,3", "0,9,2,4", {}),
        ("start,end,start_ms,end_ms", "1,3,1000,3000", "2,4,2000,4000", {}),
        ("start,end,duration", "1,3,10", "2,4,10.4", {}),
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
def test_times_cut_a_file_that_is_named_after_its_clip(table, header):
    path = table(header, "garden,1,3" + ",garden.npy" * ("path" in header))
    assert frames_of(path) == WANTED[:1]
    assert frames_of(path, start="none") == [[*range(250)]]


@pytest.mark.parametrize("times", ["60,62", "0.6,2.64"])
def test_a_span_outside_its_file_is_refused_though_it_has_the_files_length(table, times):
    path = table("path,start,end", "short.npy,0,1", f"short.npy,{times}")
    with pytest.raises(JaxsltError, match=r'is no part of it.*"start": "none"'):
        frames_of(path)


def test_a_span_may_outlast_its_recording_by_a_moment(table):
    assert frames_of(table("path,start,end", "short.npy,1.6,2.5")) == [[*range(40, 50)]]


def test_frame_numbers_beside_seconds_are_asked_about(table):
    path = table("path,start,end,start_time,end_time", "garden,25,75,1,3", "market,50,100,2,4")
    with pytest.raises(JaxsltError, match=r"start, end, start_time, end_time .* disagree"):
        frames_of(path)
    for named in ({"start": "start_time"}, {"end": "end_time"}, {"start": "start:frames"}):
        assert frames_of(path, **named) == WANTED


def test_times_that_do_not_fit_are_refused_and_can_be_left_out(table):
    path = table("path,start_time,end_time", "short.npy,718,951")
    with pytest.raises(JaxsltError, match=r'read as seconds.*NAME:frames.*"start": "none"'):
        frames_of(path)
    assert frames_of(path, start="none") == [[*range(50)]]


@pytest.mark.parametrize(
    "names", ["clip_begin,clip_finish", "start_frame,duration", "start,end_ms", "t0,t1"]
)
def test_times_that_are_not_understood_are_refused(table, names):
    path = table(f"id,path,{names}", "1,short.npy,1,3")
    with pytest.raises(JaxsltError, match=r'NAME:frames.*"start": "none"'):
        frames_of(path)
    assert frames_of(path, start="none") == [[*range(50)]]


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


def test_a_row_without_times_among_its_recordings_clips_is_refused(table):
    rows = "id,path,start,end", "a,garden.npy,1,3", "c,market.npy,,"
    with pytest.raises(JaxsltError, match="no times for b, but"):
        frames_of(table(*rows, "b,garden.npy,,"))
    assert list(map(len, frames_of(table(*rows, "b,garden.npy,0,0")))) == [50, 260, 250]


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
