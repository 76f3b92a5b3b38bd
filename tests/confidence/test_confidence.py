"""Confidences: their arithmetic, their calibration, and how the commands show them."""

import itertools
import json
import re
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.confidence import calibration, risk
from jaxslt.confidence.calibration import calibrated
from jaxslt.confidence.probabilities import TokenProbabilities
from jaxslt.confidence.translations import translation
from jaxslt.data.vocabulary import EOS, SPECIALS, Vocabulary
from jaxslt.evaluation import assessment
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.reports import plots
from jaxslt.scoring.scores import Scorer
from jaxslt.storage.runs import load_model

LETTERS = Vocabulary((*SPECIALS, "▁", "a", "b"), "char")


def reading(tokens, probabilities):
    return TokenProbabilities(tokens, np.array(probabilities), None, None, None)


def test_a_word_multiplies_its_tokens_and_a_sentence_takes_their_mean():
    found = translation([reading([5, 6, 4, 5, EOS], [0.5, 0.5, 1, 0.25, 0.5])], LETTERS, [None], 0)
    assert found.words == (jaxslt.Word("ab", 0.25), jaxslt.Word("a", 0.25))
    assert (found.text, found.confidence) == ("ab a", pytest.approx(0.55))


def test_alternatives_differ_in_text_and_are_withheld_like_the_best():
    spellings = ([5, EOS], 0.8), ([4, 5, EOS], 0.7), ([6, EOS], 0.6), ([6, 6, EOS], 0.2)
    readings = [reading(tokens, [p] * len(tokens)) for tokens, p in spellings]
    assert [each.text for each in translation(readings, LETTERS, [None], 0).alternatives] == [
        "b",
        "bb",
    ]
    assert [each.text for each in translation(readings, LETTERS, [None], 0.5).alternatives] == ["b"]
    withheld = jaxslt.Translation("", pytest.approx(0.8), withheld=True)
    assert translation(readings, LETTERS, [None], 0.9) == withheld


def test_calibration_error_by_hand():
    bins = assessment.reliability(np.array([0.1, 0.1, 0.1, 1.0]), np.array([1, 0, 0, 0], bool))
    assert [each.tokens for each in bins] == [3, 1]
    assert assessment.calibration_error(bins) == pytest.approx(0.75 * (1 / 3 - 0.1) + 0.25)


def test_auroc_counts_pairs():
    random = np.random.default_rng(0)
    higher, lower = random.integers(2, 9, 40), random.integers(0, 7, 30)
    pairs = np.mean((higher[:, None] > lower) + 0.5 * (higher[:, None] == lower))
    assert assessment.auroc(higher, lower) == pytest.approx(pairs)


def test_coverage_keeps_the_most_confident_first():
    references = ["a b c d", "e f g h", "i j k l", "m n o p"]
    hypotheses = ["x x x x", "e f g h", "x x x x", "m n o p"]
    kept = assessment.coverage([0.1, 0.9, 0.2, 0.7], hypotheses, Scorer(references))
    assert kept[4] == assessment.CoveragePoint(0.5, 0.7, pytest.approx(100))
    assert kept[9] == assessment.CoveragePoint(1.0, 0.1, pytest.approx(50))


def test_the_curve_finds_how_often_each_probability_is_right():
    random = np.random.default_rng(0)
    probabilities = random.uniform(size=40_000)
    curve = calibration.fit_curve(probabilities, random.uniform(size=40_000) < probabilities**2)
    at = np.linspace(0, 1, 11)
    np.testing.assert_allclose(calibrated([curve], at), at**2, atol=0.03)
    np.testing.assert_allclose(calibrated([curve, None], at), (at**2 + at) / 2, atol=0.03)


def test_the_curve_never_falls_and_takes_few_tokens():
    probabilities = np.linspace(0.1, 0.9, 200)
    falling = calibration.fit_curve(probabilities, probabilities < 0.5)
    assert [y for _, y in falling] == [0, 0.5, 0.5, 0.5, 0.5, 1]
    assert calibration.fit_curve(np.array([0.25]), np.array([True])) == ((0, 0), (0.25, 1), (1, 1))


def test_calibration_mends_a_timid_model(trained):
    timid = load_model(trained)
    layer = timid.variables["params"]["decoder"]["logits"]
    layer.update(kernel=0.2 * layer["kernel"], bias=0.2 * layer["bias"])
    ensemble = Ensemble([timid], weights="mean")
    train = open_split(ensemble.card, "train")
    ensemble = Ensemble([calibration.calibrate(ensemble, train)], weights="mean")
    _, found = assessment.assess(ensemble, train)
    assert found["calibrated"].calibration_error < found["plain"].calibration_error / 2


