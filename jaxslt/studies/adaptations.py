"""Adapts each run of a fold to a few clips of its held-out signer, and scores what changes.

No clip that is scored has a sentence that the model was adapted on.
"""

import collections
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxslt.config.loading import Tree
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.errors import CannotResume, JaxsltError
from jaxslt.evaluation.evaluate import Evaluation, evaluate
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.preparation.splitting import sentence_key
from jaxslt.progress import say
from jaxslt.scoring.metrics import label
from jaxslt.storage import runs
from jaxslt.studies.cache import ResultCache
from jaxslt.studies.folds import WrittenFold, has_word, run_of
from jaxslt.studies.plan import Plan
from jaxslt.studies.results import AdaptationResult, FoldResult, means_over_folds
from jaxslt.studies.settings import PARENT, Adaptation, Settings
from jaxslt.studies.variants import Variant
from jaxslt.trained.card import Model
from jaxslt.training.transfer import adaptation

_Scores = dict[str, dict[str, float]]  # By the group of clips, then by the metric.


class Trial(NamedTuple):
    """The clips that a run is adapted on, and the two groups that it is scored on.

    Attributes:
        taught: the held-out signer's clips to adapt on.
        new_signer: that signer's clips of other sentences.
        own_signers: the training signers' clips of other sentences that the fold held out.
    """

    taught: list[Clip]
    new_signer: list[Clip]
    own_signers: list[Clip]


def choose_clips(fold: WrittenFold, settings: Settings, seed: int) -> Trial:
    """Draw the clips to adapt on, from as many sentences as they can have.

    Those are sentences with `new_sentences.word` if there is one, and otherwise sentences that the
    fold trained on. At least half of them are left for scoring.
    """
    clips, word, count = fold.sources[0].clips, settings.new_sentences.word, settings.adapt_on
    is_signers = [clip.signer.casefold() == fold.name.casefold() for clip in clips]
    by_sentence = collections.defaultdict(list)
    for index in np.random.RandomState(seed).permutation(len(clips)):
        clip, key = clips[index], sentence_key(clips[index].text)
        if is_signers[index] and (has_word(clip.text, word) if word else key not in fold.held_out):
            by_sentence[key].append(clip)
    groups = list(by_sentence.values())[: len(by_sentence) // 2]
    in_turns = [each[turn] for turn in range(count) for each in groups if turn < len(each)]
    if len(taught := in_turns[:count]) < count:
        raise JaxsltError(
            f"{fold.name} has only {len(taught)} clips to adapt on, once half of the sentences "
            f"are left for scoring. Lower adapt_on ({count})."
        )
    keys = {sentence_key(clip.text) for clip in taught}
    trial = Trial(taught, [], [])
    for clip, is_own in zip(clips, is_signers, strict=True):
        if (key := sentence_key(clip.text)) in keys:
            continue
        if is_own:
            trial.new_signer.append(clip)
        elif key in fold.held_out:
            trial.own_signers.append(clip)
    return trial


def require_clips(plan: Plan, folds: dict[str, list[WrittenFold]]) -> None:
    """Refuse a signer who has too few clips to adapt on, before anything is trained."""
    for fold in (fold for each in folds.values() for fold in each if plan.adaptations):
        for seed in plan.settings.seeds:
            choose_clips(fold, plan.settings, seed)


def measure(
    plan: Plan, name: str, folds: list[WrittenFold], out: Path
) -> dict[str, AdaptationResult]:
    """Adapt a variant's finished runs in each of the plan's ways, and return the results."""
    scores, sizes = collections.defaultdict(list), []
    for number, fold in enumerate(folds, 1):
        trials = {seed: choose_clips(fold, plan.settings, seed) for seed in plan.settings.seeds}
        by_seed = [_run(plan, name, fold, number, seed, x, out) for seed, x in trials.items()]
        sizes.append({group: len(x) for group, x in next(iter(trials.values()))._asdict().items()})
        for way in by_seed[0]:
            scores[way].append([each[way] for each in by_seed])
    return {
        way: AdaptationResult(
            means_over_folds(by_fold),
            [
                FoldResult(fold.name, clips, means_over_folds([each]))
                for fold, clips, each in zip(folds, sizes, by_fold, strict=True)
            ],
        )
        for way, by_fold in scores.items()
    }


def _run(
    plan: Plan, name: str, fold: WrittenFold, number: int, seed: int, trial: Trial, out: Path
) -> dict[str, _Scores]:
    """Adapt one run in each way, and return the scores of its last checkpoint and its children."""
    variant, run = plan.variants[name], run_of(out, name, number, seed)
    last = runs.latest_progress(run)
    assert last is not None
    parent = run / runs.CHECKPOINTS / str(last.step)
    manifests = {
        x: fold.write(clips, f"seed{seed}.{x}") for x, clips in trial._asdict().items() if clips
    }
    taught, models = manifests.pop("taught"), {PARENT: variant.load(parent)}
    for way, how in plan.adaptations.items():
        say(f"Adapting variant {name}, seed {seed}, to {fold.name}: {way}.")
        child = out / "adapted" / name / way / f"fold{number}" / f"seed{seed}"
        _adapt(variant, parent, child, taught, fold, how)
        models[way] = variant.load(child)
    card, word = models[PARENT].card, plan.settings.new_sentences.word
    corpora = {group: open_split(card, None, paths) for group, paths in manifests.items()}
    rate = label("wer", scorer_for(card, corpora["new_signer"].clips).signature)
    scores = {}
    for way, model in models.items():
        scores[way] = {group: _score(model, x, word, out) for group, x in corpora.items()}
        errors = scores[way]["new_signer"]["wer"]
        say(f"{fold.name}, {way}: {rate} {errors:.1f} on other sentences.")
    return scores


def _adapt(
    variant: Variant,
    parent: Path,
    run: Path,
    taught: str | tuple[str, ...],
    fold: WrittenFold,
    how: Adaptation,
) -> None:
    data: Tree = {"data.train": taught}
    if how.replay:
        data["data.replay.train"] = fold.manifests["train"]
    try:
        base = adaptation.parent_card(parent, run, variant.extensions)
        adaptation.adapt(base, parent, run, [data, how.settings], None, variant.extensions)
    except CannotResume as error:
        remedy = "Rename the adaptation, or delete that run's folder."
        raise CannotResume(error.cause, remedy) from error


def _score(model: Model, corpus: Corpus, word: str | None, out: Path) -> dict[str, float]:
    """Return the scores. `new_word` is the percentage of the word's clips that it is found in."""
    ensemble = Ensemble([model], model.extensions)
    evaluation = ResultCache(out, [corpus]).get(
        [model], "adaptation", Evaluation, lambda: evaluate(ensemble, corpus, recognize=False)
    )
    scores = {"wer": evaluation.wer, "sentence_accuracy": evaluation.sentence_accuracy}
    pairs = zip(corpus.clips, evaluation.hypotheses, strict=True)
    if word and (found := [has_word(x, word) for clip, x in pairs if has_word(clip.text, word)]):
        scores["new_word"] = 100 * statistics.fmean(found)
    return scores
