"""Folds by signer. A fold's signer is in neither its train nor its dev, and chooses nothing."""

import dataclasses
import statistics
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.config.schema import Columns, Config, DataConfig
from jaxslt.data import splitting
from jaxslt.data.rewriting import RewrittenManifest, rewrite
from jaxslt.data.spec import DataSpec
from jaxslt.data.splitting import sentence_key
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.evaluation.model_data import open_split
from jaxslt.evaluation.scores import Scorer
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say
from jaxslt.storage import runs
from jaxslt.studies import memory
from jaxslt.studies.plan import NewSentences, Plan
from jaxslt.studies.tables import METRICS, summary

Json = dict[str, Any]
_WATCHED = 32  # Training clips that stand in for dev, which a run needs and a fold may not have.


@dataclasses.dataclass(frozen=True)
class _Fold:
    signer: str
    manifests: dict[str, Any]  # As data.train, data.dev and data.test.
    known: set[str]  # The keys of its training sentences.

    def of(self, config: Config) -> Config:
        data = replace(config.data, **self.manifests, root=None, columns=Columns())
        return replace(config, data=data)


def measure(plan: Plan, out: Path) -> Json:
    """Each variant's scores, by the name of the variant."""
    written: dict[object, list[_Fold]] = {}
    folds = {}
    for name, configs in plan.variants.items():
        data = next(iter(configs.values())).data
        if (source := (data.train, data.dev, data.root, data.columns, data.source)) not in written:
            written[source] = _write(data, plan.settings.new_sentences, out / "folds" / name)
        folds[name] = written[source]
    return {name: _variant(name, plan.variants[name], each, out) for name, each in folds.items()}


def _write(data: DataConfig, new: NewSentences, folder: Path) -> list[_Fold]:
    def read(split: str) -> list[RewrittenManifest]:
        """Return a split's manifests. There are several where files' features are joined."""
        return rewrite(DataSpec.of_split(data, split), folder) if getattr(data, split) else []

    train, dev = read("train"), read("dev")
    clips, sentences = train[0].clips, splitting.groups(train[0].clips, "sentence", data.train)
    held_out = list(sentences)[new.first - 1 :: new.every] if new.every else []
    keys, folds = set(map(sentence_key, held_out)), []
    if dev:
        splitting.groups(dev[0].clips, "signer", data.dev)  # It refuses a clip that has none.
    for listing in (*train, *dev):
        listing.write_copies()
    for number, (signer, kept, own) in enumerate(splitting.folds(clips, keys, data.train), 1):
        watched = [
            clip
            for clip in (dev[0].clips if dev else ())
            if clip.signer.casefold() != signer.casefold() and sentence_key(clip.text) not in keys
        ]
        trained = [clips[index] for index in kept]
        parts = {
            "train": (train, trained),
            "dev": (dev, watched) if watched else (train, trained[:: -(-len(kept) // _WATCHED)]),
            "test": (train, [clips[index] for index in own]),
        }
        manifests = {}
        for split, (listings, chosen) in parts.items():
            ids, paths = {clip.id for clip in chosen}, []
            for place, listing in enumerate(listings):
                paths.append(folder.resolve() / f"fold{number}.{split}{place or ''}.tsv")
                rows = [index for index, clip in enumerate(listing.clips) if clip.id in ids]
                files.write(paths[-1], listing.text(rows, split))
            manifests[split] = tuple(map(str, paths)) if len(paths) > 1 else str(paths[0])
        folds.append(_Fold(signer, manifests, {sentence_key(clip.text) for clip in trained}))
    return folds


def _variant(name: str, configs: dict[int, Config], folds: list[_Fold], out: Path) -> Json:
    found: list[list[Json]] = [[] for _ in folds]  # By fold, then by seed.
    for seed, config in configs.items():
        for number, fold in enumerate(folds, 1):
            say(f"Variant {name}, seed {seed}, fold {number} of {len(folds)}: not {fold.signer}.")
            run = out / "runs" / name / f"fold{number}" / f"seed{seed}"
            translator = Ensemble([runs.load_model(memory.train(fold.of(config), run))])
            found[number - 1].append(_score(translator, fold, out))

    def scores(part: str, chosen: list[list[Json]]) -> Json:
        """For each seed, the mean over the folds that have such clips."""
        by_seed = list(zip(*(each for each in chosen if part in each[0]), strict=True))
        return {
            key: summary([statistics.fmean(run[part][key] for run in each) for each in by_seed])
            for key in (*METRICS, "recited")
        }

    parts = [part for part in ("all", "known", "new") if any(part in each[0] for each in found)]
    return {
        "synthetic": False,
        "stochastic": translator.models[0].has_posterior or config.model.has_winners,
        "decoding": msgspec.to_builtins(translator.options),
        "searches": [translator.search._asdict()],
        "signature": found[0][0]["all"]["signature"],
        "scores": {part: scores(part, found) for part in parts},
        "folds": [
            {
                "signer": fold.signer,
                "clips": {part: scored["clips"] for part, scored in each[0].items()},
                "scores": {part: scores(part, [each]) for part in each[0]},
            }
            for fold, each in zip(folds, found, strict=True)
        ],
    }


def _score(translator: Ensemble, fold: _Fold, out: Path) -> Json:
    """Of all the signer's clips, and of those whose sentences are known and new."""
    corpus, card = open_split(translator.card, "test"), translator.card
    remembered = memory.Memory(out, [corpus])
    hypotheses = remembered([*translator.models], "fold", lambda: translator.translate(corpus))
    pairs = list(zip(hypotheses, (clip.text for clip in corpus.clips), strict=True))
    parts = {
        "all": pairs,
        "known": [pair for pair in pairs if sentence_key(pair[1]) in fold.known],
        "new": [pair for pair in pairs if sentence_key(pair[1]) not in fold.known],
    }
    tokenizer = scorer_for(card, corpus.clips).tokenizer
    scores = {}
    for part, chosen in parts.items():
        if chosen:
            outputs, references = zip(*chosen, strict=True)
            scorer = Scorer(references, tokenizer, card.vocabulary.lowercase)
            recited = 100 * statistics.fmean(sentence_key(x) in fold.known for x in outputs)
            scores[part] = dataclasses.asdict(scorer(outputs))
            scores[part] |= {"clips": len(chosen), "recited": recited}
    rates = ", ".join(f"{each['wer']:.1f} on {part}" for part, each in scores.items())
    say(f"{fold.signer}: WER {rates} sentences.")
    return scores
