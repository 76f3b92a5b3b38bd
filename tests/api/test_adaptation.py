"""`adapt`: what it learns, what it keeps, and how it resumes."""

import shutil
import signal

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.config.loading import load
from jaxslt.model.posterior import posteriors
from jaxslt.storage import model_file, runs
from jaxslt.trained.card import Model
from jaxslt.training import initialization, loop, schedule, setup, training_data
from jaxslt.training.tracking import read_log
from jaxslt.training.transfer import adaptation
from tests.helpers import WIDTH, assert_same_bits, read_clips, snapshot
from tests.pretrained.helpers import T5

# The tiny parent was trained at a high rate, and needs one to change.
HIGH_RATE = {"train.learning_rate": 0.01}
POSTERIOR = HIGH_RATE | {"train.steps": 12, "train.warmup": 0, "kl.parent.prior": "posterior"}


@pytest.fixture(scope="module")
def few(config, tmp_path_factory):
    """Clips that lack the word fog and have the new word hail, in a table without glosses."""
    folder, rows = tmp_path_factory.mktemp("few"), ["id\ttext"]
    hail = np.random.default_rng(5).standard_normal((1, WIDTH)).repeat(2, 0)
    clips = [clip for clip in read_clips(config, "train") if "fog" not in clip["text"]]
    for number, clip in enumerate(clips):
        words, frames, at = clip["text"].split(), clip["frames"], number % 4
        words[at], frames[2 * at : 2 * at + 2] = "hail", hail
        np.save(folder / f"{clip['id']}.npy", frames)
        rows.append(f"{clip['id']}\t{' '.join(words)}")
    (folder / "few.tsv").write_text("\n".join(rows))
    return folder / "few.tsv"


@pytest.fixture(scope="module")
def adapted(trained, few, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    return jaxslt.adapt(trained, folder, data=few, settings=HIGH_RATE).path


def test_it_needs_no_dev_learns_and_keeps_the_words_and_statistics(trained, adapted, caplog):
    parent, child = runs.load_model(trained), runs.load_model(adapted)
    assert not caplog.messages
    assert child.card.vocabulary.tokens == (*parent.card.vocabulary.tokens, "hail")
    assert child.card.config.data.dev is child.card.config.data.test is None
    np.testing.assert_equal(child.variables["batch_stats"], parent.variables["batch_stats"])
    losses = [line["cross_entropy"] for line in read_log(adapted)]
    assert len(losses) == adaptation.RECIPE["train.steps"]
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])


def test_the_prior_is_the_parents_posterior_unless_clips_are_replayed(
    config, trained, few, tmp_path, monkeypatch
):
    priors = []
    monkeypatch.setattr(loop, "train", lambda config, *_, **__: priors.append(config.kl.parent))
    base = runs.load_model(trained).card
    jaxslt.compress(trained, tmp_path / "small.safetensors")
    for parent, keys in (
        (trained, {}),
        (tmp_path / "small.safetensors", {}),
        (trained, {"kl.parent.prior": "distance"}),
        (trained, {"kl.parent.factor": 2}),
        (trained, {"data.replay.train": config.parent / "train.tsv"}),
    ):
        adaptation.adapt(base, parent, tmp_path / "run", [{"data.train": few}, keys])
    assert [x.prior for x in priors] == ["posterior", "distance", "distance", "posterior", "none"]
    assert [x.factor for x in priors[:4]] == [0.01, 30, 30, 2]


def test_the_command_adapts_a_model_file_as_the_function_does_a_run(
    cli, trained, few, adapted, tmp_path
):
    jaxslt.export(trained, tmp_path / "model.safetensors")
    options = ("--data", few, "--out", tmp_path / "a", "--set", "train.learning_rate=0.01")
    err = cli("adapt", tmp_path / "model.safetensors", *options).err
    assert "New words (1): hail." in err and "Taken from" in err
    assert_same_bits(tmp_path / "a", adapted, adaptation.RECIPE["train.steps"])


