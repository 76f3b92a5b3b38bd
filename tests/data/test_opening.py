import numpy as np
import pytest

import jaxslt
from jaxslt.config.schema import Columns, DataConfig, PoseConfig
from jaxslt.data.opening import open_corpus, open_rows
from jaxslt.data.saved_clips import save_corpus
from jaxslt.data.spec import DataSpec, MissingSplit
from jaxslt.errors import JaxsltError
from jaxslt.scoring.references import open_references

GLOSSES = DataConfig(source="gloss")
OWN_COLUMNS = DataConfig(source="gloss", columns=Columns(id="Name", text="Satz"))
HANDS = DataConfig(pose=PoseConfig(layout="hands"))


def table(folder, *lines):
    path = folder / "clips.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


def texts(spec):
    return [clip.text for clip in open_corpus(spec).clips]


def masked_hands():
    """The masked hand holds values far from the others, as a lost track does."""
    values = np.random.RandomState(0).uniform(1, 2, (5, 42, 2))
    values[:, 21:] = 500
    return np.ma.masked_greater(values, 100)


def test_a_models_column_holds_where_the_table_has_it(tmp_path, capsys):
    path = table(tmp_path, "id,gloss,translation,Satz", "a,REGEN,it rains,es regnet")
    assert texts(DataSpec.of(path, OWN_COLUMNS)) == ["es regnet"]
    said = capsys.readouterr().err
    assert "has no column Name" in said and "Satz" not in said


def test_a_missing_column_of_the_model_gives_way_to_the_usual_names(tmp_path, capsys):
    path = table(tmp_path, "id,gloss,translation", "a,REGEN,it rains")
    assert texts(DataSpec.of(path, OWN_COLUMNS)) == ["it rains"]
    assert "has no column Satz" in capsys.readouterr().err


def test_a_bad_cell_never_makes_another_column_the_reference(tmp_path):
    path = table(tmp_path, "Name,gloss,translation,Satz", "a,REGEN,it rains,#REF!")
    for opened in (open_corpus, open_rows, open_references):
        with pytest.raises(JaxsltError, match="satz is the spreadsheet's error #REF!"):
            opened(DataSpec.of(path, OWN_COLUMNS))


def test_named_columns_and_those_of_a_configs_own_split_must_exist(tmp_path):
    path = table(tmp_path, "id,gloss,text", "a,REGEN,it rains")
    with pytest.raises(JaxsltError, match="has no column satz"):
        open_corpus(DataSpec.of(path, GLOSSES, columns={"text": "Satz"}))
    config = DataConfig(dev=str(path), source="gloss", columns=Columns(text="Satz"))
    with pytest.raises(JaxsltError, match=r"^data\.dev: .* has no column satz"):
        open_corpus(DataSpec.of_split(config, "dev"))
    assert texts(DataSpec.of_split(config, "dev", columns={"text": "text"})) == ["it rains"]
    with pytest.raises(MissingSplit, match=r"data\.test is not set"):
        DataSpec.of_split(config, "test")


def test_passed_data_is_not_looked_for_under_the_configs_root(tmp_path):
    path = table(tmp_path, "id,text", "a,it rains")
    config = DataConfig(root=str(tmp_path / "other"), dev=str(path))
    specs = {
        tmp_path: DataSpec.of(path, config),
        tmp_path / "other": DataSpec.of_split(config, "dev"),
        tmp_path / "named": DataSpec.of_split(config, "dev", root=tmp_path / "named"),
    }
    for folder, spec in specs.items():
        assert open_rows(spec)[0][1].path == folder / "a.npy"


def test_references_are_those_of_the_split(tmp_path):
    path = table(tmp_path, "id,text,split", "a,seen,train", "b,unseen,test")
    assert open_references(DataSpec.of(path, GLOSSES, split="train")).texts == ["seen"]
    clips = [{"id": "a", "text": ["it", "rains"]}]
    assert open_references(DataSpec.of(iter(clips), GLOSSES))[1:3] == (["a"], ["it rains"])
    (tmp_path / "lines.txt").write_text("a|it rains\n")
    lines = open_references(DataSpec.of(tmp_path / "lines.txt", OWN_COLUMNS, split="train"))
    assert lines[1:3] == (["a"], ["it rains"])


