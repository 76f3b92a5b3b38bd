"""Chooses the beam size and the length penalty α on dev, for a model or an ensemble."""

import dataclasses
from collections.abc import Iterable, Mapping

from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.inference.engine import Search
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say
from jaxslt.scoring.metrics import label, search_metric, signed
from jaxslt.scoring.scores import Scores
from jaxslt.scoring.significance import paired_bootstrap

BEAMS = (1, 2, 3, 4, 5, 6)
ALPHAS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)  # The paper's range: its −1 and 0 are both no penalty.
_NEARBY = (-0.2, -0.1, 0.1, 0.2)
_LEVEL = 0.025  # Half the usual significance level, since the best of many trials is tested.


@dataclasses.dataclass(frozen=True)
class TuningTrial:
    """A beam size and a length penalty, and their scores on dev. `dev_score` is in `metric`."""

    beam: int
    alpha: float
    dev_bleu4: float
    dev_score: float
    metric: str


def refuse_fixed_search(decoding: Mapping[str, object]) -> None:
    """Refuse decoding options that set what tuning would choose."""
    if decoding.get("beam") is not None or decoding.get("alpha") is not None:
        raise JaxsltError(
            "`tune=True` chooses the beam and alpha. Drop it, or `beam=` and `alpha=`."
        )


def with_tuned_search(ensemble: Ensemble, dev: Corpus) -> tuple[Ensemble, list[TuningTrial]]:
    """Return the ensemble with the search that `tune` chooses, and all the trials."""
    trials = tune(ensemble, dev)
    return ensemble.with_search(trials[0].beam, trials[0].alpha), trials


def tune(ensemble: Ensemble, dev: Corpus) -> list[TuningTrial]:
    """Try searches on dev. Return the chosen trial first, then the others from the best down.

    α is tried in steps of 0.5, then in steps of 0.1 around the best, and then every beam is tried.
    The score is the one that `train.select_by` names. The ensemble's own search is kept unless the
    best trial beats it significantly.
    """
    scorer, own = scorer_for(ensemble.card, dev.clips), ensemble.search
    metric = search_metric(ensemble.card.config.train.select_by)
    sentences: dict[Search, list[str]] = {}
    scores: dict[Search, Scores] = {}

    def value(search: Search) -> float:
        return getattr(scores[search], metric)

    def merit(search: Search) -> float:
        return signed(value(search), metric)

    def best_after(searches: Iterable[Search]) -> Search:
        """Try these searches too, and return the best of all that were tried."""
        if new := [search for search in dict.fromkeys(searches) if search not in scores]:
            sentences.update(zip(new, ensemble.translate_each(dev, new), strict=True))
            scores.update((search, scorer(sentences[search])) for search in new)
        return max(scores, key=merit)

    beam = own.beam if own.beam > 1 else 4  # Greedy search has no use for α.
    alpha = best_after([own, *(Search(beam, each) for each in ALPHAS)]).alpha
    nearby = (round(max(alpha, 0) + step, 2) for step in _NEARBY)
    alpha = best_after(Search(beam, each) for each in nearby if 0 < each <= 10).alpha
    chosen = best_after(Search(each, alpha) for each in BEAMS)
    if chosen != own:
        p = paired_bootstrap([sentences[own], sentences[chosen]], scorer, 0)[1][metric].p
        if p is None or p >= _LEVEL:
            gain = merit(chosen) - merit(own)
            say(
                f"Beam {chosen.beam}, alpha {chosen.alpha:g} gains {gain:.2f} on dev, "
                f"which may be noise (p = {p:.2f}). Keeping the model's own search."
            )
            chosen = own
    name = label(metric, scorer.signature)
    say(f"Chose beam {chosen.beam} and alpha {chosen.alpha:g}: dev {name} {value(chosen):.2f}.")
    order = sorted(scores, key=lambda search: (search != chosen, -merit(search)))
    return [TuningTrial(*search, scores[search].bleu4, value(search), metric) for search in order]
