"""The choice of beam and α, on a made-up translator whose quality is known."""

import json
import shutil
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.evaluation import tuning
from jaxslt.inference.engine import Search
from tests.helpers import random_model

RIGHT, WRONG = "rain sun wind snow fog", "rain sun fog fog fog"
CARD = random_model().card


def tune(own, right):
    """`right(search)` says how many of 200 sentences come out right."""

    def translate_each(_, searches):
        return [[RIGHT] * right(s) + [WRONG] * (200 - right(s)) for s in searches]

    translator = SimpleNamespace(card=CARD, search=own, translate_each=translate_each)
    return tuning.tune(translator, SimpleNamespace(clips=[SimpleNamespace(text=RIGHT)] * 200))


@pytest.mark.parametrize("own", [Search(4, 1.0), Search(1, -1.0), Search(9, 10.0)])
def test_a_clear_gain_is_found_to_a_tenth(own):
    def right(search):
        return max(0, round(150 - 50 * abs(search.alpha - 1.7))) * (search.beam > 1) + (
            search.beam == 5
        )

    best, *others = tune(own, right)
    assert (best.beam, best.alpha) == (5, 1.7)
    assert own in [(each.beam, each.alpha) for each in others]


def test_a_gain_within_the_noise_leaves_the_models_own_search(capsys):
    own, best, *others = tune(Search(4, 1.83), lambda search: 100 + (search.alpha == 0.5))
    assert (own.beam, own.alpha, best.alpha) == (4, 1.83, 0.5)
    assert own.dev_bleu4 < best.dev_bleu4 == max(each.dev_bleu4 for each in others)
    assert "may be noise" in capsys.readouterr().err


def test_devs_choice_is_applied_to_test_and_saved_by_export(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "BEAMS", (1, 4))  # Each further beam is a compilation.
    monkeypatch.setattr(tuning, "_LEVEL", 1)  # Eight sentences prove nothing.
    poor, tuned = tmp_path / "poor", tmp_path / "tuned"
    cli("export", trained, "--out", poor, "--alpha", 10)
    found = json.loads(cli("evaluate", poor, "--tune", "--json").out)
    chosen = found["tuning"][0]
    assert chosen["alpha"] < 10 == max(trial["alpha"] for trial in found["tuning"])
    cli("export", poor, "--out", tuned, "--tune")
    dev, test = (
        json.loads(cli("evaluate", tuned, "--split", split, "--json").out)
        for split in ("dev", "test")
    )
    assert dev["bleu4"] == chosen["dev_bleu4"] and test.items() <= found.items()
    assert "Drop it" in cli("export", poor, "--out", tuned, "--tune", "--beam", 2, code=1).err


def test_tuning_follows_the_score_that_chose_the_model():
    """Single signs have a BLEU-4 of 0, whatever the search."""

    def translate_each(_, searches):
        return [["rain" if search.alpha == 0.5 else "fog"] * 50 for search in searches]

    train = replace(CARD.config.train, select_by="wer")
    card = replace(CARD, config=replace(CARD.config, train=train))
    translator = SimpleNamespace(card=card, search=Search(4, 1.0), translate_each=translate_each)
    best, *_ = tuning.tune(translator, SimpleNamespace(clips=[SimpleNamespace(text="rain")] * 50))
    assert (best.alpha, best.metric, best.dev_score, best.dev_bleu4) == (0.5, "wer", 0, 0)


def test_the_options_of_other_data_do_not_apply_to_the_models_dev(
    config, trained, tmp_path, monkeypatch
):
    (tmp_path / "clips").mkdir()
    shutil.copy(config.parent / "test0.npy", tmp_path / "clips/a.npy")
    (tmp_path / "a.csv").write_text("id,Satz\na,rain\n")
    tuned_on = []
    monkeypatch.setattr(
        tuning, "with_tuned_search", lambda model, dev: (model, tuned_on.extend(dev.clips))
    )
    options = {"root": tmp_path / "clips", "columns": {"text": "Satz"}}
    assert jaxslt.evaluate(trained, data=tmp_path / "a.csv", tune=True, **options).clips == 1
    assert [clip.id for clip in tuned_on] == [f"dev{number}" for number in range(8)]
