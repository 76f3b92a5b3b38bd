"""Lays out a study's results as tables of plain text, which each format then escapes."""

from collections.abc import Mapping
from typing import Any

from jaxslt.reports import evaluation_report
from jaxslt.reports.documents import Table
from jaxslt.scoring.metrics import label
from jaxslt.scoring.significance import RESAMPLES
from jaxslt.studies.results import FoldsResult, SplitResult, StudyResult, Summary, VariantResult
from jaxslt.studies.settings import NewSentences

_SCORED_SPLITS = ("dev", "test")
_SIGNIFICANCE = "Significance"


def preamble(study: StudyResult[Any], table: Table | None = None) -> list[str]:
    """Return the plan's note and the method, for all the tables or for one that stands alone."""
    variants = study.variants.values()
    paragraphs = [study.note] if study.note else []
    if any(variant.synthetic for variant in variants):
        paragraphs.append("The corpus is synthetic.")
    seeds = ", ".join(map(str, study.seeds))
    over = "Mean ± sample standard deviation over seeds" if len(study.seeds) > 1 else "Seed"
    signatures = " and ".join(dict.fromkeys(variant.signature for variant in variants))
    method = f"BLEU signature: {signatures}"
    # Translations show single runs, and the test of significance has its own ±.
    if table is None or (table.numeric and table.title != _SIGNIFICANCE):
        method = f"{over} {seeds}. {method}"
    return [*paragraphs, method]


def tables(study: StudyResult[Any]) -> list[Table]:
    """Return the tables of everything that was measured. The first has the main scores."""
    variants = study.variants
    if study.folds:
        found = [
            *(_adaptations(name, variant, study) for name, variant in variants.items()),
            _folds_overview(variants, study.folds, study.new_sentences),
            _significance(variants, "The scores are means over the seeds and the folds."),
            *(_by_fold(name, variant, study.folds) for name, variant in variants.items()),
        ]
    else:
        found = [
            _overview(variants),
            _significance(variants, "The scores are means over the seeds, on test."),
            *(_sampling(name, variant) for name, variant in variants.items()),
            _times(variants, study.devices),
            _confidence(variants),
            *(_examples(name, variant) for name, variant in variants.items()),
        ]
    return [table for table in found if table.rows]


def _cell(summary: Summary | None, digits: int = 2) -> str:
    """Write a mean and any standard deviation. What was not measured is left empty."""
    if summary is None:
        return ""
    if summary.std is None:
        return f"{summary.mean:.{digits}f}"
    return f"{summary.mean:.{digits}f} ± {summary.std:.{digits}f}"


def _searches(variant: VariantResult) -> str:
    return "; ".join(dict.fromkeys(f"beam {s.beam}, α = {s.alpha:g}" for s in variant.searches))


def _decoding(variants: Mapping[str, VariantResult]) -> str:
    """Say in one sentence how each variant decodes."""
    parts = []
    for name, variant in variants.items():
        options, how = variant.decoding, _searches(variant)
        if variant.stochastic and not options.deterministic:
            how = f"{options.weights} weights, S = {options.samples}, {how}"
        parts.append(f"{name}: {how}")
    return "; ".join(parts) + "."


def _label(key: str, variants: Mapping[str, VariantResult]) -> str:
    """Return a metric's label, or both if only some variants' error rates count characters."""
    return " or ".join(dict.fromkeys(label(key, each.signature) for each in variants.values()))


def _overview(variants: Mapping[str, SplitResult]) -> Table:
    columns = [("dev", "bleu4"), *(("test", key) for key in ("bleu4", "chrf", "rouge_l", "wer"))]
    return Table(
        "Single models and ensembles",
        f"{_decoding(variants)} An ensemble is the best two or more seeds on dev.",
        [
            "variant",
            *(f"{split} {_label(key, variants)}" for split, key in columns),
            *("ensemble's seeds", "ensemble dev", "ensemble test"),
        ],
        [
            [
                name,
                *(_cell(variant.scores[split].get(key)) for split, key in columns),
                ", ".join(map(str, variant.ensemble.seeds)),
                f"{variant.ensemble.dev:.2f}",
                f"{variant.ensemble.test:.2f}",
            ]
            for name, variant in variants.items()
        ],
    )


def _significance(variants: Mapping[str, VariantResult], runs: str) -> Table:
    keys = ("bleu4", "chrf", "wer")
    rows = []
    for name, variant in variants.items():
        if variant.significance:
            row = [name]
            for key in keys:
                estimate = variant.significance.estimates[key]
                p = "" if estimate.p is None else f"{estimate.p:.3f}"
                row += [f"{estimate.score:.2f} ± {estimate.interval:.2f}", p]
            rows.append(row)
    return Table(
        _SIGNIFICANCE,
        f"{runs} Here ± is half the 95% interval over {RESAMPLES:,} resamples of the seeds and "
        "the sentences, and p tests the difference from the first row (Multi-Bootstrap).",
        ["variant", *(title for key in keys for title in (_label(key, variants), "p"))],
        rows,
    )


def _sampling(name: str, variant: SplitResult) -> Table:
    columns = [(form, split) for form in ("32-bit", "reduced") for split in _SCORED_SPLITS]
    return Table(
        f"Table 1: BLEU-4 by the number of samples ({name})",
        "A 32-bit model draws weights and winners. A reduced one, which is what compress writes, "
        f"draws only winners. Search: {_searches(variant)}.",
        ["samples", *(f"{form} {split}" for form, split in columns)],
        [
            [samples, *(_cell(row[form][split]) for form, split in columns)]
            for samples, row in variant.sampling.items()
        ],
    )


