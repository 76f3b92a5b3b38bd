import math
from pathlib import Path

import pytest
from msgspec.structs import replace

from jaxslt import JaxsltError
from jaxslt.config import loading
from jaxslt.config.loading import load as load_config
from jaxslt.config.schema import Config
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.trained.card import Card

SIGNJOEY = Path(__file__).parents[1] / "samples" / "torch" / "config.yaml"


def load(tmp_path, text, *overrides):
    (tmp_path / "mine.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_config(str(tmp_path / "mine.yaml"), overrides)


def shapes(name):
    words = Vocabulary(tuple(map(str, range(2892))))
    found = Card(load_config(name), words, Inputs("features", 1024), 30).structure().shapes
    return {key: math.prod(shape) for key, shape in found.items() if key.startswith("params")}


def test_the_papers_model_has_its_published_size():
    sizes = shapes("phoenix14t")
    assert round(sum(sizes.values()) / 1e6, 1) == 34.9
    assert round(sum(n for key, n in sizes.items() if not key.endswith("_rho")) / 1e6, 1) == 18.2


@pytest.mark.parametrize("name", sorted(p.stem for p in loading.shipped_folder().glob("*.yaml")))
def test_shipped_configs_build(name):
    is_ordinary = "baseline" in name or name == "dictionary"
    assert any(key.endswith("_rho") for key in shapes(name)) != is_ordinary


@pytest.mark.parametrize("name", ["best", "gloss2text"])
def test_a_baseline_has_its_models_recipe(name):
    ours, theirs = (load_config(each) for each in (name, f"{name}-baseline"))
    assert (ours.model.weights, ours.model.activation) == ("gaussian", "lwta") and ours.kl.scale
    plain = replace(ours.model, weights="ordinary", activation="relu")
    assert theirs == replace(ours, model=plain, decode=theirs.decode)


def test_the_papers_config_lists_every_key_with_its_default():
    defaults = loading.to_keys(Config())
    assert loading.read_source("phoenix14t", Path()).keys.keys() == defaults.keys()
    paper = loading.to_keys(load_config("phoenix14t"))
    differing = {key for key in paper if paper[key] != defaults[key]}
    assert differing == {
        *("data.train", "data.dev", "data.test"),
        *("data.max_frames", "train.epochs", "decode.max_length"),
    }


@pytest.mark.parametrize("name", sorted(p.stem for p in loading.shipped_folder().glob("*.yaml")))
def test_a_general_recipe_cuts_nothing_and_names_no_data(name):
    data, decode = load_config(name).data, load_config(name).decode
    limits = (data.max_frames, data.train, data.dev, decode.max_length, decode.block_repeats)
    assert (any(limits) or data.stride > 1) == ("phoenix14t" in name)
    assert bool(data.max_frames) == (name in ("phoenix14t", "phoenix14t-baseline"))


@pytest.mark.parametrize("name", ["t5-gloss2text", "t5-poses", "t5-phoenix14t"])
def test_a_recipe_pins_its_language_model(name):
    assert len(load_config(name).model.pretrained.partition("@")[2]) == 40


@pytest.mark.parametrize(
    ("name", "settings", "last"),
    [
        ("poses", [], 1000),
        ("phoenix14t", [], 500),
        ("phoenix14t", ["train.steps=9000"], 9000),
        ("t5-gloss2text", ["train.steps=9000"], 9000),
        ("t5-poses", [], 12),
        ("poses", ["train.epochs=9000"], 9000),
        ("poses", ["train.steps=null"], 500),
        ("poses", ["train.steps=70", "train.epochs=60"], 60),
    ],
)
def test_an_inherited_length_never_cuts_a_run_short(name, settings, last):
    assert load_config(name, settings).train.last_step(per_epoch=1) == last


def test_a_data_folder_gives_its_splits_by_their_usual_names(tmp_path):
    for name in ("train.tsv", "corpus.test"):
        (tmp_path / name).touch()
    data = load_config("small", {"data.folder": tmp_path}).data
    assert (data.train, data.dev) == (f"{tmp_path}/train.tsv", None)
    assert data.test == f"{tmp_path}/corpus.test"
    (tmp_path / "corpus.train").touch()
    with pytest.raises(JaxsltError, match=r"corpus\.train, train\.tsv\. Name one in data\.train"):
        load_config("small", {"data.folder": tmp_path})


def test_values_as_people_type_them(tmp_path):
    text = "train:\r\n\tlearning_rate: 1e-3\r\n\tsteps: 4_000\r\n\ttensorboard: no\r\n"
    text += "model: {dropout: .5}\r\ndata: {columns: {id: no, text: 007}, standardize: True}\r\n"
    config = load(tmp_path, text.encode("utf-16"), "train.betas=[0.5, 0.9]", "data.max_frames=null")
    train = config.train
    assert (train.learning_rate, train.steps, train.tensorboard) == (1e-3, 4000, False)
    assert (config.data.columns.id, config.data.columns.text) == ("no", "007")
    assert (config.model.dropout, train.betas, config.data.max_frames) == (0.5, (0.5, 0.9), None)


def test_paths_are_relative_to_where_they_are_written(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    data = load(tmp_path, "base: phoenix14t\ndata: {train: a\\b.tsv}", "data.dev=d.tsv").data
    assert (data.train, data.dev) == (f"{tmp_path}/a/b.tsv", f"{tmp_path}/here/d.tsv")
    assert data.test == f"{tmp_path}/here/data/phoenix14t.pami0.test"
    moved = load_config("phoenix14t", ["data.folder=x"]).data
    assert moved.dev == f"{tmp_path}/here/x/phoenix14t.pami0.dev"


def test_a_resolved_config_reads_back(tmp_path):
    config = load_config("small-baseline", ["data.train=[a, b]", "data.pose.components=[face]"])
    assert load(tmp_path, loading.to_yaml(config)) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {stpes: 1}", "unknown key train.stpes. Did you mean train.steps"),
        ("model: {dropout: 1.5}", "model.dropout cannot be 1.5.*< 1"),
        ("train: {learning_rate: nan}", "train.learning_rate cannot be"),
        ("model: {activation: gelu}", "Use one of elu, lwta, relu"),
        ("model: {width: 100}", r"model.width \(100\) must be a multiple of model.heads"),
        ("model: 3", "model is a section"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("seed: !!python/name:os.system", "line 1"),
        ("base: mine.yaml", "must not loop"),
        ("base: tiny", "neither a YAML file nor a shipped name"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(JaxsltError, match=message):
        load(tmp_path, text)


def test_signjoeys_config_gives_the_papers_recipe():
    theirs, ours = load_config(str(SIGNJOEY)), load_config("phoenix14t")
    assert (theirs.train, theirs.kl) == (ours.train, ours.kl)
    assert (theirs.model.width, theirs.decode.weights, theirs.data.max_frames) == (16, "mean", 400)


def test_every_signjoey_feature_that_we_lack_is_named(tmp_path):
    text = SIGNJOEY.read_text().replace("recognition_loss_weight: 0", "clip_grad_norm: 5")
    with pytest.raises(JaxsltError) as error:
        load(tmp_path, text.replace("model:", "model:\n  tied_softmax: true"))
    for key in ("training.clip_grad_norm", "model.tied_softmax"):
        assert key in str(error.value)


def test_signjoeys_joint_config_trains_a_gloss_head(tmp_path):
    text = SIGNJOEY.read_text().replace("recognition_loss_weight: 0", "eval_metric: wer")
    train = load(tmp_path, text).train
    assert (train.ctc_weight, train.select_by) == (1, "gloss_wer")


def test_a_split_set_on_the_command_line_is_found_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    (tmp_path / "here.tsv").touch()
    settings = ["data.train=few.tsv", "data.dev=here.tsv"]
    for data in (
        load_config("small", [*settings, "data.folder=corpus"]).data,
        load(tmp_path, "data: {folder: corpus}", *settings).data,
    ):
        assert (data.train, data.dev) == (f"{tmp_path}/corpus/few.tsv", f"{tmp_path}/here.tsv")


def test_the_schema_says_which_keys_hold_paths():
    data = {f"data.{key}" for key in ("folder", "train", "dev", "test", "root")}
    assert set(loading.PATH_KEYS) == data | {
        *("data.dictionary", "data.sentences", "data.untranslated"),
        "data.replay.train",
        "data.replay.root",
        "text.vocabulary",
        "train.init_from",
        "train.distilled",
    }
