"""`export` writes an ONNX file that translates as `translate` does."""

import dataclasses
import json
import re
import sys
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from msgspec.structs import replace

from tests.exporting.onnx_helpers import session_of

# isort: split
import jaxslt
from jaxslt.config.schema import Config, DecodeConfig, PoseConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.errors import JaxsltError
from jaxslt.exporting import onnx_file, onnx_rules
from jaxslt.inference.ensemble import Ensemble
from jaxslt.storage import model_file
from jaxslt.trained.card import Card, Model, Threshold, initial_variables
from tests import helpers

MANUAL = Path(__file__).parents[2] / "docs/how-to/share-a-model.md"


def model_with(extensions=jaxslt.Extensions(), head=False, **changes):  # noqa: B008
    card = replace(helpers.random_model(head=head).card, extensions=extensions.names(), **changes)
    return Model("model", card, initial_variables(card, extensions))


def with_rate(model):
    return dataclasses.replace(model, card=model.card.with_frame_rate(25))


def model_of_hands(units="shares"):
    pose = PoseConfig(layout="hands", sort_hands=True, relative=True, velocities=True)
    return model_with(head=True, inputs=Inputs("hands", 84, pose=pose, units=units))


def assert_translates_alike(file, translations, clips, fps=0):
    session = session_of(file)
    vocabulary = json.loads(session.get_modelmeta().custom_metadata_map["vocabulary"])
    for clip, expected in zip(clips, translations, strict=True):
        feed = {session.get_inputs()[0].name: clip, "fps": np.array(fps, np.float32)}
        tokens, confidence = session.run(None, feed)
        assert " ".join(vocabulary[token] for token in tokens) == expected.text
        np.testing.assert_allclose(confidence, [x.confidence for x in expected.words], atol=1e-4)
    assert len({each.text for each in translations}) > 1


