import itertools
import json
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxslt
from jaxslt.config.schema import Columns, DataConfig
from jaxslt.data.clips import Clip
from jaxslt.data.manifests.manifests import read_manifest
from jaxslt.preparation import splitting
from tests.helpers import SRT, load_corpus, rows_of

SHARES = {"train": 0.8, "dev": 0.1, "test": 0.1}
SPELLINGS = ("the sign {}", "The  Sign {}.", "“thesign” {} !", "THE SIGN, {}", "the sign {}。")
CROSSED = [
    Clip(f"{s}_{n}", SPELLINGS[s].format(n), signer=f"s{s}") for s in range(5) for n in range(40)
]


@pytest.mark.parametrize("by", ["signer", "sentence", "both"])
def test_no_two_parts_share_what_the_split_is_by(by):
    found = [splitting.split(CROSSED, by, SHARES, seed, "m") for seed in (1, 1, 2, 3)]
    assert found[0] == found[1] != found[2]
    for parts in found:
        for side in {"signer": [0], "sentence": [1], "both": [0, 1]}[by]:
            owners = {(c.id.split("_")[side], x) for c, x in zip(CROSSED, parts, strict=True)}
            used = [name for name, part in owners if part != "unused"]
            assert len(used) == len(set(used)) == (5, 40)[side]
    sizes = {"signer": [120, 40, 40, 0], "sentence": [160, 20, 20, 0], "both": [69, 9, 8, 114]}
    assert [found[0].count(part) for part in (*SHARES, "unused")] == sizes[by]


def test_by_both_loses_no_clip_where_sentences_do_not_repeat():
    clips = [Clip(str(n), f"sentence {n}", signer=str(n % 7)) for n in range(70)]
    assert set(splitting.split(clips, "both", SHARES, 1, "m")) == SHARES.keys()


def test_the_order_of_the_rows_does_not_matter():
    forwards = splitting.split(CROSSED, "both", SHARES, 1, "m")
    assert splitting.split(CROSSED[::-1], "both", SHARES, 1, "m") == forwards[::-1]


@pytest.mark.parametrize("layout", ["beside", "root", "container"])
def test_written_manifests_open_with_the_same_clips(cli, tmp_path, monkeypatch, layout):
    home = tmp_path / "project"
    (home / "corpus/clips").mkdir(parents=True)
    monkeypatch.chdir(home)
    arrays = {f"00{n}": np.full((2, 3), n, np.float32) for n in range(6)}
    np.savez("all.npz", **arrays)
    lines = ["name;file;Satz;text;speaker;Camera;split"]
    for name, array in arrays.items():
        np.save(f"corpus/clips/{name}.npy", array)
        file = {"beside": f"clips\\{name}.npy", "root": f"{name}.npy", "container": name}[layout]
        lines.append(f'{name};{file};"""Grüß"" {name}";hello;p{int(name) % 3};left {name};test')
    (home / "corpus/all.csv").write_text("\n".join(lines), encoding="utf-8")
    root = {"beside": None, "root": "corpus/clips", "container": "all.npz"}[layout]
    command = ["data", "split", "corpus/all.csv", "--by", "signer", "--out", "a/b", "--json"]
    command += ["--column", "text=Satz", *(["--root", root] if root else [])]
    parts = json.loads(cli(*command).out)
    assert [(part["clips"], part["sentences"]) for part in parts.values()] == [(2, 2)] * 3
    cli(*command)
    assert "Choose another --out" in cli(*command, "--dev", 0, code=1).err

    configs = [
        DataConfig(),
        DataConfig(root=root and str(home / root), columns=Columns(text="Satz")),
    ]
    home = home if root else shutil.move(home, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    for config, (name, part) in itertools.product(configs, parts.items()):
        opened = load_corpus(str(home / part["path"]), config, name).checked(references=True)
        for index, row in enumerate(rows_of(home / part["path"])):
            clip = opened.clips[index]
            assert (clip.text, [clip.signer]) == (f'"Grüß" {clip.id}', part["signers"])
            assert (row["camera"], row["original_text"]) == (f"left {clip.id}", "hello")
            assert (row["split"], row["original_split"]) == (name, "test")
            np.testing.assert_array_equal(opened.read(index), arrays[clip.id])


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start\tend", "0:01:01.25\t"),
        ("signal_start\tsignal_end", "1\t2500"),
        ("signs_offset\tsigns_length", "3\t4"),
    ],
)
def test_times_and_default_ids_are_kept(tmp_path, header, times):
    rows = [f"{n}.pose\t{times}\tsentence {n}" for n in range(3)]
    (tmp_path / "all.tsv").write_text("\n".join([f"path\t{header}\ttext", *rows]))
    for n in range(3):
        (tmp_path / f"{n}.pose").touch()

    def clips(*paths):
        read = (row for path in paths for row in read_manifest(path, None, Columns()))
        return {clip.id: (at.path.resolve(), at.span) for clip, at in read}

    parts = jaxslt.split(tmp_path / "all.tsv", tmp_path / "out", by="sentence")
    assert clips(*(part.path for part in parts.values())) == clips(tmp_path / "all.tsv")


