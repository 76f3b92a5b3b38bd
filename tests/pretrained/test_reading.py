"""Reading a pretrained model: its kinds of files, its tokenizer, and what is refused."""

import json
import pickle
import shutil
import sys

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import sentencepiece
from huggingface_hub import errors

from jaxslt import Extensions, JaxsltError
from jaxslt.config.loading import load
from jaxslt.data.clips import Clip
from jaxslt.data.vocabulary import BOS, UNK
from jaxslt.pretrained import tokenizer, weights
from jaxslt.pretrained.model_source import ModelSource
from jaxslt.training.initialization import first_variables
from jaxslt.training.transfer import language_model
from tests.pretrained.helpers import MT5, T5, card_of, recorded


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(T5, tmp_path / "model")


def change_config(folder, **fields):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_shards_in_bfloat16_give_the_same_weights(folder):
    whole = weights.read_tensors(ModelSource(T5))
    (folder / "model.safetensors").unlink()
    index = {name: f"part{number % 2}.safetensors" for number, name in enumerate(whole)}
    narrow = {name: x.astype(ml_dtypes.bfloat16) for name, x in whole.items()}
    for shard in set(index.values()):
        part = {name: x for name, x in narrow.items() if index[name] == shard}
        safetensors.numpy.save_file(part, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    ours, wanted = (first_variables(card_of(str(each), rank=2)[0]) for each in (folder, T5))
    for name in ("table", "frozen_gain"):
        values = (each["params"]["decoder"]["embedding"][name] for each in (ours, wanted))
        np.testing.assert_allclose(*values, rtol=2**-7)

    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../other"}}')
    with pytest.raises(JaxsltError, match="outside its folder"):
        weights.read_tensors(ModelSource(str(folder)))


def test_code_in_a_file_of_weights_is_not_run(folder, tmp_path):
    class Copies:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps({"shared.weight": Copies()}))
    with pytest.raises(JaxsltError, match="is refused"):
        weights.read_tensors(ModelSource(str(folder)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": "bart"}, "has the architecture bart"),
        ({"model_type": "umt5"}, "has the architecture umt5"),
        ({"feed_forward_proj": "tanh"}, "feed_forward_proj, tanh"),
        ({"vocab_size": 10}, "more than the model's 10 tokens"),
        ({"d_ff": 25}, "do not fit its config"),
        ({"num_layers": 2}, "no tensor 'encoder.block.1"),
        ({"num_heads": 0}, "is not the config of a T5"),
    ],
)
def test_a_model_that_is_not_a_whole_t5_is_refused(folder, fields, message):
    change_config(folder, **fields)
    with pytest.raises(JaxsltError, match=message):
        first_variables(card_of(str(folder), weights="ordinary")[0])


def test_a_missing_file_or_folder_is_named(folder):
    (folder / "spiece.model").unlink()
    with pytest.raises(JaxsltError, match=r"has no spiece\.model or tokenizer\.json"):
        card_of(str(folder))
    with pytest.raises(JaxsltError, match="elsewhere is not a folder"):
        card_of(str(folder / "elsewhere"))


def test_a_folder_is_relative_to_its_config_and_a_name_stays(folder, tmp_path):
    (tmp_path / "config.yaml").write_text("model: {pretrained: model}")
    assert load(str(tmp_path / "config.yaml")).model.pretrained == str(folder)
    name = load("t5-gloss2text", ["model.pretrained=owner/name@v1"]).model.pretrained
    assert ModelSource.named(name) == ModelSource("owner/name", "v1")


class DroppedConnection(Exception):
    """Like the errors of httpx, it is no OSError."""


def _raising(kind):
    error = kind.__new__(kind)  # Those of HTTP would otherwise need a response.

    def download(*arguments, **options):
        raise error

    return download


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.LocalEntryNotFoundError, "could not download owner/name"),
        (errors.RepositoryNotFoundError, "neither a folder nor a model"),
        (errors.GatedRepoError, "is gated. Ask for access"),
        (DroppedConnection, "could not download owner/name.*run the command again"),
        (errors.RevisionNotFoundError, "has no revision v1"),
        (errors.EntryNotFoundError, r"has no config\.json"),
    ],
)
def test_the_hubs_errors_are_explained(monkeypatch, kind, message):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", _raising(kind))
    with pytest.raises(JaxsltError, match=message):
        card_of("owner/name@v1")


