"""Cross-validates a study's variants by signer.

Each fold holds out one signer. That signer's clips are never trained on, and are never used to
choose a checkpoint: the fold's last checkpoint is scored on them.
"""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt import files
from jaxslt.config.schema import SPLITS, Columns, DataConfig
from jaxslt.data import splitting
from jaxslt.data.clips import Clip
from jaxslt.data.rewriting import RewrittenManifest, rewrite
from jaxslt.data.spec import DataSpec
from jaxslt.data.splitting import sentence_key
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import recitation
from jaxslt.evaluation.evaluate import Evaluation, evaluate
from jaxslt.evaluation.hypotheses import ModelScores, score_hypotheses, scorer_for
from jaxslt.evaluation.metrics import label
from jaxslt.evaluation.model_data import open_split
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say
from jaxslt.studies.cache import ResultCache
from jaxslt.studies.paired_tests import HeldOutOutput
from jaxslt.studies.plan import Plan
from jaxslt.studies.results import (
    REPORTED,
    FoldsResult,
    ScoreSummaries,
    SignerResult,
    Summary,
    UsedSearch,
)
from jaxslt.studies.settings import NewSentences
from jaxslt.studies.variants import Variant, runs_folder

# A run needs a dev split. A fold that has none validates on this many of its training clips.
_STAND_IN_DEV_CLIPS = 32
_GROUPS = ("all", "known", "new")  # A clip is known if the fold trained on its sentence.


@dataclasses.dataclass(frozen=True)
class WrittenFold:
    """A fold whose manifests are on disk.

    Attributes:
        signer: the held-out signer.
        manifests: its values of data.train, data.dev and data.test.
        training_hashes: `recitation.hashes` of its training sentences.
        held_out: the keys of the sentences that no fold trains on.
        sources: the rows of all signers. There are several if their features are joined.
        stem: the path of its manifests, without their suffixes.
    """

    signer: str
    manifests: dict[str, str | tuple[str, ...]]
    training_hashes: bytes
    held_out: set[str]
    sources: list[RewrittenManifest]
    stem: Path

    def write(self, clips: list[Clip], name: str) -> str | tuple[str, ...]:
        """Write one more manifest beside the fold's, and return its path or paths."""
        return _write_split(self.sources, clips, name, self.stem)

    def applied_to(self, variant: Variant) -> Variant:
        """Return the variant with this fold's data in place of its own."""
        data = replace(variant.config.data, **self.manifests, root=None, columns=Columns())
        return dataclasses.replace(variant, config=replace(variant.config, data=data))


@dataclasses.dataclass(frozen=True)
class _ScoredRun:
    """One run's translations of its held-out signer, and its scores on each group of the clips."""

    clips: Sequence[Clip]
    hypotheses: list[str]
    scores: dict[str, ModelScores]


def write_folds(plan: Plan, out: Path) -> dict[str, list[WrittenFold]]:
    """Write the folds' manifests, and return each variant's. Variants on the same data share."""
    by_data: dict[object, list[WrittenFold]] = {}
    by_variant = {}
    for name, variant in plan.variants.items():
        data = variant.config.data
        source = (data.train, data.dev, data.root, data.columns, data.source)
        if source not in by_data:
            by_data[source] = _write(data, plan.settings.new_sentences, out / "folds" / name)
        by_variant[name] = by_data[source]
    return by_variant


def _write(data: DataConfig, new: NewSentences, folder: Path) -> list[WrittenFold]:
    # A split has several manifests if the features of several files are joined.
    train = rewrite(DataSpec.of_split(data, "train"), folder)
    dev = rewrite(DataSpec.of_split(data, "dev"), folder) if data.dev else []
    clips, dev_clips = train[0].clips, dev[0].clips if dev else ()
    sentences = list(splitting.groups(clips, "sentence", data.train))
    held_out = set()
    if new.every:
        held_out = set(map(sentence_key, sentences[new.first - 1 :: new.every]))
    if new.word:
        with_word = {sentence_key(text) for text in sentences if has_word(text, new.word)}
        if not with_word:
            raise JaxsltError(f"No sentence of {data.train} has {new.word!r}. Name another word.")
        held_out |= with_word
    if dev:
        splitting.groups(dev_clips, "signer", data.dev)  # This refuses a clip without a signer.
    for manifest in (*train, *dev):
        manifest.write_copies()

    written = []
    for number, fold in enumerate(splitting.folds(clips, held_out, data.train), 1):
        training = [clips[index] for index in fold.train]
        validation = [
            clip
            for clip in dev_clips
            if clip.signer.casefold() != fold.signer.casefold()
            and sentence_key(clip.text) not in held_out
        ]
        stand_in = training[:: math.ceil(len(training) / _STAND_IN_DEV_CLIPS)]
        splits = {
            "train": (train, training),
            "dev": (dev, validation) if validation else (train, stand_in),
            "test": (train, [clips[index] for index in fold.test]),
        }
        stem = folder.resolve() / f"fold{number}"
        manifests = {
            split: _write_split(sources, chosen, split, stem)
            for split, (sources, chosen) in splits.items()
        }
        hashes = recitation.hashes(clip.text for clip in training)
        written.append(WrittenFold(fold.signer, manifests, hashes, held_out, train, stem))
    return written