@pytest.mark.parametrize("source", ["frames", "gloss"])
def test_a_table_of_all_splits_gives_only_the_split_that_is_asked_for(tmp_path, source):
    path = table(tmp_path, "id,gloss,text,split", "a,A,seen,train", "b,B,unseen,test")
    np.savez(tmp_path / "frames.npz", a=np.ones((2, 3)), b=np.ones((4, 3)))
    config = DataConfig(train=str(path), test=str(path), source=source)
    for split, wanted in (("train", ["seen"]), ("test", ["unseen"])):
        for spec in (DataSpec.of(path, config, split=split), DataSpec.of_split(config, split)):
            assert texts(spec) == [clip.text for clip, _ in open_rows(spec)] == wanted


def test_every_command_refuses_a_duplicate_id_in_the_same_words(tmp_path):
    path = table(tmp_path, "id,gloss,text", "a,A,one", "a,B,two")
    message = "a: duplicate id, on 2 rows"
    assert message in jaxslt.check_data(path, source="gloss").problems[0]
    for call in (
        lambda: open_corpus(DataSpec.of(path, GLOSSES)),
        lambda: jaxslt.split(path, tmp_path / "parts", by="sentence"),
        lambda: jaxslt.extract(path, tmp_path / "poses"),
    ):
        with pytest.raises(JaxsltError, match=message):
            call()


def test_a_masked_array_keeps_its_mask_as_a_bare_clip_and_in_a_mapping():
    clip = masked_hands()
    bare = open_corpus(DataSpec.of_clips([clip], HANDS)).read(0)
    mapped = open_corpus(DataSpec.of([{"id": "a", "frames": clip, "text": "x"}], HANDS)).read(0)
    np.testing.assert_array_equal(bare, mapped)
    np.testing.assert_array_equal(bare, open_corpus(DataSpec.of_clips([list(clip)], HANDS)).read(0))
    assert bare[:, :42].all() and not bare[:, 42:].any()


def test_bare_clips_may_be_none_or_repeat(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones((3, 2)))
    assert open_corpus(DataSpec.of_clips([], DataConfig())).clips == []
    twice = open_corpus(DataSpec.of_clips([path, str(path)], DataConfig()))
    assert [at.path for at in twice.locations] == [path, path]
    mixed = open_corpus(DataSpec.of_clips([path, np.ones((4, 2))], DataConfig()))
    assert [clip.frames for clip in mixed.clips] == [3, 4] and not mixed.locations
    glosses = open_corpus(DataSpec.of_clips(["A B", "A B"], GLOSSES))
    assert [clip.frames for clip in glosses.clips] == [2, 2]
    with pytest.raises(JaxsltError, match="Clip 2 has frames, but the model takes a string"):
        open_corpus(DataSpec.of_clips(["A", path], GLOSSES))


@pytest.mark.parametrize("source", ["frames", "gloss"])
def test_saved_clips_read_back_as_they_were_checked(tmp_path, source):
    manifest = tmp_path / "clips" / "dev.jsonl"
    config = DataConfig(
        dev=str(manifest),
        source=source,
        root=str(tmp_path / "features.h5"),
        columns=Columns(text="gloss", start="from", split="part"),
        pose=HANDS.pose,
    )
    clips = [
        {"id": 7, "frames": masked_hands(), "text": ["it", "rains"], "gloss": "AND/OR"},
        {"id": "b", "frames": masked_hands()[:2], "text": "#N/A", "gloss": "A/B", "signer": "s"},
    ]
    spec = DataSpec.of(clips, config)
    given = open_corpus(spec)
    save_corpus(spec, manifest)
    saved = open_corpus(DataSpec.of_split(config, "dev"))
    assert [(c.text, c.gloss) for c in saved.clips] == [("it rains", "AND/OR"), ("#N/A", "A/B")]
    assert saved.clips == given.clips
    assert saved.fingerprint() == given.fingerprint()


def test_glosses_have_a_fingerprint_of_their_own():
    first, second = (
        open_corpus(
            DataSpec.of([{"id": "a", "frames": [[1.0]], "text": "x", "gloss": gloss}], DataConfig())
        )
        for gloss in ("RAIN", "SNOW")
    )
    assert first.fingerprint() == second.fingerprint()
    assert first.gloss_fingerprint() != second.gloss_fingerprint()
