import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import Columns, DataConfig, PoseConfig
from jaxslt.data.opening import open_corpus
from jaxslt.data.spec import DataSpec
from tests.helpers import load_corpus

FRAMES = np.random.default_rng(0).uniform(0.1, 1, (3, 42, 2))
CLIP = {"id": "a", "frames": FRAMES, "text": "good  morning", "gloss": ["GOOD", "MORNING"]}


@pytest.mark.parametrize("layout", [None, "hands"])
def test_clips_in_memory_are_the_clips_in_files(tmp_path, layout):
    np.save(tmp_path / "a.npy", FRAMES)
    (tmp_path / "t.csv").write_text("id,text,gloss\na,good morning,GOOD MORNING\n")
    config = DataConfig(pose=PoseConfig(layout=layout))
    ours = open_corpus(DataSpec.of([CLIP], config, name="train"))
    theirs = load_corpus(str(tmp_path / "t.csv"), config)
    assert (ours.kind, ours.clips) == (layout or "features", theirs.clips)
    np.testing.assert_array_equal(ours.read(0), theirs.read(0))


def test_glosses_need_no_frames_and_translating_needs_no_text():
    found = open_corpus(
        DataSpec.of([{"id": 7, "gloss": "A B"}], DataConfig(source="gloss")), references=False
    )
    assert [(clip.id, clip.frames) for clip in found.clips] == [("7", 2)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (FRAMES, r"train\[1\] is a ndarray"),
        ({"id": "b", "sign": FRAMES, "text": "hi"}, "lacks frames. It has id, sign, text"),
        (CLIP | {"text": float("nan")}, r"train\[1\]\['text'\]: a float"),
        (CLIP | {"id": "b", "frames": [1, 2]}, r"clip b has shape \(2,\)"),
        (CLIP, "duplicate id"),
    ],
)
def test_a_wrong_clip_in_memory_is_named(second, message):
    with pytest.raises(JaxsltError, match=message):
        open_corpus(DataSpec.of([CLIP, second], DataConfig(), name="train"))


def test_a_split_column_is_honoured(tmp_path, capsys):
    def ids(split, /, **columns):
        config = DataConfig(columns=Columns(**columns))
        return [clip.id for clip in load_corpus(str(tmp_path / "t.csv"), config, split).clips]

    np.savez(tmp_path / "clips.npz", a=FRAMES, b=FRAMES, c=FRAMES)
    (tmp_path / "t.csv").write_text("id,split,one\na,train,test\nb,Valid,test\nc,train,test\n")
    assert (ids("train"), ids("dev"), ids("dev", split="one")) == (["a", "c"], ["b"], [*"abc"])
    assert "Warning" not in capsys.readouterr().err
    assert ids(None) == ["a", "b", "c"]
    with pytest.raises(JaxsltError, match="no clip of the split test"):
        ids("test")
    for splits in (("train", "", "dev"), ("fold1", "fold2", "fold2")):
        rows = map(",".join, zip("abc", splits, strict=True))
        (tmp_path / "t.csv").write_text("\n".join(["id,split", *rows]))
        with pytest.raises(JaxsltError, match="Name each row's train, dev or test"):
            ids("train")
