import csv
import datetime
import json
import unicodedata

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxslt import JaxsltError
from jaxslt.config.schema import Columns, DataConfig
from jaxslt.data.clips import Span
from jaxslt.data.manifests import tables
from jaxslt.data.manifests.manifests import read_manifest
from tests.helpers import load_corpus

ROWS = [
    ["id", "path", "text"],
    ["007", "clips/a.npy", "NA"],
    ["-d5dN54tH2E_0", "clips/é.npy", "schöne grüße"],
]
CLEAN = "".join("\t".join(row) + "\n" for row in ROWS)
SAVED = {
    "clean": CLEAN.encode(),
    **{f"separator {s}": CLEAN.replace("\t", s).encode() for s in (",", ";", "|", ", ")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "header": CLEAN.replace("id\tpath\ttext", " ID \tPath\tTEXT ").encode(),
    "title": ('My "clips", by name\n\n' + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\t\t\n\n").encode(),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS).encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "json lines": "\n".join(
        json.dumps(dict(zip(ROWS[0], r, strict=True))) for r in ROWS[1:]
    ).encode(),
}


def rows_of(tmp_path, content, **columns):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(path, None, Columns(**columns))


def plain(rows, folder):
    return [[clip.id, at.path.relative_to(folder).as_posix(), clip.text] for clip, at in rows]


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(tmp_path, form):
    assert plain(rows_of(tmp_path, SAVED[form]), tmp_path) == ROWS[1:]


def test_a_workbook_with_a_title_notes_and_a_formatted_number(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("clips")
    for row in (["My clips"], [], ROWS[0], [7, *ROWS[1][1:]], [], ROWS[2]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "table.xlsx")
    assert plain(read_manifest(tmp_path / "table.xlsx", None, Columns()), tmp_path) == ROWS[1:]


@pytest.mark.parametrize("texts", [['"Stop" he said', "ok"], ['"It began', 'and ended"']])
def test_a_sentence_keeps_its_own_quotes(tmp_path, texts):
    rows = rows_of(tmp_path, f"id\ttext\na\t{texts[0]}\nb\t{texts[1]}\n")
    assert [clip.text for clip, _ in rows] == texts


@pytest.mark.parametrize(
    ("content", "path", "span"),
    [
        ("id\taudio\tn_frames\ttgt_text\tspeaker\na\tx.npy\t9\thi\ts", "x.npy", None),
        (
            "id,signs_file,signs_offset,signs_length,translation\na,x.npy,2,5,hi",
            "x.npy",
            Span(2, 7, "frames"),
        ),
        ("signal,signal_start,signal_end,output\na.pose,0,0,hi", "a.pose", None),
        (
            "signal,signal_start,signal_end,output\na.pose,500,1500,hi",
            "a.pose",
            Span(0.5, 1.5, "seconds"),
        ),
        ("name|video|start|end|speaker|orth|translation\na|a/1/*.png|-1|-1|s|HI|hi", "a.npy", None),
        ("id;path;start;end;text\na;x.mp4;1,5;0:01:02.5;hi", "x.mp4", Span(1.5, 62.5, "seconds")),
    ],
)
def test_other_toolkits_columns(tmp_path, content, path, span):
    ((clip, location),) = rows_of(tmp_path, content)
    assert (clip.text, location.path.name, location.span) == ("hi", path, span)


def test_columns_can_be_named(tmp_path):
    ((clip, at),) = rows_of(tmp_path, "Datei;Satz;text\nx.npy;hallo;no", path="Datei", text="Satz")
    assert (clip.id, clip.text, at.path.name) == ("x", "hallo", "x.npy")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2", "no header"),
        ("id,text\na,one, two", "line 2: 3 cells under 2 columns"),
        ("id,text,Text\na,b,c", "two columns named text"),
        ("id,text\n,hi", "line 2: the id is empty"),
        ("id;start;end\na;1,234;9", "line 2: start is '1,234'"),
        ('id,text\na,"one, two\nb,three', "quote is not closed"),
        ('{"id": "a"}\n{"id": }', "line 2"),
    ],
)
def test_an_ambiguous_table_says_what_and_where(tmp_path, content, message):
    with pytest.raises(JaxsltError, match=message):
        rows_of(tmp_path, content)


