"""Training on stitched sentences, and on the model's own translations."""

import csv
import shutil

import numpy as np
import pytest

import jaxslt
from jaxslt.api.uncertain_clips import choose
from jaxslt.confidence.agreement import agreement
from jaxslt.confidence.translations import Word
from jaxslt.config.loading import ConfigSource
from jaxslt.data.examples import generator
from jaxslt.data.opening import open_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.errors import CannotResume, JaxsltError
from jaxslt.inference.ensemble import Ensemble
from jaxslt.storage import runs
from jaxslt.training.rounds import alignment, records, selection, self_training
from jaxslt.training.rounds.records import Guess
from jaxslt.training.tracking import read_log
from jaxslt.training.transfer import with_dictionary
from tests.helpers import saved_state
from tests.pretrained.helpers import T5
from tests.stitching.helpers import SENTENCES, TINY, WORDS, signed, write_data
from tests.storage.test_model_files import FORMATS
from tests.training.test_own_networks import Strided


def test_a_rare_word_keeps_its_share_although_the_model_is_less_sure_of_it():
    texts = ["rain today"] * 8 + ["snow today"] * 4 + [""]
    guesses = [Guess(at, "", text, "", score=-at) for at, text in enumerate(texts)]
    assert [guess.index for guess in selection.surest(guesses, 0.5)] == [0, 1, 2, 3, 8, 9]


def test_a_few_sentences_for_most_clips_are_a_collapse_unless_few_are_written():
    many = [f"sentence {number}" for number in range(40)]
    assert selection.has_collapsed(many[:3] * 10 + many[:10], many)
    assert not selection.has_collapsed(many, many)
    assert not selection.has_collapsed(many[:3] * 10, many[:6])
    assert selection.has_collapsed(many[:1] * 10, many[:6])


def test_signs_are_centred_on_their_labels_and_an_unrecognised_one_lies_between():
    probabilities = np.zeros((3, 30))
    probabilities[0, 3] = probabilities[2, 19] = 1
    edges = alignment.sign_edges(probabilities, 0, 24)
    np.testing.assert_allclose(edges, [0, 7.5, 15.5, 24], atol=0.6)
    probabilities[1, 7] = 1
    assert alignment.sign_edges(probabilities, 0, 24)[1] < 6.5


def test_the_least_sure_clips_have_one_doubt_each_and_differ_while_they_can():
    sentences = [
        {"sun": 0.9, "today": 0.9},
        {"hail": 0.1, "tonight": 0.1},  # Nothing in this clip can be read.
        {"rain": 0.4, "today": 0.9},
        {"rain": 0.3, "today": 0.9},
        {"snow": 0.4, "today": 0.9},
        {},
    ]
    words = [[Word(*each) for each in sentence.items()] for sentence in sentences]
    assert choose(words, 2) == [3, 4] and choose(words, 9) == [3, 4, 2, 1, 0, 5]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dictionary")


@pytest.fixture(scope="module")
def settings(folder):
    return write_data(folder) | TINY


@pytest.fixture(scope="module")
def reader(folder, settings):
    longer = {"train.steps": 300, "train.segmenter_steps": 100, "model.width": 32}
    return jaxslt.train("dictionary", folder / "reader", settings=settings | longer).path


@pytest.mark.slow
def test_a_model_reads_sentences_without_a_translated_clip(reader, folder):
    assert jaxslt.evaluate(reader, data=folder / "translated.tsv").wer < 15
    kept = records.read(records.path_of(reader, 225)).translations
    right = [guess.text == (SENTENCES * 2)[guess.index] for guess in kept]
    assert len(kept) >= 9 and np.mean(right) > 0.7
    assert all(len(guess.sign_times) == len(guess.gloss.split()) > 0 for guess in kept)


@pytest.mark.slow
def test_agreement_is_the_share_of_the_words_that_the_samples_keep(reader, folder):
    model = runs.load_model(reader)  # Its weights are ordinary, so its samples are all the same.
    spec = DataSpec.of(folder / "translated.tsv", model.card.config.data)
    ensemble, corpus = Ensemble([model]), open_corpus(spec).part([0, 1])
    first, second = ensemble.translate(corpus)
    words = len(second.split())
    found = agreement(ensemble, corpus, [first, f"{second} more"])
    assert found == pytest.approx([1, words / (words + 1)])


