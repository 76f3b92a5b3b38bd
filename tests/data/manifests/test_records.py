"""Labels and clips in Python's containers, in Parquet, and with their frames elsewhere."""

import gzip
import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from jaxslt import JaxsltError
from jaxslt.config.schema import Columns, DataConfig, PoseConfig
from jaxslt.data import caching
from tests.helpers import load_corpus

RANDOM = np.random.default_rng(0)
CLIPS = {"a": RANDOM.random((3, 8), np.float32), "b": RANDOM.random((4, 8), np.float32)}
LABELS = [{"name": name, "text": f"hi {name}", "gloss": ["HI", name.upper()]} for name in CLIPS]
POINTS = RANDOM.uniform(0.1, 1, (8, 543, 3)).astype(np.float32)
RAW = PoseConfig(normalize=False)
SHAPES = {
    "list": LABELS,
    "by id": {r["name"]: {"text": r["text"], "gloss": r["gloss"]} for r in LABELS},
    "numbered, with a note": {"prefix": "/data", **dict(enumerate(LABELS))},
    "beside other lists": {"info": LABELS, "gloss_map": ["HI"]},
    "unknown values": [r | {"shape": {"x": [1]}, "length": np.int64(3)} for r in LABELS],
}
SAVERS = {
    "labels.pkl": lambda path, value: path.write_bytes(pickle.dumps(value, 2)),
    "labels.dev": lambda path, value: path.write_bytes(gzip.compress(pickle.dumps(value))),
    "labels.npy": lambda path, value: np.save(path, np.array(value, object)),
    "labels.json": lambda path, value: path.write_text(json.dumps(value, default=int, indent=1)),
}


def load(path, **options):
    return load_corpus(str(path), DataConfig(**options)).checked(references=True)


def dump(path, value):
    path.write_bytes(pickle.dumps(value))
    return path


def listed(path):
    (table := path.with_name("table.csv")).write_text(f"path,text\n{path.name},hi\n")
    return table


def assert_the_clips(found):
    assert [(c.id, c.text, c.gloss) for c in found.clips] == [
        ("a", "hi a", "HI A"),
        ("b", "hi b", "HI B"),
    ]
    np.testing.assert_equal([found.read(0), found.read(1)], list(CLIPS.values()))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "features/dev").mkdir(parents=True)
    for name, values in CLIPS.items():
        np.save(tmp_path / f"features/dev/{name}.npy", values)
    return str(tmp_path / "features")


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_labels_with_their_frames_under_a_root(tmp_path, root, shape, name):
    SAVERS[name](tmp_path / name, SHAPES[shape])
    assert_the_clips(load(tmp_path / name, root=root))


def test_a_placeholder_is_never_taken_for_frames(tmp_path, root):
    labels = dump(tmp_path / "labels", [r | {"sign": np.zeros((1, 1))} for r in LABELS])
    with pytest.raises(JaxsltError, match=r"placeholder of shape \(1, 1\)\. .* `root=`"):
        load(labels)
    assert_the_clips(load(labels, root=root))
    for held in (CLIPS, [{"name": name, "sign": values} for name, values in CLIPS.items()]):
        assert_the_clips(load(labels, root=str(dump(tmp_path / "all.pkl", held))))


def test_a_name_in_two_folders_of_the_root_is_not_guessed(tmp_path, root):
    (tmp_path / "features/test").mkdir()
    np.save(tmp_path / "features/test/a.npy", CLIPS["b"])
    with pytest.raises(JaxsltError, match="Name one folder as the root"):
        load(dump(tmp_path / "labels", LABELS), root=root)


def test_keypoints_inside_the_labels_or_in_a_file_a_clip(tmp_path):
    points = POINTS[:, :133]
    wanted = points[2:7, np.r_[:23, 91:133], :2].reshape(5, -1)
    inside = dump(tmp_path / "inside", {"a": {"text": "hi", "keypoint": points[2:7]}})
    frames = {"keypoints": list(points[:, None, :, :2]), "scores": list(points[:, None, :, 2])}
    dump(tmp_path / "a.pkl", frames | {"start": 2, "end": 7})
    beside = dump(tmp_path / "beside", {"a.mp4": {"text": "hi", "video_path": "a.mp4"}})
    for found in (load(inside, pose=RAW), load(beside, pose=RAW)):
        assert found.kind == "wholebody"
        np.testing.assert_array_equal(found.read(0), wanted)


