"""Arrays, pickles and .skels files, and the store that they go through."""

import ast
import errno
import gzip
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from jaxslt import JaxsltError, files
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import inputs, limits, store
from jaxslt.data.frames import arrays, open_files, pickles, readers
from jaxslt.data.frames.readers import read_signal
from jaxslt.data.manifests.finding import locate
from jaxslt.errors import reading
from tests.helpers import load_corpus, write_pickle

TORCH = Path(__file__).parents[2] / "samples" / "torch"
VALUES = np.arange(24).reshape(4, 2, 3)
FLAT = VALUES.reshape(4, 6).astype(np.float32)


def read(path):
    return read_signal(locate(str(path)), PoseConfig()).values


def load(*paths, **options):
    return load_corpus(list(map(str, paths)), DataConfig(**options))


@pytest.mark.parametrize("dtype", ["f2", ">f8", "u1", "i8"])
def test_any_numeric_type_and_trailing_axes(tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.asfortranarray(VALUES.astype(dtype)))
    np.testing.assert_array_equal(read(tmp_path / "a.npy"), FLAT, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        *("1.5 2\n3 4e0\n", "x,y\r\n1.5,2\r\n3,4\r\n\r\n", "1,5;2\n3;4", "Title\nx,y\n1.5,2\n3,4"),
        *("0,1\n1.5,2.0\n3.0,4.0\n", ",0,1\n0,1.5,2.0\n1,3.0,4.0\n"),  # As pandas saves an array.
    ],
)
def test_numeric_text(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read(tmp_path / "a.txt").tolist() == [[1.5, 2], [3, 4]]


def test_keys_of_containers(tmp_path):
    np.savez_compressed(tmp_path / "all.npz", a=VALUES, b=VALUES + 1)
    with pytest.importorskip("h5py").File(tmp_path / "all.h5", "w") as file:
        file["group/c"], file["d"] = VALUES + 2, VALUES + 3
    np.save(tmp_path / "e.npy", VALUES + 4)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "e.npy", "e.npy")
    offset = (tmp_path / "all.zip").read_bytes().index(b"\x93NUMPY")
    rows = f"a,all.npz\nx,all.npz:b\ny,all.h5:group/c\nd,all.h5\ne,all.zip:{offset}:320\n"
    (tmp_path / "table.csv").write_text("id,path\n" + rows)
    loaded = load(tmp_path / "table.csv").checked(references=False)
    for index in range(5):
        np.testing.assert_array_equal(loaded.read(index), FLAT + index)
    with pytest.raises(JaxsltError, match="several arrays"):
        read(tmp_path / "all.npz")


