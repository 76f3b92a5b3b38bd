"""The weights and the prior that a run takes from its parent."""

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.config.loading import load
from jaxslt.config.schema import PoseConfig
from jaxslt.model.parts import part_of
from jaxslt.model.posterior import point_values, posteriors
from jaxslt.model.variables import flatten
from jaxslt.storage import model_file, runs
from jaxslt.trained.card import Model, initial_variables
from jaxslt.training import setup, training_data
from jaxslt.training.initialization import first_variables, initial_weights
from tests.helpers import random_model, read_clips
from tests.pretrained.helpers import T5


def child(config, parent, settings, clips=None):
    loaded = load(str(config), {"train.init_from": parent, "seed": 2} | settings)
    data = training_data.open_training_data(loaded, clips and {"train": clips, "dev": clips})
    return setup.new_record(loaded, data).card


def with_hail(config):
    return [x | {"text": x["text"].replace("wind", "hail")} for x in read_clips(config, "train")]


def parts_equal_to(variables, other):
    """The parts in which every parameter has the other variables' value."""
    ours, theirs = flatten(variables["params"]), flatten(other["params"])
    differing = {part_of(k) for k, x in ours.items() if not np.array_equal(x, theirs.get(k))}
    return set(map(part_of, ours)) - differing


def test_known_words_keep_their_weights_and_a_new_one_gets_fresh_ones(config, run):
    card, parent = child(config, run, {}, with_hail(config)), runs.load_model(run)
    assert card.vocabulary.tokens == (*parent.card.vocabulary.tokens, "hail")
    ours, fresh = flatten(first_variables(card)), flatten(initial_variables(card))
    for name, theirs in parent.arrays.items():
        known = tuple(map(slice, theirs.shape))
        fresh[name] = fresh[name].copy()
        fresh[name][known] = theirs
    np.testing.assert_equal(ours, fresh)


def test_a_card_with_only_some_of_the_parents_words_still_gets_their_weights(config, run):
    """Earlier releases made such cards, and their runs may have no checkpoint yet."""
    card, parent = child(config, run, {}), runs.load_model(run)
    order = [0, 1, 2, 3, 8, 7, 6, 5, 4]
    tokens = [card.vocabulary.tokens[index] for index in order]
    tokens[-1] = "hail"
    card = replace(card, vocabulary=replace(card.vocabulary, tokens=tuple(tokens)))
    name = "params/decoder/embedding/table"
    equal = flatten(first_variables(card))[name] == parent.arrays[name][order]
    assert equal.all(1).tolist() == [True] * 8 + [False]


def saved(card, path):
    """Write a model that is not trained."""
    model = Model("parent", card, first_variables(card))
    model_file.save(model, path)
    return model


def test_a_run_that_a_release_began_with_other_pose_keys_takes_the_input_layer(
    config, tmp_path, caplog
):
    def with_pose(card, **keys):
        inputs = replace(card.inputs, kind="hands", width=84, pose=PoseConfig(**keys))
        return replace(card, inputs=inputs)

    plain, file = random_model().card, tmp_path / "parent.safetensors"
    parent = saved(with_pose(plain), file)
    train = replace(plain.config.train, init_from=str(file))
    card = replace(plain, config=replace(plain.config, seed=2, train=train))
    variables = first_variables(with_pose(card, normalize=False))
    np.testing.assert_equal(variables, parent.variables)
    assert caplog.messages == [f"Taken from {file}: input, encoder, embeddings, decoder."]


def test_a_gloss_that_two_words_share_keeps_the_weights_of_each(config, tmp_path):
    settings, file = {"train.ctc_weight": 1}, tmp_path / "parent.safetensors"
    saved(child(config, None, settings), file)
    clips = [x | {"text": x["text"].replace("wind", "Wind")} for x in read_clips(config, "train")]
    parent = saved(child(config, file, settings | {"seed": 3}, clips), tmp_path / "twice")
    assert parent.card.labels.vocabulary.tokens.count("WIND") == 2
    variables = first_variables(child(config, tmp_path / "twice", settings))
    np.testing.assert_equal(variables, parent.variables)


def test_the_standardisation_is_the_parents_whatever_the_config_says(config, tmp_path):
    parent = saved(child(config, None, {"data.standardize": True}), tmp_path / "parent")
    card = child(config, tmp_path / "parent", {"model.dropout": 0.3})
    assert card.inputs.mean and card.inputs == parent.card.inputs
    np.testing.assert_equal(first_variables(card), parent.variables)


@pytest.mark.parametrize(
    "setting", ["heads=4", "feed_forward_scale=1", "frame_norm_first=true", "frame_activation=elu"]
)
def test_another_network_is_refused_with_the_parents_value(cli, config, run, tmp_path, setting):
    settings = ("--set", f"train.init_from={run}", "--set", f"model.{setting}")
    err = cli("train", config, "--out", tmp_path, *settings, code=1).err
    assert f"it has model.{setting.split('=')[0]}: " in err


