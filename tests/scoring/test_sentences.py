"""The formats in which other programs keep their output and its references."""

import csv
import json
import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import jaxslt
from jaxslt import JaxsltError
from jaxslt.scoring import sentences
from jaxslt.scoring.sentences import format_lines

SAID = {"walk-1": "DOG PARK RUN FAST", "walk-2": "CAT EAT SOFA", "walk-3": "BIRD TREE"}
MEANT = {"walk-1": "DOG PARK RUN FAST", "walk-2": "CAT SLEEP SOFA", "walk-3": "BIRD SING TREE"}


def lines(form, header=""):
    """A line for each clip, with its id, hypothesis and reference as {0}, {1} and {2}."""
    return header + "".join(form.format(name, SAID[name], MEANT[name]) + "\n" for name in SAID)


def records(**fields):
    return [
        {k: v.format(name, SAID[name], MEANT[name]) for k, v in fields.items()} for name in SAID
    ]


def json_lines(**fields):
    return "\n".join(map(json.dumps, records(**fields)))


def wmt(**parts):
    def part(tag, texts):
        segments = "".join(f'\n<seg id="{n}">{text}</seg>' for n, text in enumerate(texts))
        return f'<{tag[:3]} system="{tag}"><p>{segments}</p></{tag[:3]}>'

    body = "\n".join(part(tag, texts.values()) for tag, texts in parts.items())
    return f'<?xml version="1.0"?>\n<dataset>\n<doc id="d">{body}</doc>\n</dataset>'


STM = lines("{0} 1 anna 0.0 1.79769e+308 {2}", ";; a comment\n")
CTM = "".join(
    f"{name} 1 {number / 100:.2f} 0.01 {word} 0.9\n"
    for name, text in SAID.items()
    for number, word in reversed(list(enumerate(text.split())))
)
XML = wmt(src=dict(enumerate("abc")), ref=MEANT, hyp=SAID)
SRT = "".join(f"{n}\n0:00:0{n},000 --> 0:00:0{n},500\n{{}}\n\n" for n in (1, 2, 3))
OWN = lines("{0}|{2}")


@pytest.fixture
def score(tmp_path):
    def call(said, meant=None, suffixes=("txt", "txt"), **options):
        paths = [tmp_path / f"{name}.{end}" for name, end in zip("hr", suffixes, strict=True)]
        for path, content in zip(paths, (said, meant or said), strict=True):
            path.write_text(content, "utf-8")
        return jaxslt.score(*paths, **options)

    return call


@pytest.mark.parametrize(
    ("said", "meant", "suffixes"),
    [
        (CTM, STM, "ctm stm"),
        (CTM, OWN, "ctm txt"),
        (lines("{0}|{1}"), STM, "txt stm"),
        (lines("{1}"), STM, "txt stm"),
        (XML, XML, "xml xml"),
        (wmt(hyp=SAID), wmt(hyp=MEANT), "xml xml"),
        (lines("{0},{1}", "id,gloss\n"), lines("{0}|{2}", "id|gloss\n"), "csv txt"),
        (lines("{0}|{1}", "video|caption\n"), lines("{0}|{2}", "video|caption\n"), "txt txt"),
        (lines("{0},{2},{1}", "id,reference,output\n"), None, "csv csv"),
        (lines("{0},{1},{2}", "Results,,\n,,\nid,hyp,ref\n"), None, "csv csv"),
        (lines("{0};{1};{2}", "sep=;\nid;hyp;ref\n"), None, "csv csv"),
        (lines("{0}|{1}", "# run 3\nid|gloss\n"), lines("{0}|{2}", "# dev\nid|gloss\n"), "txt txt"),
        (lines("| {0} | {1} | {2} |", "| id | hyp | ref |\n|---|---|:---|\n"), None, "md md"),
        (lines("{1}\t{2}", "pred_text\tgt_text\n"), None, "tsv tsv"),
        (lines('7,"{1}",{0},0.5', ",prediction,video_name,score\n"), OWN, "csv txt"),
        (lines("{1}"), lines("{0}|x|anna|{2}", "id|folder|signer|annotation\n"), "txt csv"),
        (json_lines(id="{0}", text="{1}"), json_lines(id="{0}", text="{2}"), "jsonl jsonl"),
        (json_lines(i="0", clip="{0}", hyp="{1}", ce="0.5"), OWN, "jsonl txt"),
        (json_lines(id="{0}", translation="{1}", reference="{2}"), OWN, "jsonl txt"),
        (json.dumps({"results": records(name="{0}", pred="{1}", label="{2}")}), None, "json json"),
        (json.dumps({"preds": [*SAID.values()], "refs": [*MEANT.values()]}), None, "json json"),
        (lines("{1}"), lines("X\t{2}", "gloss\ttext\n"), "txt tsv"),
        (lines("{0}|{1}"), lines("{0}.pose,0,{2}", "signal,signal_end,output\n"), "txt csv"),
        (json.dumps(SAID), json.dumps(list(MEANT.values())), "json json"),
    ],
)
@pytest.mark.parametrize("has_suffix", [True, False])
def test_only_the_sentences_are_scored(score, said, meant, suffixes, has_suffix):
    found = score(said, meant, suffixes.split() if has_suffix else ("txt", "txt"))
    assert (found.wer, found.sentence_accuracy) == (20, 100 / 3)  # sclite gives these too.
    assert found.first_hypothesis == found.first_reference == SAID["walk-1"]