@pytest.mark.parametrize(("size", "wanted"), [(96, 2), (10 * open_files.BYTES, 6)])
def test_a_recording_is_read_once_for_all_its_clips(tmp_path, monkeypatch, size, wanted):
    reads, read_frames = [], arrays.read_frames
    monkeypatch.setattr(arrays, "read_frames", lambda *a: reads.append(a) or read_frames(*a))
    monkeypatch.setattr(readers, "_bytes_of", lambda found: size)
    for number in range(2):
        np.savez(tmp_path / f"{number}.npz", FLAT + number)
    rows = "".join(f"c{n},{n % 2}.npz,{n // 2},{n // 2 + 1}\n" for n in range(6))
    (table := tmp_path / "table.csv").write_text("id,path,start,end\n" + rows)
    loaded = load(table, fps=1)
    assert [loaded.read(n)[0, 0] for n in range(6)] == [0, 1, 6, 7, 12, 13]
    assert len(reads) == wanted
    np.savez(tmp_path / "1.npz", np.vstack([FLAT, FLAT]) + 100)
    assert load(table, fps=1).read(5)[0, 0] == 112


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_a_file_that_does_not_fit_is_too_large_and_not_damaged(error):
    with pytest.raises(JaxsltError, match="a is too large"), reading("a", "an array"):
        raise error


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[0, 1], [np.nan, 2]]), "NaN or infinite value in frame 1"),
        (np.array([[1e300]]), "NaN or infinite"),
        (np.zeros((0, 4)), "is empty"),
        (np.zeros(4), r"Save it as \(frames, features\)"),
        (np.array([["a"]]), "Save real numbers"),
        (np.array([[{}]]), "holds object values"),
        (np.zeros((limits.FRAMES + 1, 1)), "the limits are 16,384"),
    ],
)
def test_an_unusable_array_is_named(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(JaxsltError, match=f"a.npy .*{message}"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickled_numpy_arrays(tmp_path, protocol):
    signs = {"a": FLAT, "b": np.asfortranarray(FLAT.astype(">f8"))}
    loaded = load(write_pickle(tmp_path / "x.train", signs, protocol)).checked(references=True)
    np.testing.assert_array_equal([loaded.read(0), loaded.read(1)], [FLAT, FLAT])


def test_pickled_tensors():
    """The sample has FLAT as float32, as a transposed float16 view, and as a slice of bfloat16."""
    loaded = load(TORCH / "clips.train").checked(references=True)
    np.testing.assert_array_equal([loaded.read(index) for index in range(3)], [FLAT] * 3)


def test_a_pickle_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(JaxsltError, match="mkdir, and no code is run"):
        load(write_pickle(tmp_path / "x.train", {"a": Payload()}))
    assert not (tmp_path / "ran").exists()


# A length of a terabyte, and then more bytes than the limit, since Python 3.15 reads in pieces.
ENDLESS_BYTES = (2**40).to_bytes(8, "little") + bytes(2**23)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"\x80\x04\x8e" + ENDLESS_BYTES), "unpacks to over"),
        (gzip.compress(b"\x80\x05\x96" + ENDLESS_BYTES), "unpacks to over"),
        (b"\x80\x04})" + b"2\x86" * 80 + b"Ns.", "container as a key"),
        (b"\x80\x02cnumpy\ndtype\n}b.", "sets attributes"),
        (gzip.compress(b"\x80\x04" + b"]" * 2**21), "builds far more"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "unpacks to over"),
    ],
    ids=["bytes", "bytearray", "key", "attributes", "lists", "header"],
)
def test_a_pickle_that_would_exhaust_the_machine_is_refused(
    tmp_path, monkeypatch, content, message
):
    monkeypatch.setattr(limits, "unpacked_bytes", lambda packed: 2**22)
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(JaxsltError, match=message):
        pickles.load(tmp_path / "x")


def test_feature_files_join_by_clip_name(tmp_path):
    first = write_pickle(tmp_path / "one", {"a": FLAT, "b": FLAT + 1})
    second = write_pickle(tmp_path / "two", {"b": FLAT[:, :1], "a": FLAT[:, 1:2]})
    joined = load(first, second).checked(references=True)
    np.testing.assert_array_equal(joined.read(0), np.hstack([FLAT, FLAT[:, 1:2]]))
    problems = load(first, write_pickle(tmp_path / "three", {"a": FLAT[:2]})).problems
    assert "b: in only one" in problems[0] and "a: its length" in problems[1]


def test_a_pickle_is_converted_once_and_again_when_it_or_the_store_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "cache"))
    reads, unpickle = [], pickles.load
    monkeypatch.setattr(pickles, "load", lambda *a: reads.append(a) or unpickle(*a))
    path = write_pickle(tmp_path / "x.train", {"a": FLAT})
    assert load(path).fingerprint() == load(path).fingerprint()
    assert isinstance(load(path).read(0), np.memmap) and len(reads) == 1
    write_pickle(path, {"a": FLAT + 1, "b": FLAT})
    np.testing.assert_array_equal(load(path).read(0), FLAT + 1)
    (stored,) = (files.cache_folder() / "stores").iterdir()
    stored.write_bytes(stored.read_bytes()[8:])
    np.testing.assert_array_equal(load(path).read(1), FLAT)
    assert len(reads) == 3