@pytest.mark.slow
def test_the_least_sure_clips_are_a_table_that_adapt_reads(cli, reader, folder, tmp_path):
    table, data = tmp_path / "to do.csv", ("--data", folder / "clips.tsv", "--least-sure", 3)
    cli("translate", reader, *data, "--output", table)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    every = jaxslt.translate(reader, data=folder / "clips.tsv").translations
    assert rows[0]["id"] == every[choose([clip.words for clip in every], 1)[0]].id
    assert [row["text"] for row in rows] == [""] * 3
    assert "may be filled in" in cli("translate", reader, *data, "--output", table, code=1).err
    assert f"{rows[0]['id']}\t{folder}" in cli("translate", reader, *data).out
    table.write_text(table.read_text().replace(',"",', ',"hail rain",'))
    run = jaxslt.adapt(reader, tmp_path / "adapted", data=table, settings={"train.steps": 2})
    assert "hail" in (run.path / "vocabulary.txt").read_text().split()


@pytest.mark.slow
def test_adapt_goes_on_with_a_runs_data_and_reads_it_as_that_run_did(settings, tmp_path, capsys):
    old, new = tmp_path / "old", tmp_path / "new"
    own = write_data(old) | {"data.root": old / "clips"}
    (old / "signs").rename(old / "clips")
    for path in list(old.glob("*.npy")):
        path.rename(old / "clips" / path.name)
    rows = [f"{word}/{take}.npy\t{word}" for word in WORDS for take in range(2)]
    own["data.dictionary"] = old / "signs.tsv"
    own["data.dictionary"].write_text("\n".join(["path\ttext", *rows]))
    parent = jaxslt.train("dictionary", tmp_path / "parent", settings=settings | own).path
    records.write(records.path_of(parent, 9), records.Round(mirrors_dictionary=True))
    new.mkdir()
    np.save(new / "first.npy", signed(SENTENCES[0], generator(0)))
    (new / "few.tsv").write_text(f"id\ttext\nfirst\t{SENTENCES[0]}")

    def adapted(name, keys):
        given = {"train.steps": 1} | keys
        run = jaxslt.adapt(parent, tmp_path / name, data=new / "few.tsv", settings=given)
        return runs.read_record(run.path)

    record = adapted("first", {"data.stitching.share": 0.5})
    assert set(record.fingerprints) == {"train", "dictionary", "sentences", "untranslated"}
    assert record.card.config.data.stitching.mirrored is True
    assert adapted("first", {"data.stitching.share": 0.5}).card.config == record.card.config
    assert "began before" not in capsys.readouterr().err
    with pytest.raises(JaxsltError, match=r"another data\.pose\.min_confidence"):
        adapted("other", {"data.pose.min_confidence": 0.5})
    shutil.rmtree(old)
    with pytest.raises(JaxsltError, match=r"data\.dictionary, but .* is not there"):
        adapted("other", {})
    assert set(adapted("other", {"data.replay.with_dictionary": "false"}).fingerprints) == {"train"}
    again = (tmp_path / "first", tmp_path / "second", ConfigSource(), {})
    assert with_dictionary.source_for(record.card, *again) is None


@pytest.mark.slow
def test_the_least_sure_sentences_of_a_recording_have_their_times(reader, tmp_path):
    absent = np.full((30, 42, 2), np.nan)
    parts = [part for text in SENTENCES[:3] for part in (signed(text, generator(0)), absent)]
    np.save(tmp_path / "film.npy", np.concatenate(parts))
    found = jaxslt.translate(reader, [tmp_path / "film.npy"], segment=True, least_sure=2)
    rows = list(csv.DictReader(found.table.splitlines(), delimiter="\t"))
    assert [float(row["start"]) for row in rows] == [x.start for x in found.translations]
    assert len(rows) == 2 and {row["path"] for row in rows} == {str(tmp_path / "film.npy")}