@pytest.mark.slow
def test_a_calibrated_model_of_poses_with_samples_and_a_ctc_head(
    cli, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    model, random = model_of_hands(), np.random.RandomState(0)
    clips = [random.random_sample((n, 42, 2)).astype(np.float32) for n in (9, 20, 33, 47, 61, 70)]
    config = model.card.config
    data = replace(config.data, train="/private/train.tsv", pose=model.card.inputs.pose)
    config = replace(config, data=data, decode=DecodeConfig(ctc_weight=0.3))
    card = replace(model.card, config=config, calibration=((0, 0), (0.1, 0.4), (1, 1)))
    model = dataclasses.replace(model, card=card)
    translator = jaxslt.Translator([model], model_fps=10)
    found = translator.translate_with_confidence(clips, fps=25)
    least = float(np.median([each.confidence for each in found]))
    card = replace(card, threshold=Threshold(least, 0.1, Ensemble([model]).options))
    model_file.save(dataclasses.replace(model, card=card), Path("hands.safetensors"))

    shape = ("--model-fps", 10, "--aspect-ratio", "2:1")
    cli("export", "hands.safetensors", "--out", "model.onnx", *shape)
    file = Path("model.onnx").read_bytes()
    found = translator.translate_with_confidence(clips, fps=25, min_confidence=least)
    assert sum(each.withheld for each in found) == 3
    assert_translates_alike(file, found, clips, 25)
    assert b"private" not in file and b"safetensors" not in file
    assert session_of(file).get_modelmeta().custom_metadata_map == {
        "version": "1",
        "vocabulary": json.dumps(card.vocabulary.tokens),
        "level": "word",
        "layout": "hands",
        "parts": '[["left_hand", 21], ["right_hand", 21]]',
        "units": "shares",
        "aspect_ratio": "2.0",
        "fps": "10.0",
        "longest_clip": "400",
        "min_confidence": str(least),
        "normalized": "true",
    }

    clip, expected = next((x, y.text) for x, y in zip(clips, found, strict=True) if y.text)
    np.save("clip.npy", clip)
    exec(re.search(r"```python\n(import json.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1], {})
    assert capsys.readouterr().out == f"{expected}\n"


class OwnEncoder(nn.Module):
    width: int
    training: bool

    @nn.compact
    def __call__(self, x, mask, noise):
        h = nn.BatchNorm(not self.training)(nn.Conv(self.width, (5,), strides=2, padding=2)(x))
        h += jaxslt.LWTA()(jaxslt.GaussianDense(self.width)(h, noise), noise)
        return nn.LayerNorm()(h), mask[:, ::2]


@pytest.mark.slow
def test_greedy_search_with_an_own_encoder_of_features():
    mine, options = jaxslt.Extensions(encoder=OwnEncoder), {"beam": 1, "block_repeats": 2}
    model, clips = model_with(mine, downsampling=2), helpers.random_clips(1, 4, 9, 16, 31, 32)
    found = jaxslt.Translator([model], mine, **options).translate_with_confidence(clips)
    assert_translates_alike(onnx_file.build(with_rate(model), mine, **options), found, clips)


@pytest.mark.slow
def test_a_search_with_means_that_looks_ahead_and_has_the_confidences_of_samples():
    model, clips = helpers.random_model(initial_sigma=0.5), helpers.random_clips(4, 9, 16, 20, 31)
    options = {"samples": 2, "beam": 2, "lookahead": 1, "alpha": 2.0, "search_with_means": True}
    found = jaxslt.Translator([model], **options).translate_with_confidence(clips)
    assert_translates_alike(onnx_file.build(with_rate(model), None, **options), found, clips)


@pytest.mark.slow
def test_a_graph_that_differs_from_jaxslt_is_not_written(cli, tmp_path, monkeypatch):
    model_file.save(with_rate(helpers.random_model()), tmp_path / "model.safetensors")
    monkeypatch.setitem(onnx_rules.RULES, "rsqrt", onnx_rules.RULES["sqrt"])
    out = tmp_path / "model.onnx"
    result = cli("export", tmp_path / "model.safetensors", "--out", out, "--deterministic", code=1)
    assert "does not translate as jaxslt does" in result.err and not out.exists()


@pytest.mark.slow
def test_an_extension_that_onnx_lacks_is_named():
    mine = jaxslt.Extensions(activation=jax.lax.lgamma)
    with pytest.raises(JaxsltError, match=r"extensions of model cannot be written .*lgamma"):
        onnx_file.build(with_rate(model_with(mine)), mine, deterministic=True)


def without_weights(**changes):
    return Model("model", Card(Config(), Vocabulary(SPECIALS), max_length=6, **changes), {})


def test_a_model_of_glosses_is_refused():
    glosses = Inputs("gloss", 0, glosses=Vocabulary(SPECIALS))
    with pytest.raises(JaxsltError, match="translates glosses, and ONNX is only for"):
        onnx_file.build(without_weights(inputs=glosses), None)
    with pytest.raises(JaxsltError, match=r'is a T5\. Export it with `format="transformers"`'):
        onnx_file.build(without_weights(inputs=glosses, pretrained=object()), None)


def test_a_model_that_could_not_convert_frame_rates_is_refused():
    with pytest.raises(JaxsltError, match="Give that rate, as in `model_fps=25`"):
        onnx_file.build(without_weights(inputs=Inputs("features", 6)), None)


def test_the_name_and_the_extra_are_checked_before_the_model_is_opened(tmp_path, monkeypatch):
    with pytest.raises(JaxsltError, match=r"stands for safetensors.*Name it .*out\.onnx"):
        jaxslt.export("missing", tmp_path / "out.safetensors", format="onnx")
    with pytest.raises(JaxsltError, match=r"stands for ONNX.*Name it .*out\.safetensors"):
        jaxslt.export("missing", tmp_path / "out.onnx", format="model")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "jaxslt.exporting.onnx_file")
    monkeypatch.delattr("jaxslt.exporting.onnx_file")
    with pytest.raises(JaxsltError, match="needs the extra `onnx`"):
        jaxslt.export("missing", tmp_path / "out.onnx")


@pytest.mark.slow
def test_a_stored_aspect_ratio_converts_pixels_to_the_models_shares(tmp_path):
    shares, told = tmp_path / "shares.safetensors", tmp_path / "told.safetensors"
    model_file.save(model_of_hands(), shares)
    jaxslt.export(shares, told, aspect_ratio="2:1")
    clip = np.random.RandomState(0).random_sample((9, 42, 2))
    translator = jaxslt.Translator.load(told, deterministic=True, beam=1)
    in_shares, in_pixels = translator.translate_with_confidence([clip, clip * [800, 400]])
    assert in_pixels.confidence == pytest.approx(in_shares.confidence, abs=1e-5)
    with pytest.raises(JaxsltError, match=r"aspect ratio is 2\. Drop"):
        jaxslt.export(told, tmp_path / "other.safetensors", aspect_ratio="4:3")
    model_file.save(model_of_hands("pixels"), shares)
    with pytest.raises(JaxsltError, match="takes pixels, which need no shape"):
        jaxslt.export(shares, tmp_path / "other.safetensors", aspect_ratio="4:3")