def _times(variants: Mapping[str, SplitResult], devices: list[str]) -> Table:
    return Table(
        "Table 2: time",
        f"On {len(devices)} × {devices[0]}, without compilation. Dev's clips are translated in "
        "batches, with each config's decoding options.",
        ["variant", "ms per training batch", "ms per clip"],
        [
            [name, f"{1000 * variant.seconds.batch:.1f}", f"{1000 * variant.seconds.clip:.1f}"]
            for name, variant in variants.items()
            if variant.seconds
        ],
    )


def _confidence(variants: Mapping[str, SplitResult]) -> Table:
    rows = []
    for name, variant in variants.items():
        if not variant.confidence:
            continue
        for kind in ("plain", "calibrated"):
            by_seed = [evaluation_report.confidence_figures(x[kind]) for x in variant.confidence]
            summaries = map(Summary.of, zip(*by_seed, strict=True))
            cells = map(_cell, summaries, evaluation_report.CONFIDENCE_DIGITS)
            rows.append([f"{name}, {kind}", *cells])
    caption = f"Measured on test, after calibration on dev. {evaluation_report.CONFIDENCE_METHOD}"
    return Table("Confidence", caption, ["variant", *evaluation_report.CONFIDENCE_COLUMNS], rows)


def _examples(name: str, variant: SplitResult) -> Table:
    return Table(
        f"Table 3: translations ({name})",
        "The test clips are evenly spaced. The single model is the best seed on dev.",
        ["reference", "single model", "ensemble"],
        [[each.reference, each.single, each.ensemble] for each in variant.examples],
        numeric=False,
    )


def _groups(variant: FoldsResult) -> list[str]:
    """Return the groups of clips to show. Known and new are shown only if there are both."""
    return ["all", "known", "new"] if {"known", "new"} <= variant.scores.keys() else ["all"]


def _folds_overview(variants: Mapping[str, FoldsResult], column: str, new: NewSentences) -> Table:
    method = f"Each run holds out one {column}, and its last checkpoint is scored on those clips."
    if new.every:
        method += (
            f" One in {new.every} of the sorted sentences, from number {new.first}, "
            "is kept out of training."
        )
    if new.word:
        method += f" Every sentence with the word {new.word} is kept out of training."
    keys = ["wer", "sentence_accuracy", "bleu4", "chrf"]
    if any("gloss_wer" in variant.scores["all"] for variant in variants.values()):
        keys.append("gloss_wer")
    rows = []
    for name, variant in variants.items():
        titles = {group: f"{group} sentences" for group in _groups(variant)}
        if "shuffled" in variant.scores:
            titles["shuffled"] = "shuffled clips"
        for group, title in titles.items():
            counted = "all" if group == "shuffled" else group
            clips = sum(fold.clips.get(counted, 0) for fold in variant.folds)
            cells = (_cell(variant.scores[group].get(key)) for key in (*keys, "recited"))
            rows.append([f"{name}, {title}", f"{clips:,}", *cells])
    return Table(
        "New signers" if column == "signer" else "Held-out clips",
        f"The scores are means over the folds. {method} An output is recited if it is a training "
        f"sentence. Shuffled clips are scored against the wrong references. {_decoding(variants)}",
        ["variant", "clips", *(_label(key, variants) for key in keys), "recited"],
        rows,
    )


def _by_fold(name: str, variant: FoldsResult, column: str) -> Table:
    groups = _groups(variant)
    return Table(
        f"{label('wer', variant.signature)} by {column} ({name})",
        f"Each row comes from the runs that hold out that {column}.",
        [column, "clips", *(f"{group} sentences" for group in groups)],
        [
            [
                fold.name,
                f"{fold.clips['all']:,}",
                *(_cell(fold.scores.get(group, {}).get("wer")) for group in groups),
            ]
            for fold in variant.folds
        ],
    )


def _adaptations(name: str, variant: FoldsResult, study: StudyResult[Any]) -> Table:
    """Lay out the scores before and after adapting. A study without adaptations has no rows."""
    rate, word = label("wer", variant.signature), study.new_sentences.word
    columns = {
        f"{rate}, new signer": ("new_signer", "wer"),
        f"{rate}, own signers": ("own_signers", "wer"),
    }
    caption = (
        f"Each run is adapted on {study.adapt_on} clips of its held-out signer, and scored on that "
        "signer's clips of other sentences. The own signers are those that it was trained on, in "
        "sentences that it never saw. The last columns are the new signer of each fold."
    )
    if word:
        columns[f"{word} found, new signer"] = ("new_signer", "new_word")
        columns[f"{word} found, own signers"] = ("own_signers", "new_word")
        caption += f" The run never saw {word}, and the clips that it is adapted on all have it."
    return Table(
        f"Adaptation ({name})",
        caption,
        ["model", *columns, *(f"{rate}, {fold.name}" for fold in variant.folds)],
        [
            [
                way,
                *(_cell(result.scores.get(group, {}).get(key)) for group, key in columns.values()),
                *(_cell(fold.scores["new_signer"]["wer"]) for fold in result.folds),
            ]
            for way, result in variant.adaptations.items()
        ],
    )