def test_only_the_hub_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    card_of(T5)
    with pytest.raises(JaxsltError, match=r"\[pretrained\]"):
        card_of("owner/name")


def describe(name, *texts, **settings):
    config = load("small", {"model.pretrained": str(name)} | settings)
    return language_model.describe(config, [Clip("a", text) for text in texts], Extensions(), None)


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(("name", "new_letters"), [(T5, 3), (MT5, 1)], ids=["t5", "mt5"])
def test_every_training_sentence_can_be_written_exactly(name, new_letters, is_cut, tmp_path):
    name = shutil.copytree(name, tmp_path / "model")
    model = tokenizer._model_of(card_of(str(name))[0].vocabulary)
    normalizer = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc")  # As real ones have.
    model.normalizer_spec.precompiled_charsmap = model.FromString(
        normalizer.serialized_model_proto()
    ).normalizer_spec.precompiled_charsmap
    (name / "spiece.model").write_bytes(model.SerializeToString())
    assert "2" in card_of(str(name))[0].vocabulary.split("²")[-1].replace("<0x32>", "2")

    text = "rain on māori wind ² snow 明 and fog"  # mT5 has bytes, but would turn ² into 2.
    pretrained, words = describe(name, text, **{"text.cut_vocabulary": is_cut})
    assert words.decode(words.encode(text)) == text
    assert "²" in words.tokens[-pretrained.new_letters :] and pretrained.new_letters == new_letters


def test_a_script_that_the_model_lacks_is_refused():
    with pytest.raises(JaxsltError, match=r"cannot spell 57% .*no 明, 天.*mT5"):
        describe(T5, "明天 下雨 fog")
    assert describe(MT5, "明天 下雨 fog")[0].new_letters == 0


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("added_tokens.json", {"ā": 62, "<extra_id_0>": 61}),
        ("tokenizer.json", {"added_tokens": [{"id": 62, "content": "ā", "special": False}]}),
    ],
)
def test_an_added_token_keeps_its_row(folder, file, content):
    (folder / file).write_text(json.dumps(content))
    card, rows = card_of(str(folder))
    ids = card.vocabulary.encode("rāin")
    assert 62 in rows[ids] and card.vocabulary.decode(ids) == "rāin"
    assert describe(folder, "rāin")[0].new_letters == 0


def test_a_token_that_is_spelt_like_the_start_does_not_take_its_row(folder, monkeypatch):
    (folder / "added_tokens.json").write_text('{"<s>": 62}')
    card, rows = card_of(str(folder))
    monkeypatch.setattr(weights, "with_pretrained", lambda *given: {"rows": given[-1]})
    found = language_model.with_pretrained_weights(card, {"params": {}})["params"]["rows"]
    assert found[BOS] == rows[BOS] != 62


def test_an_adapter_is_not_ignored(folder):
    (folder / "adapter_config.json").write_text("{}")
    with pytest.raises(JaxsltError, match=r"LoRA adapter.*merge_and_unload"):
        describe(folder, "rain")


def test_subword_dropout_keeps_bytes_whole():
    words, text = card_of(MT5)[0].vocabulary, "rain é 明 snow"
    spelt = words.with_dropout(words.encode(text), 99, np.random.RandomState(0), rate=0.99)
    assert len(spelt) > len(words.encode(text)) and words.decode(spelt) == text


@pytest.mark.parametrize("name", [T5, MT5], ids=["t5", "mt5"])
def test_a_cut_vocabulary_spells_its_corpus_as_before_and_other_words_by_letter(name):
    whole, text = card_of(name)[0].vocabulary, "rain and snow"
    cut = tokenizer.cut(whole, [text])
    assert len(cut) < len(whole) and cut.split(text) == whole.split(text)
    assert len(cut.split("wind")) > len(whole.split("wind")) and UNK not in cut.encode("wind")
    assert cut.decode(cut.encode("wind")) == "wind"


@pytest.mark.download
def test_tokenizer_json_spells_as_sentencepiece_does(tmp_path):
    name = "google/flan-t5-small"
    for file in ("config.json", "tokenizer.json"):
        shutil.copy(ModelSource(name).file(file), tmp_path)
    (card, rows), theirs = card_of(str(tmp_path)), recorded(name)
    for (_, text), ids in zip(theirs["pairs"], theirs["targets"], strict=True):
        assert rows[card.vocabulary.encode(text)].tolist() == ids[:-1]
    assert len(card_of(name)[0].pretrained.revision) == 40