def test_the_encoder_alone_goes_in_front_of_another_decoder(config, run, caplog):
    settings = {"train.init_parts": ["encoder"], "model.decoder_layers": 2}
    card = child(config, run, settings, with_hail(config))
    variables = first_variables(card)
    assert parts_equal_to(variables, runs.load_model(run).variables) == {"input", "encoder"}
    assert parts_equal_to(variables, initial_variables(card)) == {"embeddings", "decoder"}
    assert "wind" not in card.vocabulary.tokens
    assert caplog.messages[-2:] == [
        f"Taken from {run}: input, encoder.",
        "Starting afresh: embeddings, decoder.",
    ]


def test_another_input_gets_a_new_input_layer(config, run, caplog):
    clips = [x | {"frames": x["frames"][:, :4]} for x in read_clips(config, "train")]
    settings = {"train.init_parts": ["encoder"], "train.freeze": ["encoder"]}
    variables = first_variables(child(config, run, settings, clips))
    assert parts_equal_to(variables, runs.load_model(run).variables) == {"encoder"}
    assert "The input layer is new because data.train has feature arrays of width 4" in caplog.text
    with pytest.raises(jaxslt.JaxsltError, match="would keep input at random weights"):
        first_variables(child(config, run, settings | {"train.freeze": ["input"]}, clips))


def test_the_encoder_goes_in_front_of_a_language_model(config, run, caplog):
    card = child(config, run, {"train.init_parts": ["encoder"], "model.pretrained": T5})
    variables = first_variables(card)
    assert "Starting afresh: bridge." in caplog.text
    assert parts_equal_to(variables, runs.load_model(run).variables) == {"input", "encoder"}
    orphan = replace(card.config, train=replace(card.config.train, init_from=None, init_parts=()))
    alone = first_variables(replace(card, config=orphan))
    assert parts_equal_to(variables, alone) == {"bridge", "text_encoder", "embeddings", "decoder"}


def test_a_language_model_that_read_glosses_goes_behind_an_encoder_of_any_width(
    config, tmp_path, caplog
):
    settings, file = {"model.pretrained": T5, "model.rank": 2}, tmp_path / "parent.safetensors"
    of_glosses = {"data.source": "gloss", "model.width": 32, "model.heads": 4, "seed": 3}
    parent = saved(child(config, None, settings | of_glosses), file)
    taken = ["text_encoder", "embeddings", "decoder"]
    card = child(config, file, settings | {"train.init_parts": taken})
    assert parts_equal_to(first_variables(card), parent.variables) == set(taken)
    assert "Starting afresh: input, encoder, bridge." in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train.init_parts": ["encoder"], "train.keep_segmenter": True}, "needs the whole parent"),
        ({"train.init_parts": ["bridge"]}, "It can take: input, encoder, embeddings, decoder"),
        ({"train.init_parts": ["encoder"], "model.heads": 4}, "it has model.heads: 2"),
        ({"train.init_parts": ["encoder"], "train.init_from": None}, "init_parts needs a trained"),
        ({"kl.parent.prior": "distance", "train.init_from": None}, "prior needs a trained"),
    ],
)
def test_parts_and_priors_that_cannot_be_taken_are_refused(config, run, settings, message):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        initial_weights(child(config, run, settings))


def test_the_prior_is_the_parents_posterior_and_a_new_words_is_the_usual_one(config, run):
    settings = {"kl.parent.prior": "posterior", "kl.prior_scale": 2, "train.freeze": ["input"]}
    prior = initial_weights(child(config, run, settings, with_hail(config))).prior
    theirs = posteriors(runs.load_model(run).variables["params"])
    means, precisions = flatten(prior.mean), flatten(prior.precision)
    assert means.keys() == {name for name in theirs if part_of(name) != "input"}
    for name, mean in means.items():
        known = tuple(map(slice, theirs[name].mean.shape))
        np.testing.assert_equal(mean[known], theirs[name].mean)
        np.testing.assert_allclose(precisions[name][known] ** -0.5, theirs[name].sigma, rtol=1e-6)
    name = "decoder/logits/kernel"
    assert (means[name][:, -1] == 0).all() and (precisions[name][:, -1] == 0.25).all()


def test_a_parent_without_sigma_gives_a_distance_but_no_posterior(config, run, tmp_path):
    parent, file = runs.load_model(run), tmp_path / "means.safetensors"
    model_file.save(Model("means", parent.card, point_values(parent.variables)), file)
    clips = with_hail(config)
    with pytest.raises(jaxslt.JaxsltError, match="distance also works"):
        initial_weights(child(config, file, {"kl.parent.prior": "posterior"}, clips))
    prior = initial_weights(child(config, file, {"kl.parent.prior": "distance"}, clips)).prior
    precisions = flatten(prior.precision)
    assert precisions.keys() == point_values(parent.variables["params"]).keys()
    assert precisions["decoder/logits/bias"].tolist() == [1] * 9 + [0]