def test_missing_landmarks_in_parquet_and_in_arrays(tmp_path):
    points = POINTS[:3].copy()
    points[1, 468:489] = np.nan  # Kaggle's left hand.
    sizes = {"face": 468, "left_hand": 21, "pose": 33, "right_hand": 21}
    columns = {
        "frame": np.repeat([20, 21, 22], 543),
        "type": [name for name, size in sizes.items() for _ in range(size)] * 3,
        "landmark_index": [index for size in sizes.values() for index in range(size)] * 3,
        **{a: pa.array(points[..., n].ravel(), from_pandas=True) for n, a in enumerate("xyz")},
    }
    parquet.write_table(pa.table(columns).take(RANDOM.permutation(1629)), tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", points)
    wanted = np.nan_to_num(points[:, np.r_[489:522, 468:489, 522:543], :2]).reshape(3, -1)
    named = PoseConfig(normalize=False, layout="holistic_kaggle")
    for name, pose in (("a.parquet", RAW), ("a.npy", named)):
        np.testing.assert_array_equal(load(listed(tmp_path / name), pose=pose).read(0), wanted)
    plain = load(listed(tmp_path / "a.npy")).read(0)
    np.testing.assert_array_equal(plain, np.nan_to_num(points).reshape(3, -1))


def test_a_table_in_parquet(tmp_path, root):
    parquet.write_table(pa.Table.from_pylist(LABELS), tmp_path / "table.parquet")
    assert_the_clips(load(tmp_path / "table.parquet", root=root))


def test_formats_that_are_not_read_are_named(tmp_path):
    (tmp_path / "a.ark").write_text("a [ 1 2\n3 4 ]\n")
    with pytest.raises(JaxsltError, match=r"Kaldi archive.* from Python"):
        load(listed(tmp_path / "a.ark"))
    with pytest.importorskip("h5py").File(tmp_path / "all.h5", "w") as file:
        file["a.mp4/signer_0/keypoints"] = file["a.mp4/signer_0/boxes"] = CLIPS["a"]
    (tmp_path / "meta.csv").write_text("id,label\na,hi\n")
    with pytest.raises(JaxsltError, match=r"nested HDF5 groups.* from Python"):
        load(tmp_path / "meta.csv")


def test_an_offset_cuts_a_clips_own_array(tmp_path):
    np.save(tmp_path / "a.npy", CLIPS["b"])
    table = tmp_path / "table.csv"
    table.write_text("id,signs_file,signs_offset,signs_length,translation\na,a.npy,1,2,hi\n")
    np.testing.assert_array_equal(load(table).read(0), CLIPS["b"][1:3])
    np.testing.assert_array_equal(load(table, columns=Columns(start="none")).read(0), CLIPS["b"])


def test_a_store_of_older_rules_is_not_used(tmp_path, monkeypatch, capsys):
    labels = dump(tmp_path / "labels", [r | {"sign": CLIPS[r["name"]]} for r in LABELS])
    for rules, is_read_again in ((1, True), (1, False), (2, True)):
        monkeypatch.setattr(caching, "_READING_RULES", rules)
        assert_the_clips(load(labels))
        assert ("into the feature store" in capsys.readouterr().err) == is_read_again


def test_a_clip_that_changes_during_a_run_is_named(tmp_path):
    np.save(tmp_path / "a.npy", CLIPS["a"])
    found = load(listed(tmp_path / "a.npy"))
    np.save(tmp_path / "a.npy", CLIPS["a"])
    np.testing.assert_array_equal(found.read(0), CLIPS["a"])
    np.save(tmp_path / "a.npy", CLIPS["b"])
    with pytest.raises(JaxsltError, match=r"a\.npy has changed"):
        found.read(0)