# Each way to say where a clip is: the columns, their cells by first frame and length at 10 frames a
# second, and the options that a user gives.
DIALECTS = [
    ("start end", lambda at, n: (at / 10, (at + n) / 10), {}),
    ("start end", lambda at, n: (at, at + n), {"start": "start:frames"}),
    ("start_time duration", lambda at, n: (at / 10, n / 10), {}),
    ("start_ms end_ms", lambda at, n: (100 * at, 100 * (at + n)), {}),
    ("start_frame end_frame", lambda at, n: (at, at + n), {}),
    ("signs_offset signs_length", lambda at, n: (at, n), {}),
    ("signs_offset signs_length", lambda at, n: (at, n), {"start": "signs_offset"}),
    ("von bis", lambda at, n: (at, at + n), {"start": "von:frames", "end": "bis:frames"}),
    ("t0 t1", lambda at, n: (at, at + n), {"start": "none"}),
]
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "recording": st.integers(0, 3),
            "is_named_after_it": st.booleans(),
            "first": st.integers(0, 20),
            "length": st.integers(1, 10),
            "text": st.text("ab \"',;|\t=#-ü\\", max_size=6),
            "gloss": st.sampled_from(["", "A B C", "AND/OR", "IT'S 1/2", "A/1/2 B"]),
        }
    ),
    min_size=3,
    max_size=7,
)


@settings(max_examples=60)
@given(ROWS, st.sampled_from(DIALECTS), st.sampled_from([".npy", ".npz"]))
def test_every_clip_reads_back_from_its_part_as_it_was(rows, dialect, suffix):
    header, cells, columns = dialect
    records, ids = [], set()
    for number, row in enumerate(rows):
        recording = f"r{row['recording']}"
        name = recording if row["is_named_after_it"] and recording not in ids else f"c{number}"
        ids.add(name)
        record = {"id": name, "path": recording + suffix, "text": f"{row['text']}{number}"}
        record |= zip(header.split(), cells(row["first"], row["length"]), strict=True)
        records.append(record | {"gloss": row["gloss"]})

    def clips(path, **named):
        opened = load_corpus(str(path), DataConfig(fps=10, columns=Columns(**named)))
        assert not opened.problems
        return {
            clip.id: (clip.text, clip.gloss, opened.read(index).tolist())
            for index, clip in enumerate(opened.clips)
        }

    with tempfile.TemporaryDirectory() as folder:
        save = np.save if suffix == ".npy" else np.savez
        for number in range(4):
            save(Path(folder, f"r{number}{suffix}"), 100 * number + np.arange(30.0)[:, None])
        (table := Path(folder, "all.json")).write_text(json.dumps(records))
        parts = jaxslt.split(table, Path(folder, "out"), by="sentence", columns=columns)
        found = {name: x for part in parts.values() for name, x in clips(part.path).items()}
        assert found == clips(table, **columns)


