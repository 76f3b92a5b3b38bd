"""The test over seeds and sentences, on made-up runs whose true quality is known."""

import numpy as np
import pytest
from scipy import stats

from jaxslt.scoring import significance
from jaxslt.scoring.scores import Scorer

SENTENCES = 400
SCORER = Scorer(["rain"] * SENTENCES)


@pytest.fixture(autouse=True)
def only_accuracy(monkeypatch):
    """Leaves out the metrics that are slow to compute."""

    def statistics(hypotheses, scorer):
        rows = [(text == "rain", 1) for text in hypotheses]
        return {"accuracy": significance._Statistics(rows, lambda x: 100 * x[0] / x[1])}

    monkeypatch.setattr(significance, "_statistics", statistics)
    monkeypatch.setattr(significance, "RESAMPLES", 200)


def runs(accuracies):
    """Every run gets the easiest sentences right, so runs differ only by their seed's luck."""
    counts = np.rint(np.multiply(accuracies, SENTENCES / 100)).astype(int)
    return [["rain"] * count + ["fog"] * (SENTENCES - count) for count in counts]


def estimate(first, second, folds=(SENTENCES,)):
    return significance.multi_bootstrap([runs(first), runs(second)], SCORER, folds, 0)[1][
        "accuracy"
    ]


def test_two_sets_of_seeds_of_one_recipe_are_not_called_different():
    pairs = np.random.default_rng(0).normal(50, 8, (100, 2, 3))
    assert np.mean([estimate(*pair).p < 0.05 for pair in pairs]) <= 0.05
    best_seeds = [[runs([max(seeds)])[0] for seeds in pair] for pair in pairs]
    single = [
        significance.paired_bootstrap(pair, SCORER, 0)[1]["accuracy"].p for pair in best_seeds
    ]
    assert np.mean(np.less(single, 0.05)) > 0.5


def test_a_real_gain_is_found():
    found = estimate([50, 51, 49], [60, 62, 61])
    assert found.score == 61 and found.p < 0.01


def test_where_seeds_are_all_the_noise_it_is_welchs_test():
    first, second = [10, 30, 50], [60, 80, 95]
    wanted = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert estimate(first, second).p == pytest.approx(wanted, rel=0.3)


def test_a_score_over_folds_is_the_mean_of_the_folds():
    assert estimate([25, 25], [25, 25], folds=(100, 300)) == significance.Estimate(50, 0, 1)