def test_the_calibration_is_stored_and_changes_confidences_alone(cli, config, trained, tmp_path):
    cli("calibrate", trained, "--out", tmp_path / "model")
    cli("compress", tmp_path / "model", "--out", tmp_path / "small")
    assert load_model(tmp_path / "small").card.calibration
    before, after = (
        json.loads(cli("translate", model, "--data", config.parent / "test.tsv", "--json").out)
        for model in (trained, tmp_path / "model")
    )
    assert (before["calibrated"], after["calibrated"]) == (False, True)
    for one, other in zip(before["translations"], after["translations"], strict=True):
        assert one["text"] == other["text"] and one["confidence"] != other["confidence"]


@pytest.mark.parametrize(
    ("chance", "words", "least_kept"),
    [
        (lambda c: 0.5 * (1 - c) ** 2, 4, 0.6),  # 0.77 could be kept if the truth were known.
        (lambda c: 0.4 * (1 - c), 1, 0.05),  # All or nothing varies most.
        (lambda c: 0.101 + 0 * c, 1, 0),  # Every threshold is just over the limit.
        (lambda c: 0.101 + 0 * c, 20, 0),
        (lambda c: 0.2 * c, 4, 0),  # The surer, the worse.
    ],
)
def test_the_promise_fails_for_at_most_one_dev_set_in_twenty(chance, words, least_kept):
    random, broken, kept = np.random.default_rng(0), [], []
    for _ in range(600):
        fitting, tested = random.uniform(size=130), random.uniform(size=390)
        errors = random.binomial(words, chance(tested)) / words
        least = risk.lowest_safe(risk.candidates(fitting, 390, 0.1), tested, errors, 0.1)
        broken.append(least is not None and chance(np.linspace(least, 1, 999)).mean() > 0.1)
        kept.append(0 if least is None else 1 - least)
    assert np.mean(broken) <= 0.05 and np.mean(kept) >= least_kept


def test_the_p_value_by_hand_and_the_fewest_sentences():
    assert risk.p_value(np.array([0.0, 0.0, 1.0]), 0.1) == pytest.approx(1 / 1.1**2)
    assert risk.p_value(np.array([]), 0.1) == risk.p_value(np.ones(9), 0.1) == 1
    assert risk.lowest_safe([0.0], *np.zeros((2, risk.fewest_sentences(0.1) - 1)), 0.1) is None


def test_a_threshold_is_stored_and_keeps_what_calibrate_says(cli, config, trained, tmp_path):
    """The surer half's references are the model's own sentences, and the rest are all wrong."""
    translator, rows = jaxslt.Translator.load(trained), ["id\tpath\ttext"]
    clips = [np.load(config.parent / f"train{number}.npy") + 1e-3 for number in range(30)]
    for number, clip in enumerate(clips):
        np.save(tmp_path / f"{number}.npy", clip)
    found = translator.translate_with_confidence(clips)
    middle = np.median([each.confidence for each in found])
    for copy, (number, each) in itertools.product(range(8), enumerate(found)):
        text = each.text if each.confidence > middle else "hail"
        rows.append(f"{copy}-{number}\t{number}.npy\t{text}")
    (data := tmp_path / "dev.tsv").write_text("\n".join(rows))
    path = tmp_path / "model"

    result = jaxslt.calibrate(trained, path, max_error=0.3, data=data)
    threshold = load_model(path).card.threshold
    assert (threshold.min_confidence, threshold.max_error) == (result.min_confidence, 0.3)
    again = jaxslt.Translator.load(path).translate_with_confidence(
        clips, min_confidence=result.min_confidence
    )
    kept = [x.confidence > middle for x, y in zip(found, again, strict=True) if not y.withheld]
    assert (result.kept, result.error) == pytest.approx((len(kept) / 30, 1 - np.mean(kept)))
    assert result.kept > 0.3 and result.error < 0.3

    cli("export", path, "--out", tmp_path / "new", "--batch-size", 8)  # It changes no sentence.
    assert load_model(tmp_path / "new").card.threshold == threshold
    for command, *options in (("export", "--alpha", 2), ("export", "--tune"), ("compress",)):
        err = cli(command, path, "--out", tmp_path / "none", *options, code=1).err
        assert "threshold would not hold" in err

    sentences = jaxslt.Translator.load(path).translate(clips)
    assert sentences == [each.text for each in again] and "" in sentences
    for models, options in (([path], {"beam": 2}), ([trained, path], {})):
        other = jaxslt.Translator.load(models, **options)
        with pytest.raises(jaxslt.JaxsltError, match="`min_confidence=`"):
            other.translate(clips)
    assert all(jaxslt.Translator.load(path).translate(clips, min_confidence=0))

    data.write_text("\n".join([rows[0], *(row + " hail" * 9 for row in rows[1:])]))
    arguments = ("calibrate", trained, "--out", tmp_path / "none", "--max-error")
    assert "No threshold" in cli(*arguments, 0.3, "--data", data, code=1).err
    assert "--data" in cli(*arguments, 0.1, code=1).err
    for split, message in (
        ("train", "data.train"),
        ("dev", "data.dev"),
        ("test", "has 8 sentences"),
    ):
        assert message in cli(*arguments, 0.1, "--data", config.parent / f"{split}.tsv", code=1).err
    assert "0.1 for 10%" in cli(*arguments, 10, code=1).err
    assert not (tmp_path / "none").exists()