def test_formats_that_are_told_by_their_suffix(score, tmp_path):
    assert score(lines("{1} ({0})"), lines("{2} ({0})"), ("trn", "trn")).wer == 20
    assert score(SRT.format(*SAID.values()), SRT.format(*MEANT.values()), ("srt", "srt")).wer == 20
    assert score(lines("{1}", "gloss\n"), lines("{2}", "gloss\n"), ("csv", "csv")).wer == 20
    book = openpyxl.Workbook()
    for line in lines("{0},{2},{1}", "ID,Reference,Prediction\n").splitlines():
        book.active.append(line.split(","))
    book.save(path := tmp_path / "both.xlsx")
    assert jaxslt.score(path, path).wer == 20


@pytest.mark.parametrize(
    ("said", "meant", "message"),
    [
        ("<html>\n<p>DOG</p>\n</html>", lines("{2}"), "not WMT's"),
        (XML[:-9], OWN, "cannot be read as XML"),
        (wmt(hyp1=MEANT, hyp2=SAID), XML, r"1 \(hyp1\), 2 \(hyp2\).*`field=N`"),
        (json_lines(id="{0}", greedy="{1}", beam="{1}"), OWN, r"3 \(beam\).*`field=N`"),
        ('{"id": "walk-1", "hyp": ["A B", "A C"]}\n' * 3, OWN, "record 1: hyp .* not one sentence"),
        (lines("a,{1},{2}", "id,hyp,ref\n"), OWN, "the id a appears twice"),
        (lines("{1}", "text\n"), lines("{2}", "text\n"), "may be a header"),
        (lines("{0}|{1}", "Datei|Satz\n"), lines("{0}|{2}", "Datei|Satz\n"), "may be a header"),
        (CTM + "walk-9 1 0.0 0.1 DOG\n", STM, "walk-9 channel 1"),
        (CTM + "walk-1 1 DOG\n", STM, "line 10"),
        (CTM, STM.replace("SOFA", "{ SOFA / BED }"), "line 3 offers alternative words"),
        (lines("{0},{2},{1}", "id,text,my_model\n"), OWN, r"3 \(my_model\).*`field=N`"),
        (OWN, lines("{0},{1},{2}", "id,output,answer\n"), "`reference_field=N`"),
        (f"```\n{lines('{1}')}```", f"```\n{lines('{2}')}```", "line 1: ``` marks a block"),
        (lines("{0},{1},{2}", "id,hyp,ref\n") + "Total,3,3", None, "line 5 is a row of totals"),
        (lines("{0}\t{1}") + "Mean\t0.5", lines("{0}\t{2}") + "Mean\t0.5", "line 4 .* totals"),
        (SRT, OWN, "looks like subtitles"),
    ],
)
def test_what_is_not_understood_is_refused(score, said, meant, message):
    with pytest.raises(JaxsltError, match=message):
        score(said, meant)


