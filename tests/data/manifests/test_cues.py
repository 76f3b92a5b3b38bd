"""The text and the times of subtitles, in both directions."""

from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxslt import JaxsltError
from jaxslt.config.schema import Columns
from jaxslt.data.manifests.manifests import read_manifest
from jaxslt.reports import subtitling

TIMES = [f"00:00:0{n},000 --> 00:00:0{n + 1},000" for n in (1, 3, 5)]
WRITTEN = ["Roads {and bridges}", "the <unk> rose", r"C:\new \h\N", "a --> b", "10:30 -> 11:00"]
PIECES = [
    *WRITTEN,
    *"<>{}\\&;7 \x07\x1b\x7f",
    "<i>",
    "</s>",
    r"{\an8}",
    "<br>",
    "&amp;",
    TIMES[0],
    "NOTE",
]
SENTENCES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join).filter(str.strip)


def texts(path, content=None):
    if content is not None:
        path.write_text(content, "utf-8")
    return [clip.text for clip, _ in read_manifest(path, None, Columns())]


def write(path, sentences):
    places = [subtitling.Place(Path("film.npy"), n, n + 1, None) for n in range(len(sentences))]
    subtitling.write(
        {Path("film.npy"): path}, places, sentences, [1] * len(places), [[]] * len(places)
    )
    return path


@pytest.mark.parametrize("start", ["1\n", "WEBVTT\n\n"])
@pytest.mark.parametrize("text", WRITTEN)
def test_text_is_read_as_it_was_typed(tmp_path, start, text):
    assert texts(tmp_path / "a.srt", f"{start}{TIMES[0]}\n{text}\n") == [text]


def test_subrip_holds_the_text_itself(tmp_path):
    assert write(tmp_path / "a.srt", WRITTEN).read_text().split("\n")[2::4][:5] == WRITTEN


@given(st.lists(SENTENCES, min_size=1, max_size=3), st.sampled_from(["srt", "vtt"]))
@example(["7", "7", TIMES[0]], "srt")
@example(["a", "a b", "a b c"], "vtt")
def test_written_subtitles_read_back(tmp_path_factory, sentences, form):
    path = write(tmp_path_factory.getbasetemp() / f"cues.{form}", sentences)
    assert texts(path) == [" ".join(each.split()) for each in sentences]


def test_a_character_that_xml_forbids_is_written_as_its_symbol(tmp_path, capsys):
    assert texts(write(tmp_path / "a.eaf", [*WRITTEN, "bell\x07"])) == [*WRITTEN, "bell␇"]
    assert "cannot hold" in capsys.readouterr().err


@pytest.mark.parametrize("start", ["", "WEBVTT\n\n"])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("arrow", ["–>", "→", "-", "to", "--&gt;"])
def test_a_broken_arrow_names_its_line(tmp_path, start, place, arrow):
    times = [x.replace("-->", arrow) if n == place else x for n, x in enumerate(TIMES)]
    numbers = ["", "", ""] if start else ["1\n", "2\n", "3\n"]
    content = start + "".join(f"{n}{x}\nHello\n\n" for n, x in zip(numbers, times, strict=True))
    line = content.split("\n").index(times[place]) + 1
    with pytest.raises(JaxsltError, match=f"line {line}: "):
        texts(tmp_path / "a.srt", content)


@pytest.mark.parametrize("form", ["{}\n\n{}\n\n{}\n\n", "{}\n{}\n{}\n", "{1}\n{2}\n\n"])
def test_empty_lines_and_numbers_are_no_part_of_the_text(tmp_path, form):
    said = ["Hello", "12", "Bye"]
    cues = zip((1, 2, 3), TIMES, said, strict=True)
    assert texts(tmp_path / "a.srt", "".join(form.format(*cue) for cue in cues)) == said


@pytest.mark.parametrize("start", ["", "WEBVTT\n\n"])
def test_a_cue_without_times_does_not_join_the_one_before(tmp_path, start):
    with pytest.raises(JaxsltError, match="'Bye' should be a cue's times"):
        texts(tmp_path / "a.srt", f"{start}1\n{TIMES[0]}\nHello\n\n2\nBye\n")


ROLLING = """WEBVTT

00:01.000 --> 00:02.990 align:start position:0%
{space}
the<00:00:01.500><c> river</c><00:00:02.000><c> rose</c>

00:02.990 --> 00:03.000
the river rose
{space}

00:03.000 --> 00:05.000
the river rose
[Music]
"""


@pytest.mark.parametrize("space", [" ", ""])
def test_rolling_captions_give_each_line_once(tmp_path, capsys, space):
    assert texts(tmp_path / "a.vtt", ROLLING.format(space=space)) == ["the river rose", "[Music]"]
    err = capsys.readouterr().err
    assert "rolling captions" in err and "square brackets, such as [Music]" in err


def test_captions_roll_whatever_the_other_cues_do(tmp_path):
    others = "".join(f"\n01:{n:02}.000 --> 01:{n:02}.500\nline {n}\n" for n in range(20))
    found = texts(tmp_path / "a.vtt", ROLLING.format(space=" ") + others)
    assert found == ["the river rose", "[Music]", *(f"line {n}" for n in range(20))]


def test_a_line_that_is_said_again_is_kept(tmp_path):
    content = f"{TIMES[0]}\nNo.\n\n{TIMES[1]}\nNo.\nNever.\n"
    assert texts(tmp_path / "a.srt", content) == ["No.", "No. Never."]
    assert texts(write(tmp_path / "b.srt", ["No.", "No."])) == ["No.", "No."]


@pytest.mark.parametrize("start", ["", "WEBVTT\n\n"])
def test_times_may_lack_their_hours_or_digits_of_their_fraction(tmp_path, start):
    (path := tmp_path / "a.srt").write_text(f"{start}01:02.50 --> 100:00:03,007\nHello\n")
    ((_, at),) = read_manifest(path, None, Columns())
    assert (at.span.start, at.span.end) == (62.5, 360003.007)


def test_captions_that_grow_word_by_word_are_named(tmp_path, capsys):
    texts(write(tmp_path / "a.srt", ["the", "the river", "the river rose"]))
    assert "rolling captions" in capsys.readouterr().err


def test_a_cue_without_a_length_is_left_out_and_the_others_keep_their_ids(tmp_path, capsys):
    times = [TIMES[0], "00:00:02,500 --> 00:00:02,500", TIMES[1]]
    (path := tmp_path / "a.srt").write_text("".join(f"{each}\nHello\n\n" for each in times))
    assert [clip.id for clip, _ in read_manifest(path, None, Columns())] == ["a_1", "a_3"]
    assert "left out cue 2" in capsys.readouterr().err
