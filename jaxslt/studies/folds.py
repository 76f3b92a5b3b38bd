"""Cross-validates a study's variants by signer, or by another column of the manifest.

Each fold holds out one group of clips. Those are never trained on, and are never used to choose a
checkpoint: the fold's last checkpoint is scored on them.
"""

import dataclasses
import statistics
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt import files
from jaxslt.config.schema import SPLITS, Columns, DataConfig, Files
from jaxslt.data.clips import Clip
from jaxslt.data.manifests.tables import column_name
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, listing
from jaxslt.evaluation import diagnosis
from jaxslt.evaluation.evaluate import Outputs, outputs_of
from jaxslt.evaluation.hypotheses import ModelScores, score_hypotheses, scorer_for
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_split
from jaxslt.preparation import splitting
from jaxslt.preparation.manifest_copies import RewrittenManifest, rewrite
from jaxslt.preparation.splitting import sentence_key
from jaxslt.progress import say
from jaxslt.scoring import recitation
from jaxslt.scoring.metrics import label, metric_values
from jaxslt.storage import runs
from jaxslt.studies.cache import ResultCache
from jaxslt.studies.paired_tests import HeldOutOutput
from jaxslt.studies.plan import Plan
from jaxslt.studies.results import (
    REPORTED,
    FoldResult,
    FoldsResult,
    ScoreSummaries,
    UsedSearch,
    means_over_folds,
)
from jaxslt.studies.settings import Settings
from jaxslt.studies.variants import Variant, runs_folder


@dataclasses.dataclass(frozen=True)
class WrittenFold:
    """A fold whose manifests are on disk.

    Attributes:
        name: the held-out signer, or the held-out value of another column.
        manifests: its values of data.train, data.dev and data.test. It may have no dev.
        training_hashes: `recitation.hashes` of its training sentences.
        held_out: the keys of the sentences that no fold trains on.
        sources: the rows of all folds. There are several if their features are joined.
        stem: the path of its manifests, without their suffixes.
    """

    name: str
    manifests: dict[str, Files]
    training_hashes: bytes
    held_out: set[str]
    sources: list[RewrittenManifest]
    stem: Path

    def write(self, clips: list[Clip], name: str) -> str | tuple[str, ...]:
        """Write one more manifest beside the fold's, and return its path or paths."""
        return _write_split(self.sources, clips, name, self.stem)

    def applied_to(self, variant: Variant, run: Path) -> Variant:
        """Return the variant with this fold's data in place of its own, for the run `run`."""
        data = replace(variant.config.data, **self.manifests, root=None, columns=Columns())
        if not data.dev and (run / runs.RECORD).exists():
            # A run that began with a dev set keeps it.
            dev = runs.read_record(run).card.config.data.dev or ()
            names = [dev] if isinstance(dev, str) else dev
            paths = tuple(str(self.stem.parent / Path(name).name) for name in names)
            data = replace(data, dev=paths[0] if len(paths) == 1 else paths or None)
        return dataclasses.replace(variant, config=replace(variant.config, data=data))


@dataclasses.dataclass(frozen=True)
class _ScoredRun:
    """One run's translations of its held-out clips, and the size and scores of each group."""

    clips: Sequence[Clip]
    hypotheses: list[str]
    sizes: dict[str, int]
    scores: dict[str, dict[str, float]]


def write_folds(plan: Plan, out: Path) -> dict[str, list[WrittenFold]]:
    """Write the folds' manifests, and return each variant's. Variants on the same data share."""
    by_data: dict[object, list[WrittenFold]] = {}
    by_variant = {}
    for name, variant in plan.variants.items():
        data = variant.config.data
        source = (data.train, data.dev, data.root, data.columns, data.source)
        if source not in by_data:
            by_data[source] = _write(data, plan.settings, out / "folds" / name)
        by_variant[name] = by_data[source]
    return by_variant


def _write(data: DataConfig, settings: Settings, folder: Path) -> list[WrittenFold]:
    new, column = settings.new_sentences, str(settings.folds)
    # A split has several manifests if the features of several files are joined.
    train = rewrite(DataSpec.of_split(data, "train"), folder)
    dev = rewrite(DataSpec.of_split(data, "dev"), folder) if data.dev else []
    clips = train[0].clips
    sentences = list(splitting.groups(clips, "sentence", data.train))
    held_out = set()
    if new.every:
        held_out = set(map(sentence_key, sentences[new.first - 1 :: new.every]))
    if new.word:
        with_word = {sentence_key(text) for text in sentences if has_word(text, new.word)}
        if not with_word:
            raise JaxsltError(f"No sentence of {data.train} has {new.word!r}. Name another word.")
        held_out |= with_word
    groups = _groups(train[0], column, data.train)
    dev_groups = _groups(dev[0], column, data.dev) if dev else {}
    for manifest in (*train, *dev):
        manifest.write_copies()

    written = []
    for number, fold in enumerate(splitting.folds(clips, groups, held_out, data.train), 1):
        training = [clips[index] for index in fold.train]
        validation = [
            dev[0].clips[index]
            for name, indices in dev_groups.items()
            for index in indices
            if name.casefold() != fold.name.casefold()
            and sentence_key(dev[0].clips[index].text) not in held_out
        ]
        stem = folder.resolve() / f"fold{number}"
        manifests: dict[str, Files] = {
            "train": _write_split(train, training, "train", stem),
            "dev": _write_split(dev, validation, "dev", stem) if validation else None,
            "test": _write_split(train, [clips[index] for index in fold.test], "test", stem),
        }
        hashes = recitation.hashes(clip.text for clip in training)
        written.append(WrittenFold(fold.name, manifests, hashes, held_out, train, stem))
    return written