def test_labels_without_a_header_are_matched_by_id(score):
    said, meant = "p1, 4\np2, 17\np3, 2\np4, 4\n", "p4,4\np3,9\np2,17\np1,4\n"
    with pytest.raises(JaxsltError, match=r'has no header.*`match="id"`'):
        score(said, meant, ("csv", "csv"))
    assert score(said, meant, ("csv", "csv"), match="id").sentence_accuracy == 75


def test_a_sign_that_means_total_is_no_row_of_totals(score):
    assert score("id,hyp,ref\nrain,RAIN,RAIN\ntotal,TOTAL,TOTAL").sentence_accuracy == 100
    assert score("id,hyp,ref\nrain,7,7\nsum,8,9").sentence_accuracy == 50


def test_a_field_chooses_among_several_systems(score):
    assert score(wmt(hyp1=MEANT, hyp2=SAID), XML, field=2).wer == 20
    assert score(json_lines(id="{0}", greedy="{2}", beam="{1}"), OWN, field=3).wer == 20


def test_a_clip_without_words_in_a_ctm_is_an_empty_sentence(score):
    said = "".join(line for line in CTM.splitlines(True) if "walk-2" not in line)
    for meant in (STM, OWN):
        assert (found := score(said, meant)).wer == 40 and "walk-2" in found.matched


def test_words_go_to_a_recordings_segments_by_their_times(score):
    segments = ["0.0 1.0 <o,f> A B", "1.0 2.0 IGNORE_TIME_SEGMENT_IN_SCORING", "3.0 4.0 <unk> D"]
    meant = "".join(f"a 1 anna {segment}\n" for segment in segments)
    starts = {"A": 0.1, "B": 0.7, "X": 0.9, "<unk>": 2.5, "D": 4.5}
    assert score("".join(f"a 1 {at} 0.4 {word}\n" for word, at in starts.items()), meant).wer == 0