def has_word(sentence: str, word: str) -> bool:
    """Tell whether a sentence has a word, apart from case and punctuation."""
    return sentence_key(word) in map(sentence_key, sentence.split())


def run_of(out: Path, variant: str, fold: int, seed: int) -> Path:
    """Return the folder of a variant's run on the fold of that number."""
    return runs_folder(out, variant) / f"fold{fold}" / f"seed{seed}"


def _write_split(
    sources: list[RewrittenManifest], clips: list[Clip], name: str, stem: Path
) -> str | tuple[str, ...]:
    """Write the clips' rows of each source to a new manifest, and return the path or paths."""
    split = name if name in SPLITS else ""
    ids, paths = {clip.id for clip in clips}, []
    for number, source in enumerate(sources):
        path = stem.with_suffix(f".{name}{number or ''}.tsv")
        rows = [index for index, clip in enumerate(source.clips) if clip.id in ids]
        files.write(path, source.text(rows, split))
        paths.append(str(path))
    return tuple(paths) if len(paths) > 1 else paths[0]


def measure_variants(
    plan: Plan, folds: dict[str, list[WrittenFold]], out: Path
) -> dict[str, tuple[FoldsResult, HeldOutOutput]]:
    """Train every run. Return each variant's results, and its first seed's output on all folds."""
    return {
        name: _measure(name, variant, plan.settings.seeds, folds[name], out)
        for name, variant in plan.variants.items()
    }


def _measure(
    name: str, variant: Variant, seeds: Sequence[int], folds: list[WrittenFold], out: Path
) -> tuple[FoldsResult, HeldOutOutput]:
    runs_by_fold: list[list[_ScoredRun]] = [[] for _ in folds]
    for seed in seeds:
        for number, fold in enumerate(folds, 1):
            say(
                f"Training variant {name}, seed {seed}, fold {number} of {len(folds)}, which "
                f"holds out {fold.signer}."
            )
            run = run_of(out, name, number, seed)
            model = variant.load(fold.applied_to(variant).train(seed, run))
            ensemble = Ensemble([model], variant.extensions)
            runs_by_fold[number - 1].append(_score(ensemble, fold, out))

    first_seed = [runs[0] for runs in runs_by_fold]
    result = FoldsResult(
        synthetic=False,
        stochastic=model.has_posterior or model.has_winners,
        extensions=model.card.extensions,
        decoding=ensemble.options,
        searches=[UsedSearch(*ensemble.search)],
        signature=first_seed[0].scores["all"].signature,
        scores=_means_over_folds(runs_by_fold),
        folds=[
            SignerResult(
                fold.signer,
                {group: scores.clips for group, scores in runs[0].scores.items()},
                _means_over_folds([runs]),
            )
            for fold, runs in zip(folds, runs_by_fold, strict=True)
        ],
    )
    hypotheses = [sentence for run in first_seed for sentence in run.hypotheses]
    scorer = scorer_for(model.card, [clip for run in first_seed for clip in run.clips])
    return result, HeldOutOutput(seeds[0], hypotheses, scorer)


def _score(ensemble: Ensemble, fold: WrittenFold, out: Path) -> _ScoredRun:
    """Score all of the held-out signer's clips, and those of known and of new sentences apart."""
    card, hashes = ensemble.card, fold.training_hashes
    corpus = open_split(card, "test")
    evaluation = ResultCache(out, [corpus]).get(
        ensemble.models,
        ["fold", hashes],
        Evaluation,
        lambda: evaluate(ensemble, corpus, recognize=False, training_hashes=hashes),
    )
    scores: dict[str, ModelScores] = {"all": evaluation}
    seen = recitation.seen((clip.text for clip in corpus.clips), hashes, card.vocabulary)
    for group, wanted in (("known", True), ("new", False)):
        if subset := [index for index, is_seen in enumerate(seen) if is_seen == wanted]:
            scores[group] = score_hypotheses(
                card, corpus.clips, evaluation.hypotheses, training_hashes=hashes, subset=subset
            )
    rates = ", ".join(f"{each.wer:.1f} on {group}" for group, each in scores.items())
    say(f"{fold.signer}: {label('wer', evaluation.signature)} {rates} sentences.")
    return _ScoredRun(corpus.clips, evaluation.hypotheses, scores)


def _means_over_folds(runs_by_fold: list[list[_ScoredRun]]) -> ScoreSummaries:
    """Average each seed's scores on a group of clips, over the folds that have such clips."""
    summaries = {}
    for group in _GROUPS:
        with_group = [runs for runs in runs_by_fold if group in runs[0].scores]
        if not with_group:
            continue
        by_seed = [[run.scores[group] for run in runs] for runs in zip(*with_group, strict=True)]
        summaries[group] = {
            key: Summary.of([statistics.fmean(_value(x, key) for x in each) for each in by_seed])
            for key in (*REPORTED, "recited")
        }
    return summaries


def _value(scores: ModelScores, key: str) -> float:
    """Return a metric, or for "recited" the percentage of outputs that are training sentences."""
    if key == "recited":
        assert scores.recitation is not None
        return 100 * scores.recitation.outputs / scores.recitation.sentences
    return getattr(scores, key)
