import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import jaxslt
from jaxslt.storage import model_file
from tests.model.recorded import INFERENCE, TINY, VARIABLES

TORCH = Path(__file__).parents[1] / "samples" / "torch"
WEIGHTS = dict(np.load(TINY / "weights.npz"))


@pytest.fixture
def import_(cli, tmp_path):
    def call(checkpoint, config=TORCH / "config.yaml", *more, words=23, code=0):
        if isinstance(checkpoint, dict):
            (tmp_path / "state").write_bytes(pickle.dumps({"model_state": checkpoint}))
            checkpoint = tmp_path / "state"
        (tmp_path / "words").write_text("\n".join(map(str, range(4, words))))
        files = ("--config", config, "--vocab", tmp_path / "words", "--out", tmp_path / "model")
        result = cli("import", checkpoint, *files, *more, code=code)
        return result.err if code else model_file.load(tmp_path / "model")

    return call


def edited(tmp_path, *replacements):
    text = (TORCH / "config.yaml").read_text()
    for old, new in replacements:
        text = text.replace(old, new)
    (tmp_path / "edited.yaml").write_text(text)
    return tmp_path / "edited.yaml"


@pytest.mark.parametrize("name", ["zip.ckpt", "legacy.ckpt"])
def test_both_of_pytorchs_formats(import_, name):
    np.testing.assert_equal(import_(TORCH / name).variables, VARIABLES)


def test_an_imported_model_gives_the_recorded_sentences(import_):
    translator = jaxslt.Translator.load(
        import_(TORCH / "zip.ckpt").name, deterministic=True, beam=1
    )
    clips = [x[:n] for x, n in zip(INFERENCE["features"], INFERENCE["frames"], strict=True)]
    wanted = [" ".join(str(token) for token in row if token > 3) for row in INFERENCE["greedy"]]
    assert translator.translate(clips) == wanted


def test_a_plain_model_with_a_recognition_head(import_, tmp_path):
    state = {"gloss_output_layer.weight": np.zeros((3, 16))}
    for name, value in WEIGHTS.items():
        if not re.search(r"un_scale|^decoder\.output_layer\.bias", name):
            name = name.replace("posterior_mean", "weight").replace("bias_mean", "bias")
            state[name.replace("pwff_layer.2", "pwff_layer.3")] = value
    config = edited(
        tmp_path,
        (": true", ": false"),
        ("type: lwta", "type: softsign"),
        ("weight: 0", "weight: 1"),
    )
    model = import_(state, config)
    network = model.card.config.model
    assert (network.weights, network.activation, network.frame_activation) == (
        "ordinary",
        "relu",
        "softsign",
    )
    kernel = model.arrays["params/decoder/layers_1/feed_forward/contract/kernel"]
    np.testing.assert_array_equal(
        kernel.T, state["decoder.layers.1.feed_forward.pwff_layer.3.weight"]
    )


def test_a_joint_checkpoint_keeps_its_gloss_head(import_, tmp_path):
    theirs = ["<si>", "<unk>", "<pad>", "RAIN", "SUN", "WIND"]
    weight = np.random.default_rng(0).normal(size=(6, 16)) * [[1], [0], [0], [1], [1], [1]]
    state = WEIGHTS | {"gloss_output_layer.weight": weight, "gloss_output_layer.bias": np.zeros(6)}
    (tmp_path / "glosses").write_text("\n".join(theirs))
    model = import_(state, TORCH / "config.yaml", "--gloss-vocab", tmp_path / "glosses")
    clips = [x[:n] for x, n in zip(INFERENCE["features"], INFERENCE["frames"], strict=True)]
    found = jaxslt.Translator.load(model.name, deterministic=True).recognize(clips)
    for glosses, encoded, clip in zip(found, INFERENCE["encoded"], clips, strict=True):
        path = ["<si>"] * len(clip)
        for gloss in glosses:
            path[gloss.start : gloss.end] = [gloss.text] * (gloss.end - gloss.start)
        assert path == [theirs[n] for n in (encoded[: len(clip)] @ weight.T).argmax(1)]
    assert any(found)


def test_a_gloss_model_keeps_each_glosss_embedding(import_, tmp_path):
    state = {name: x for name, x in WEIGHTS.items() if not name.startswith("sgn_embed.ln")}
    state["sgn_embed.lut.weight"] = table = np.arange(5.0)[:, None] * np.ones(16)
    (tmp_path / "glosses").write_text("<si>\n<unk>\n<pad>\nRAIN\nSUN\n")
    changes = (
        ("model:", "model:\n  gloss_input: true"),
        (", bayesian: true, activation_type: lwta", ""),
    )
    model = import_(state, edited(tmp_path, *changes), "--gloss-vocab", tmp_path / "glosses")
    rows = model.card.inputs.glosses.encode("SUN HAIL RAIN")
    np.testing.assert_array_equal(
        model.arrays["params/encoder/embedding/table"][rows], table[[4, 1, 3]]
    )


def test_files_that_do_not_belong_together(import_, tmp_path):
    assert "trained with 23" in import_(TORCH / "zip.ckpt", words=20, code=1)
    deeper = edited(tmp_path, ("num_layers: 2", "num_layers: 3"))
    assert "does not fit" in import_(TORCH / "zip.ckpt", deeper, code=1)