def test_files_are_found_under_a_root_by_id_and_with_either_accent(tmp_path):
    (tmp_path / "clips").mkdir()
    np.save(tmp_path / "clips" / unicodedata.normalize("NFD", "é.npy"), np.ones((3, 2)))
    np.save(tmp_path / "outside.npy", np.ones((3, 2)))
    (tmp_path / "table.csv").write_text("id,text\né,hi\n../outside,hi\n")
    loaded = load_corpus(str(tmp_path / "table.csv"), DataConfig(root=str(tmp_path / "clips")))
    assert [clip.frames for clip in loaded.clips] == [3, 0]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "我们星期天去刷篱笆，水壶放在小桌子上。"),
        ("shift_jis", "やかんは小さい机の上にあります。"),
        ("cp949", "주전자는 작은 탁자 위에 있습니다"),
        ("cp1250", "Czajnik stoi na małym stole a w niedzielę będziemy malować płot"),
        ("cp1251", "Чайник стоит на маленьком столе"),
        ("cp1253", "Ο βραστήρας είναι πάνω στο μικρό τραπέζι"),
        ("cp1254", "Çaydanlık küçük masanın üstünde ve kütüphane bugün geç açılıyor"),
    ],
)
def test_a_code_page_is_read_and_named(tmp_path, capsys, encoding, text):
    rows = rows_of(tmp_path, f"id,text\na,{text}\nb,{text}\n".encode(encoding))
    assert [clip.text for clip, _ in rows] == [text] * 2
    assert "save the file as UTF-8" in capsys.readouterr().err


def test_a_stray_quote_merges_no_rows_but_a_cell_may_have_lines(tmp_path):
    table = 'id\ttext\tsigner\na\t"One\tA\nb\tTwo"\tB\nc\tThree\n'
    assert [clip.text for clip, _ in rows_of(tmp_path, table)] == ['"One', 'Two"', "Three"]
    with pytest.raises(JaxsltError, match="line 2: a quote is not closed"):
        rows_of(tmp_path, table.replace("\t", ","))
    ((clip, _),) = rows_of(tmp_path, 'id,text\na,"One\ntwo, three"\n')
    assert clip.text == "One two, three"


@pytest.mark.parametrize(
    ("cell", "wanted"),
    [
        ("A/9/15 B//21/41 C/D/0/7", "A B C/D"),
        ("['A', 'B/C/D']", "A B/C/D"),
        ("HE/SHE", "HE/SHE"),
        ("HE/IT/SHE BORN 1/2/1990", "HE/IT/SHE BORN 1/2/1990"),
    ],
)
@pytest.mark.parametrize("other", ["WE STAY HOME", "A/B", "A/1/2"])
def test_a_cell_of_glosses_means_the_same_beside_any_other(tmp_path, cell, wanted, other):
    rows = rows_of(tmp_path, f"id\tgloss\n1\t{cell}\n2\t{other}\n3\t{other}\n")
    assert rows[0][0].gloss == wanted


def test_slashes_separate_glosses_only_if_the_user_or_a_dialect_says_so(tmp_path):
    table = "Number,Gloss,{}\n1,A/B/。,好\n2,C/D,好\n"

    def glosses(text, **columns):
        return [clip.gloss for clip, _ in rows_of(tmp_path, table.format(text), **columns)]

    with pytest.raises(JaxsltError, match=r"line 2: .*gloss:slashes.*gloss:spaces"):
        glosses("text")
    assert glosses("text", gloss="Gloss:spaces") == ["A/B/。", "C/D"]
    assert glosses("text", gloss="Gloss:slashes") == ["A B 。", "C D"]
    assert glosses("Chinese Sentences") == ["A B 。", "C D"]


def test_columns_that_disagree_are_all_asked_about_at_once(tmp_path):
    table = "file,text,label,signer,signer_id\na,kite,3,-1,1\n"
    with pytest.raises(JaxsltError, match=r'"text": "label".*"signer": "signer_id"'):
        rows_of(tmp_path, table)
    ((clip, _),) = rows_of(tmp_path, table, text="text", signer="signer_id")
    assert (clip.text, clip.signer) == ("kite", "1")
    ((clip, _),) = rows_of(tmp_path, "file,text,label,signer,signer_id\na,kite,kite,,1\n")
    assert (clip.text, clip.signer) == ("kite", "1")