def _groups(manifest: RewrittenManifest, column: str, name: object) -> dict[str, list[int]]:
    """Return the indices of the rows that have each value of a column."""
    if column == "signer":
        return splitting.groups(manifest.clips, "signer", name)
    values = [row.get(column_name(column), "").strip() for row in manifest.rows]
    if not all(values):
        raise JaxsltError(
            f"The study's folds need a value in the column {column} for every clip of {name}. "
            f"Its columns are {listing(manifest.rows[0])}."
        )
    return {
        value: [index for index, each in enumerate(values) if each == value]
        for value in sorted(set(values), key=lambda value: (len(value), value))
    }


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
    """Train every run. Return each variant's results, and its output on all folds."""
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
                f"holds out {fold.name}."
            )
            run = run_of(out, name, number, seed)
            model = variant.load(fold.applied_to(variant, run).train(seed, run))
            ensemble = Ensemble([model], variant.extensions)
            runs_by_fold[number - 1].append(_score(ensemble, fold, out))

    first_seed = [scored[0] for scored in runs_by_fold]
    scorer = scorer_for(model.card, [clip for run in first_seed for clip in run.clips])
    result = FoldsResult(
        synthetic=False,
        stochastic=model.has_posterior or model.has_winners,
        extensions=model.card.extensions,
        decoding=ensemble.options,
        searches=[UsedSearch(*ensemble.search)],
        signature=scorer.signature,
        scores=_means_over_folds(runs_by_fold),
        folds=[
            FoldResult(fold.name, scored[0].sizes, _means_over_folds([scored]))
            for fold, scored in zip(folds, runs_by_fold, strict=True)
        ],
    )
    hypotheses = [
        [sentence for run in of_seed for sentence in run.hypotheses]
        for of_seed in zip(*runs_by_fold, strict=True)
    ]
    return result, HeldOutOutput(hypotheses, scorer, [len(run.clips) for run in first_seed])


def _score(ensemble: Ensemble, fold: WrittenFold, out: Path) -> _ScoredRun:
    """Score all held-out clips, those of known and of new sentences apart, and all shuffled."""
    card, hashes = ensemble.card, fold.training_hashes
    corpus = open_split(card, "test")
    clips = corpus.clips
    hypotheses, glosses = ResultCache(out, [corpus]).get(
        ensemble.models, "fold", Outputs, lambda: outputs_of(ensemble, corpus)
    )

    def score(order: Sequence[int], subset: Sequence[int] | None = None) -> ModelScores:
        """Score the clips `subset`, where each clip has the outputs of the one in `order`."""
        signs = glosses and [glosses[index] for index in order]
        texts = [hypotheses[index] for index in order]
        return score_hypotheses(card, clips, texts, signs, training_hashes=hashes, subset=subset)

    in_order = range(len(clips))
    groups = {"all": score(in_order)}
    seen = recitation.seen((clip.text for clip in clips), hashes, card.vocabulary)
    for group, wanted in (("known", True), ("new", False)):
        if subset := [index for index, is_seen in enumerate(seen) if is_seen == wanted]:
            groups[group] = score(in_order, subset)
    rates = ", ".join(f"{each.wer:.1f} on {group}" for group, each in groups.items())
    say(f"{fold.name}: {label('wer', groups['all'].signature)} {rates} sentences.")

    scores = {group: _values(each) for group, each in groups.items()}
    if shuffled := [_values(score(order)) for order in diagnosis.shuffles(len(clips))]:
        scores["shuffled"] = {k: statistics.fmean(x[k] for x in shuffled) for k in shuffled[0]}
    return _ScoredRun(clips, hypotheses, {group: x.clips for group, x in groups.items()}, scores)


def _values(scores: ModelScores) -> dict[str, float]:
    """Return the metrics. "recited" is the percentage of outputs that are training sentences."""
    assert scores.recitation is not None
    values = {k: x for k, x in metric_values(scores).items() if k in (*REPORTED, "gloss_wer")}
    return values | {"recited": 100 * scores.recitation.outputs / scores.recitation.sentences}


def _means_over_folds(runs_by_fold: list[list[_ScoredRun]]) -> ScoreSummaries:
    return means_over_folds([[run.scores for run in scored] for scored in runs_by_fold])