def test_a_run_with_a_prior_resumes_exactly_without_its_parent(trained, few, tmp_path, monkeypatch):
    parent = shutil.copytree(trained, tmp_path / "parent")
    jaxslt.adapt(parent, tmp_path / "whole", data=few, settings=POSTERIOR)
    rate = schedule.learning_rate

    def interrupting(progress, *arguments):
        if progress.step == 4:
            signal.raise_signal(signal.SIGTERM)
        return rate(progress, *arguments)

    with monkeypatch.context() as patch, pytest.raises(loop.Stopped):
        patch.setattr(schedule, "learning_rate", interrupting)
        jaxslt.adapt(parent, tmp_path / "resumed", data=few, settings=POSTERIOR)
    assert runs.latest_progress(tmp_path / "resumed").step == 5
    shutil.rmtree(parent)
    monkeypatch.setitem(adaptation.RECIPE, "train.batch_size", 3)  # As a later release might.
    jaxslt.adapt(parent, tmp_path / "resumed", data=few, settings=POSTERIOR)
    assert_same_bits(tmp_path / "resumed", tmp_path / "whole")

    kl = [line["weight_kl"] for line in read_log(tmp_path / "whole")]
    before, after = (posteriors(runs.load_model(x).arrays) for x in (trained, tmp_path / "whole"))
    assert kl[1] > kl[0] and before.keys() == after.keys()


def test_a_run_that_began_otherwise_is_refused_and_unchanged(config, run, trained, few, adapted):
    before = snapshot(adapted)
    with pytest.raises(jaxslt.JaxsltError, match="began from another model"):
        jaxslt.adapt(run, adapted, data=few)
    with pytest.raises(jaxslt.JaxsltError, match=r"train has other clips.*Give the clips"):
        jaxslt.adapt(trained, adapted, data=config.parent / "dev.tsv", settings=HIGH_RATE)
    with pytest.raises(jaxslt.JaxsltError, match="a run that `adapt` did not begin"):
        jaxslt.adapt(trained, trained, data=few)
    assert snapshot(adapted) == before


def untrained(config, path, settings, **inputs):
    """Write a model of the tiny corpus as it would start, with these fields in its inputs."""
    loaded = load(str(config), settings)
    card = setup.new_record(loaded, training_data.open_training_data(loaded)).card
    card = replace(card, inputs=replace(card.inputs, **inputs))
    model_file.save(Model("parent", card, initialization.first_variables(card)), path)
    return path


@pytest.fixture
def card_of_adapted(monkeypatch, tmp_path):
    """Returns the card with which `adapt` would begin to train."""

    class Ready(Exception):
        pass

    def stop(card, extensions):
        raise Ready(card)

    def card_of(parent, **arguments):
        with monkeypatch.context() as patch, pytest.raises(Ready) as ready:
            patch.setattr(initialization, "initial_weights", stop)
            jaxslt.adapt(parent, tmp_path / "never", **arguments)
        return ready.value.args[0]

    return card_of


def test_what_the_parents_run_froze_is_trained(config, few, tmp_path, card_of_adapted):
    settings = {"train.freeze": ["input", "encoder", "embeddings"]}
    parent = untrained(config, tmp_path / "parent", settings)
    assert card_of_adapted(parent, data=few).config.train.freeze == ()
    parent = untrained(config, tmp_path / "t5", settings | {"model.pretrained": T5})
    assert card_of_adapted(parent, data=few).config.train.freeze == ("embeddings",)


def test_the_frame_rate_stays_though_the_clips_state_none(config, few, tmp_path, card_of_adapted):
    parent = untrained(config, tmp_path / "parent", {}, fps=25.0)
    assert card_of_adapted(parent, data=few).inputs.fps == 25