INSTANCE = {"video_id": "007", "signer_id": 1, "frame_start": 90, "frame_end": 120}


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (json.dumps([{"gloss": "kite", "instances": [INSTANCE]}]), ("007.npy", None)),
        ("Participant ID,Video file,Gloss,Code\n1,a.mp4,kite,x", ("a.mp4", None)),
        ("Category,Word,Video,FilePath,signer\nToys,kite,a.mov,Toys/a.mov,1", ("Toys/a.mov", None)),
        (
            "file,text,clean_text,label,signer,signer_id,start,end,start_time,end_time\n"
            "a.mp4,kite,kite,3,-1,1,30,60,1,2",
            ("a.mp4", Span(1, 2, "seconds")),
        ),
        (
            "file,text,clean_text,label,signer,signer_id,start,end\na.mp4,kite,kite,3,-1,1,30,60",
            ("a.mp4", Span(30, 60, "frames")),
        ),
        (
            "id,text,signer,path,clip_start_frame,clip_end_frame,file,label,start_time,end_time,"
            "split\na,kite,1,clips/a.npy,3,6,a.npy,7,3,6,train",
            ("clips/a.npy", Span(3, 6, "frames")),
        ),
    ],
    ids=["WLASL", "ASL Citizen", "INCLUDE", "MS-ASL", "MS-ASL in frames", "data split"],
)
def test_a_dialect_settles_what_its_columns_mean(tmp_path, content, wanted):
    ((clip, at),) = rows_of(tmp_path, content)
    assert (clip.text, clip.signer) == ("kite", "1")
    assert (at.path.relative_to(tmp_path).as_posix(), at.span) == wanted


def test_a_rows_number_never_names_its_file(tmp_path):
    np.save(tmp_path / "1.npy", np.ones((3, 2)))
    (path := tmp_path / "table.csv").write_text("Aufnahme,gloss,text\nx.npy,KITE,kite\n")
    (problem,) = load_corpus(str(path), DataConfig()).problems
    assert "only aufnahme, gloss, text" in problem and '"path": "NAME"' in problem
    assert not load_corpus(str(path), DataConfig(source="gloss")).problems


def test_a_clip_named_after_its_row_is_already_cut(tmp_path):
    (tmp_path / "y-00-06.npy").touch()
    table = "vid\tyid\tstart\tend\traw-text\ny-00-06\ty\t00:00:06.000\t00:00:07.120\tHi.\n"
    ((clip, at),) = rows_of(tmp_path, table)
    assert (clip.id, clip.text, at.path.name, at.span) == ("y-00-06", "Hi.", "y-00-06.npy", None)


@pytest.mark.parametrize(
    ("cell", "value", "form", "wanted"),
    [
        ("B2", "one_x000D_\ntwo", "General", ("one two", 9)),
        ("C2", datetime.time(0, 1, 2, 500_000), "mm:ss.0", ("hi", 62.5)),
        ("D2", "=1+1", "General", ("hi", 9)),  # In a column that is not read.
        ("B2", "=A2", "General", "line 2: text is a formula with no stored value"),
        ("A2", "#NAME?", "General", "id is the spreadsheet's error #NAME"),
        ("A2", datetime.date(2020, 1, 2), "d-mmm", "id is a date"),
        ("C2", datetime.time(0, 1), "h:mm", "end is a time that .* hours and minutes"),
        ("C2", datetime.time(0, 1), "hh:mm:ss", "end is a time that .* hours and minutes"),
    ],
)
def test_what_a_spreadsheet_makes_of_a_cell(tmp_path, cell, value, form, wanted):
    book = openpyxl.Workbook()
    for row in (["id", "text", "end", "note"], ["a", "hi", 9]):
        book.active.append(row)
    book.active[cell], book.active[cell].number_format = value, form
    book.save(path := tmp_path / "table.xlsx")
    if isinstance(wanted, str):
        with pytest.raises(JaxsltError, match=wanted):
            read_manifest(path, None, Columns())
    else:
        ((clip, at),) = read_manifest(path, None, Columns())
        assert (clip.text, at.span.end) == wanted


CELLS = st.text("=+-@'\",;|\\ aé", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), max_size=4), st.sampled_from("\t,"))
def test_written_cells_stay_text_and_read_back(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "cells.txt"
    path.write_text(text := tables.as_text([("id", "text"), *rows], delimiter), "utf-8")
    written = csv.reader(text.splitlines(), delimiter=delimiter)
    assert not any(cell[0] in "=+-@" for row in written for cell in row)
    assert [tuple(cells) for _, cells in tables.read_table(path, ["id", "text"]).rows] == rows