@pytest.mark.slow
def test_a_run_that_is_stopped_in_a_round_resumes_exactly(settings, tmp_path, monkeypatch):
    def train(name, changes):
        jaxslt.train("dictionary-stochastic", tmp_path / name, settings=settings | changes)

    train("whole", {})
    next_round = self_training.next_round

    def stop_in_the_second(model, data, previous, number, count):
        if number == 2:
            raise KeyboardInterrupt
        return next_round(model, data, previous, number, count)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(self_training, "next_round", stop_in_the_second)
        train("stopped", {})
    other = shutil.copy(settings["data.sentences"], tmp_path)
    with open(other, "a") as file:  # noqa: PTH123
        file.write("\nSUN SUN\tsun sun")
    with pytest.raises(CannotResume, match=r"data\.sentences has other"):
        train("stopped", {"data.sentences": other})
    with pytest.raises(CannotResume, match=r"it began with data\.untranslated"):
        train("stopped", {"data.untranslated": None})
    train("stopped", {})
    np.testing.assert_equal(*(saved_state(tmp_path / name, 12) for name in ("whole", "stopped")))


@pytest.mark.slow
def test_a_round_that_has_collapsed_adds_no_translations(settings, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(selection, "has_collapsed", lambda translations, written: True)
    run = jaxslt.train("dictionary", tmp_path / "run", settings=settings).path
    assert "not trained on this round" in capsys.readouterr().err
    assert records.read(records.path_of(run, 9)).translations == []


@pytest.mark.slow
def test_a_stochastic_model_mirrors_its_dictionary_for_a_mirroring_camera(tmp_path):
    settings = write_data(tmp_path) | TINY | {"data.pose.detect_mirroring": True}
    for path in tmp_path.glob("clip*.npy"):
        np.save(path, np.load(path) * (-1, 1) + (1, 0))
    longer = {"train.steps": 300, "model.width": 32}
    run = jaxslt.train("dictionary-stochastic", tmp_path / "run", settings=settings | longer).path
    assert records.read(records.path_of(run, 225)).mirrors_dictionary
    assert jaxslt.evaluate(run, data=tmp_path / "translated.tsv").wer < 15


@pytest.mark.slow
def test_translated_clips_are_cut_by_a_users_encoder(settings, folder, tmp_path):
    keys = {key: value for key, value in settings.items() if key in (*TINY, "data.pose.layout")}
    run = jaxslt.train(
        "few-sentences",
        tmp_path / "run",
        train=folder / "translated.tsv",
        settings=keys,
        extensions=jaxslt.Extensions(encoder=Strided),
    )
    times = records.read(records.path_of(run.path, 9)).sign_times
    assert [len(times[at]) for at in range(6)] == [len(text.split()) for text in SENTENCES]


@pytest.mark.slow
def test_a_language_model_learns_from_a_dictionary(settings, tmp_path):
    given = {"model.pretrained": T5, "model.rank": 2, "train.rounds.count": 1}
    run = jaxslt.train("t5-poses", tmp_path / "run", settings=settings | given).path
    assert records.read(records.path_of(run, 6)).translations
    assert np.isfinite([line["loss"] for line in read_log(run)]).all()


@pytest.mark.slow
def test_a_stored_run_resumes_with_its_rounds(settings, tmp_path):
    """The sample was stopped after its last round, three steps before its end."""
    run = shutil.copytree(FORMATS / "dictionary" / "run-6", tmp_path / "run")
    jaxslt.train("dictionary", run, settings=settings)
    losses = [line["loss"] for line in read_log(run)[-3:]]
    assert losses == pytest.approx(np.loadtxt(FORMATS / "dictionary" / "next-losses-6.txt"), 1e-3)


def test_the_sixth_version_of_a_model_file_and_the_first_of_a_round_open():
    config = runs.load_model(FORMATS / "dictionary" / "model-6.safetensors").card.config
    assert config.data.stitching.from_clips and config.train.rounds.count == 2
    found = records.read(records.path_of(FORMATS / "dictionary" / "run-6", 9))
    assert len(found.translations) == 7 and found.translations[0].id.startswith("clip")