def test_skels_lose_their_counter(tmp_path):
    frames = np.hstack([np.ones((3, 150)), [[0], [0.5], [1]]])
    (tmp_path / "dev.skels").write_text(" ".join(map(str, frames.ravel())) + " \n")
    (tmp_path / "dev.text").write_text("hi .\n")
    loaded = load(tmp_path / "dev.skels").checked(references=True)
    assert (loaded.clips[0].text, loaded.read(0).shape, loaded.read(0).min()) == (
        "hi .",
        (3, 150),
        1,
    )


@pytest.mark.parametrize(
    ("frames", "means"), [(2, [0.5]), (6, [1, 4]), (7, [1, 4, 6]), (8, [1, 4, 6.5])]
)
def test_pooling_averages_every_frame_once(frames, means):
    pooling = inputs.Inputs("features", 1, stride=3, pool=True)
    pooled = pooling.of_frames(np.arange(frames, dtype=np.float32)[:, None])
    np.testing.assert_array_equal(pooled, np.float32(means)[:, None], strict=True)
    assert pooling.length(frames) == len(means)


def test_standardisation_and_stride(tmp_path):
    values = np.random.default_rng(0).normal([1e4, 0, 5], [1, 9, 0], (40, 3)).astype(np.float32)
    loaded = load(
        write_pickle(tmp_path / "x", {"a": values[:10], "b": values[10:], "c": values * 9})
    )
    fitted = inputs.fit(loaded, [0, 1], DataConfig(standardize=True, stride=3))
    wanted = (values - values.mean(0, dtype=float)) / [*values.std(0, dtype=float)[:2], 1]
    np.testing.assert_allclose(fitted.of_clip(loaded, 0), wanted[:10:3], atol=1e-3)
    assert fitted.length(10) == 4


def test_the_cache_drops_its_least_recently_used_store(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("JAXSLT_CACHE_GB", "0.00001")  # Two of these stores.
    values = np.ones((10, 100), np.float32)
    paths = [write_pickle(tmp_path / name, {name: values}) for name in "abc"]
    for path in (paths[0], paths[1], paths[0], paths[2]):
        load(path)
        for stored in (tmp_path / "cache/stores").iterdir():
            os.utime(stored, (0, stored.stat().st_mtime - 60))
    kept = map(store.open_store, (tmp_path / "cache/stores").iterdir())
    assert sorted(each.contents.clips[0].id for each in kept) == ["a", "c"]


def test_a_file_is_written_where_no_folder_can_be_opened(tmp_path, monkeypatch):
    def as_on_windows(path, *rest, opener=os.open):
        if Path(path).is_dir():
            raise PermissionError
        return opener(path, *rest)

    monkeypatch.setattr(os, "open", as_on_windows)
    files.write(tmp_path / "a.txt", "hi")
    assert (tmp_path / "a.txt").read_text() == "hi"


def test_single_values_beside_a_files_only_array_are_passed_over(tmp_path):
    frames = np.arange(12.0).reshape(4, 3)
    np.savez(tmp_path / "clip.npz", fps=25, keypoints=frames, start_ms=[40])
    (manifest := tmp_path / "clips.tsv").write_text("id\ttext\nclip\train\n")
    np.testing.assert_array_equal(load_corpus(str(manifest), DataConfig()).read(0), frames)
    np.savez(tmp_path / "clip.npz", fps=25, keypoints=frames, scores=frames)
    assert "no array named clip" in load_corpus(str(manifest), DataConfig()).problems[0]


@pytest.mark.parametrize("frames", [3, 600], ids=["read", "mapped"])
def test_only_one_thread_at_a_time_can_parse_a_header(tmp_path, monkeypatch, frames):
    np.save(tmp_path / "x.npy", np.ones((frames, 400)))
    parse, was_locked = ast.literal_eval, []

    def watched(text):
        was_locked.append(pickles.NPY_HEADER_LOCK.locked())
        return parse(text)

    monkeypatch.setattr(ast, "literal_eval", watched)
    arrays.read_frames(tmp_path / "x.npy", None)
    assert was_locked == [True]