def test_a_column_that_was_not_chosen_is_set_aside(tmp_path):
    rows = [f"{n},sign {n},unknown,p{n},{n},{n + 1}" for n in range(3)]
    (tmp_path / "all.csv").write_text("\n".join(["id,text,signer,speaker,t0,t1", *rows]))
    columns = {"signer": "speaker", "start": "none"}
    parts = jaxslt.split(tmp_path / "all.csv", tmp_path / "out", by="signer", columns=columns)
    for part in parts.values():
        ((clip, at),) = read_manifest(part.path, None, Columns())
        assert (clip.signer, at.span) == (f"p{clip.id}", None)
        (row,) = rows_of(part.path)
        assert (row["original_signer"], row["original_t0"]) == ("unknown", clip.id)


def test_points_that_are_copied_out_of_a_pickle_stay_points(tmp_path):
    points = np.random.default_rng(0).uniform(20, 200, (3, 4, 133, 3))
    records = {f"c{n}": {"text": f"sign {n}", "keypoint": x} for n, x in enumerate(points)}
    (path := tmp_path / "all.train").write_bytes(pickle.dumps(records))
    whole = load_corpus(str(path), DataConfig())
    for part in jaxslt.split(path, tmp_path / "out", by="sentence").values():
        opened = load_corpus(str(part.path), DataConfig())
        assert opened.kind == "wholebody" and opened.clips[0].digest in {
            c.digest for c in whole.clips
        }


def test_subtitles_keep_their_array_in_a_container(tmp_path):
    np.savez(tmp_path / "film.npz", film=np.arange(25.0)[:, None], film_1=np.zeros((25, 1)))
    (tmp_path / "film.srt").write_text(SRT)
    parts = jaxslt.split(tmp_path / "film.srt", tmp_path / "out", by="sentence")
    assert {rows_of(part.path)[0]["path"] for part in parts.values()} == {"../film.npz:film"}


@pytest.mark.parametrize("source", ["frames", "gloss"])
def test_a_pickle_is_split_with_copies_of_its_frames(tmp_path, source):
    signs = [np.full((3 * (source == "frames"), 2), n, np.float32) for n in range(3)]
    records = [
        {"name": f"../{n}", "sign": sign, "text": f"={n}", "gloss": f"G{n}", "signer": f"s{n}"}
        for n, sign in enumerate(signs)
    ]
    (tmp_path / "all.train").write_bytes(pickle.dumps(records))
    parts = jaxslt.split(tmp_path / "all.train", tmp_path / "out", by="signer")
    (tmp_path / "all.train").unlink()
    for part in parts.values():
        opened = load_corpus(str(part.path), DataConfig(source=source)).checked(references=True)
        (clip,), n = opened.clips, int(part.signers[0][1])
        assert (clip.id, clip.text, clip.gloss) == (f"../{n}", f"={n}", f"G{n}")
        assert opened.read(0).tolist() == signs[n].tolist()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1,a,x 2,b,y", {"by": "signer"}, "2 signers, and train, dev, test need one each. With"),
        ("1,a,x 2,A.,y 3,a!,z", {"by": "sentence"}, "has 1 sentence,"),
        ("1,a, 2,b, 3,c,", {"by": "both"}, "No clip .* has a signer"),
        ("1,a,x 2,b, 3,c,z", {"by": "signer"}, "no signer for 2"),
        ("1,a,x 2,b,x 3,c,x 4,a,y 5,a,z", {"by": "both"}, "no split by both"),
        ("1,a,x 1,b,y 3,c,z", {"by": "signer"}, "1: duplicate id"),
        ("1,a,x", {"by": "signer", "root": "nowhere.npz"}, "No clip of .* is in .*nowhere.npz"),
        ("", {"by": "signer"}, "are no clips"),
        ("1,a,x", {"by": "clip"}, "Use one of both, sentence, signer"),
        ("1,a,x", {"by": "signer", "test": 10}, "shares of the clips"),
        ("1,a,x", {"by": "signer", "seed": -1}, "`seed=` cannot be -1"),
    ],
)
def test_impossible_splits_are_refused(tmp_path, rows, options, message):
    (tmp_path / "all.csv").write_text("\n".join(["id,text,signer", *rows.split()]))
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.split(tmp_path / "all.csv", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