def test_a_head_on_the_text_stays_on_the_text(config, few, tmp_path, card_of_adapted):
    parent = untrained(config, tmp_path / "parent", {"train.ctc_weight": 1, "data.train": few})
    assert card_of_adapted(parent, data=config.parent / "dev.tsv").labels.source == "text"


def test_a_model_of_glosses_gains_the_new_glosses(config, tmp_path, card_of_adapted):
    parent = untrained(config, tmp_path / "parent", {"data.source": "gloss"})
    (tmp_path / "few.tsv").write_text("id\tgloss\ttext\na\tHAIL SUN\thail sun\n")
    card, before = card_of_adapted(parent, data=tmp_path / "few.tsv"), runs.load_model(parent).card
    assert card.inputs.glosses.tokens == (*before.inputs.glosses.tokens, "HAIL")


def test_clips_of_another_kind_are_refused(config, trained, tmp_path):
    clips = [x | {"frames": x["frames"][:, :4]} for x in read_clips(config, "dev")]
    with pytest.raises(jaxslt.JaxsltError, match="of width 4, but the model takes"):
        jaxslt.adapt(trained, tmp_path / "run", data=clips)
    assert not (tmp_path / "run").exists()


def test_a_compressed_model_gets_a_new_sigma_and_learns(trained, few, tmp_path):
    jaxslt.compress(trained, small := tmp_path / "small.safetensors")
    weak_prior = HIGH_RATE | {"kl.parent.factor": 1.0}  # The default is for a far lower rate.
    run = jaxslt.adapt(small, tmp_path / "run", data=few, settings=weak_prior).path
    assert runs.read_record(run).card.config.kl.parent.prior == "distance"
    losses = [line["cross_entropy"] for line in read_log(run)]
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])
    assert runs.load_model(run).has_posterior


def test_replayed_clips_make_half_of_an_epoch(config, few):
    settings = {"data.train": few, "data.replay.train": config.parent / "train.tsv"}
    data = training_data.open_training_data(load(str(config), settings))
    is_new = ["hail" in clip.text for _, clip in data.examples]
    assert sum(is_new) == 30 == len(is_new) / 2
    assert {index for index, _ in data.examples} == set(range(len(data.train.clips)))
    np.testing.assert_allclose(
        data.train.read(data.used[-1]), np.load(config.parent / "train29.npy")
    )


def test_the_parents_root_and_columns_serve_its_own_manifest_alone(
    config, trained, few, tmp_path, monkeypatch
):
    parent = shutil.copytree(trained, tmp_path / "parent")
    table = (config.parent / "train.tsv").read_text().replace("\ttext\t", "\tgesagt\t")
    (tmp_path / "old.tsv").write_text(table)
    keys = {"data.train": tmp_path / "old.tsv", "data.root": config.parent}
    keys |= {"data.columns.text": "gesagt", "data.dev": None, "data.test": None}
    record = runs.read_record(parent)
    card = replace(record.card, config=load(str(config), keys))
    runs.write_record(parent, replace(record, card=card))
    opened = []

    def open_only(config, run, clips, *_, like):
        opened.append(training_data.open_training_data(config, clips, like))
        return runs.latest_progress(parent)

    monkeypatch.setattr(loop, "train", open_only)
    jaxslt.adapt(parent, tmp_path / "a", data=few, replay=tmp_path / "old.tsv")
    jaxslt.adapt(parent, tmp_path / "b", data=tmp_path / "old.tsv", root=config.parent)
    jaxslt.adapt(parent, tmp_path / "c", data=read_clips(config, "dev"))
    rows = len(few.read_text().splitlines()) - 1
    assert [len(data.train.clips) for data in opened] == [rows + 30, 30, 8]

    card = replace(card, config=load(str(config), keys | {"data.replay.train": few}))
    runs.write_record(parent, replace(record, card=card))
    jaxslt.adapt(parent, tmp_path / "d", data=few, replay=tmp_path / "old.tsv")
    assert len(opened[-1].train.clips) == rows + 30