def test_python_and_the_command_agree_and_withhold_the_doubtful(cli, config, trained):
    paths = [config.parent / f"test{number}.npy" for number in range(8)]
    translator = jaxslt.Translator.load(trained)
    found = translator.translate_with_confidence(paths, n_best=3)
    assert [each.text for each in found] == translator.translate(paths)
    assert [" ".join(word.text for word in each.words) for each in found] == [f.text for f in found]
    assert all(len({each.text, *(a.text for a in each.alternatives)}) == 3 for each in found)
    lines = cli("translate", trained, *paths, "--n-best", 3).out.splitlines()
    other = found[0].alternatives[0]
    assert len(lines) == 24 and lines[1] == f"  or {other.text} [{other.confidence:.2f}]"

    least = np.median([each.confidence for each in found])
    result = cli("translate", trained, *paths, "--min-confidence", least)
    assert result.out.splitlines() == [f.text * bool(f.confidence > least) for f in found]
    assert "Withheld 4 of 8" in result.err and "not calibrated" in result.err


def test_a_terminal_underlines_the_doubtful_words(cli, config, trained, monkeypatch):
    arguments = ("translate", trained, "--data", config.parent / "test.tsv")
    rows = json.loads(cli(*arguments, "--json").out)["translations"]
    words = [word for row in rows for word in row["words"]]
    doubtful = [word["text"] for word in words if word["confidence"] < 0.5]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert re.findall(r"\x1b\[4m(\w+)", cli(*arguments).out) == doubtful
    assert 0 < len(doubtful) < len(words)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--n-best", 5), "widen the beam"),
        (("--n-best", 0), "Ask for 1 to 4"),
        (("--min-confidence", 50), "Use 0 to 1"),
        (("--min-confidence", "nan"), "Use 0 to 1"),
        (("--n-best", 2, "--output", "unwritten"), "add --json"),
    ],
)
def test_bad_options(cli, config, trained, arguments, message):
    clip = config.parent / "test0.npy"
    assert message in cli("translate", trained, clip, *arguments, code=1).err


def test_noise_has_the_clips_lengths_and_moments_and_none_of_their_order(trained):
    ensemble = Ensemble([load_model(trained)])
    train = open_split(ensemble.card, "train")
    real, noise = (
        [clips.read(index) for index in range(30)]
        for clips in (ensemble.sources(train), assessment.noise_like(ensemble, train))
    )
    assert [x.shape for x in noise] == [x.shape for x in real]
    real, noise = np.vstack(real), np.vstack(noise)
    np.testing.assert_allclose((noise.mean(0) - real.mean(0)) / real.std(0), 0, atol=0.25)
    np.testing.assert_allclose(noise.std(0), real.std(0), rtol=0.2)
    assert np.std(real[::2] - real[1::2]) < 0.2 < np.std(noise[::2] - noise[1::2])


def test_a_reference_may_be_longer_than_any_translation(trained):
    ensemble = Ensemble([load_model(trained)])
    dev = open_split(ensemble.card, "dev")
    dev.clips[0] = replace(dev.clips[0], text="rain hail " * 10)
    _, found = assessment.assess(ensemble, dev)
    tokens = sum(len(clip.text.split()) + 1 for clip in dev.clips)
    assert sum(each.tokens for each in found["plain"].reliability) == tokens


def test_the_report_has_the_same_scores_with_plots_and_attention(cli, trained, tmp_path):
    arguments = ("evaluate", trained, "--split", "test", "--json")
    plain = json.loads(cli(*arguments).out)
    full = json.loads(cli(*arguments, "--report", tmp_path / "page.html", "--attention", 2).out)
    assert plain.items() < full.items()
    assert full["confidence"]["plain"]["coverage"][-1]["bleu4"] == pytest.approx(plain["bleu4"])
    images, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, named: images.extend(v for k, v in named if k == "alt")
    parser.feed((tmp_path / "page.html").read_text())
    assert images == ["Reliability and coverage", "Attention: test0", "Attention: test4"]


def test_words_stay_text_in_a_plot():
    svg = plots.attention(["<b>$x^$", "雨"], np.ones((2, 2)), [0, 1, 2], ["$A_$", "B"])
    assert "&lt;b&gt;$x^$" in svg and "雨" in svg and "$A_$" in svg