@pytest.mark.skipif(not shutil.which("sctk"), reason="NIST's scoring toolkit is not installed")
def test_errors_are_counted_as_by_sclite(score, tmp_path):
    random, said, meant = np.random.default_rng(0), "", ""
    for start in range(0, 200, 5):
        words = [f"G{number}" for number in random.integers(100, size=4)]
        meant += f"film 1 anna {start}.0 {start + 4}.0 {' '.join(words)}\n"
        for place, word in enumerate([*words, "EXTRA"]):  # The last lies between two segments.
            if (draw := random.random()) > 0.2:
                said += f"film 1 {start + place}.2 0.5 {word if draw > 0.35 else 'WRONG'}\n"
    ours = score(said, meant, ("ctm", "stm")).wer
    command = ["sctk", "sclite", "-h", "h.ctm", "ctm", "-r", "r.stm", "stm", "-o", "dtl", "stdout"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    errors = int(re.search(r"Total Error.*\( *(\d+)\)", report.stdout)[1])
    assert ours == 100 * errors / 160


def test_glosses_in_a_script_without_spaces_are_counted_whole(score):
    found = score("a|我 去", "a 1 x 0.0 9.0 我 图书馆 去")
    assert (found.wer, found.error_unit) == (100 / 3, "word")


PIECES = [
    "rain",
    "text",
    " ",
    "है",
    "7",
    "0.5",
    "a: ",
    "<seg>",
    "-->",
    "+AGE-",
    "~{",
    *'|\t,;"={}[\x07\x1b',
]
SENTENCES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


@given(
    st.lists(SENTENCES, min_size=1, max_size=3),
    st.sampled_from(["c{}", "my clip {}", "{}", "dev/é{}.mp4", "v={}"]),
    st.sampled_from(["txt", "hyp", "csv", "tsv"]),
)
@example(["a|0.93", "b|0.87"], "c{}", "txt")
@example(["a|", "b|"], "c{}", "txt")
def test_our_own_output_reads_back_whatever_it_holds(tmp_path_factory, texts, name, suffix):
    path = tmp_path_factory.getbasetemp() / f"own.{suffix}"
    said = {name.format(number): text for number, text in enumerate(texts)}
    path.write_text(sentences.format_for(path, list(said), texts), "utf-8")
    other = dict.fromkeys(said, "other words")
    for meant in (other, list(other.values())):
        assert jaxslt.score(path, meant).first_hypothesis == " ".join(texts[0].split())
    assert jaxslt.score(said, path, tokenizer="none").sentence_accuracy == 100


@pytest.mark.parametrize("suffix", ["txt", "csv"])
@pytest.mark.parametrize(
    "said",
    [
        {"gold": "gold", "rain": "rain"},
        {"name": "sign", "rain": "rain"},
        {"thank you": "thanks", "rain": "rain"},
        {"rain": "rain", "total": ""},
        {'"a" 1': "rain", '["b"]': "snow"},
        {"a": "x 1 0.5 2", "b": "rain"},
    ],
)
def test_our_own_output_is_scored_whatever_its_ids_are(tmp_path, said, suffix):
    path = tmp_path / f"own.{suffix}"
    path.write_text(sentences.format_for(path, list(said), list(said.values())))
    meant = {name: text or "sum" for name, text in said.items()}
    for references in (meant, list(meant.values())):
        assert jaxslt.score(path, references).wer == jaxslt.score(said, meant).wer


@pytest.mark.parametrize("said", [{"gold": "gold"}, {"a": "मौसम अच्छा है|", "b": "सुनो| कल आओ|"}])
def test_printed_lines_are_scored_where_the_references_settle_the_doubt(tmp_path, said):
    (path := tmp_path / "printed.txt").write_text(format_lines(said, said.values()), "utf-8")
    assert jaxslt.score(path, said).sentence_accuracy == 100


def test_the_json_of_translate_is_scored_with_its_glosses_and_recordings(score):
    further = {"glosses": [{"text": "DOG", "start": 0, "end": 3}], "recording": "my film.mp4"}
    clips = [record | further for record in records(id="{0}", text="{1}")]
    said = json.dumps({"translations": clips, "calibrated": False})
    assert score(said, OWN, ("json", "txt")).wer == 20


@pytest.mark.parametrize(
    ("encoding", "text"), [("ISO-8859-2", "déšť a sníh"), ("ISO-8859-15", "5 €"), ("EUC-JP", "雨")]
)
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, encoding, text):
    body = f'<dataset><doc id="a"><hyp><seg id="1">{text}</seg></hyp></doc></dataset>'
    content = f'<?xml version="1.0" encoding="{encoding}"?>\n{body}'
    (tmp_path / "a.xml").write_bytes(content.encode(encoding))
    assert jaxslt.score(tmp_path / "a.xml", [text]).first_hypothesis == text


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
def test_a_table_of_sentences_holds_no_formula_and_reads_back(tmp_path, suffix, delimiter):
    texts = {"=a": "=1+1", "b": "rain,=2+2;=3", "c": '-5 "degrees" | cold', "d": ""}
    path = tmp_path / f"out{suffix}"
    path.write_text(sentences.format_for(path, list(texts), list(texts.values())))
    rows = list(csv.reader(path.read_text().splitlines(), delimiter=delimiter))
    assert rows[1:3] == [["'=a", "'=1+1"], ["b", "rain,=2+2;=3"]]
    found = sentences.read_sentences(
        path, references=sentences.Sentences("", list(texts), ["x"] * 4)
    )
    assert dict(zip(found.ids, found.texts, strict=True)) == texts
    path.write_text(sentences.format_for(path, ["a"], ["rain"]))
    assert jaxslt.score(path, {"a": "rain"}).wer == 0
