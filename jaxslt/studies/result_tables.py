"""Lays out a study's results as tables of plain text, which each format then escapes."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxslt.reports import evaluation_report
from jaxslt.reports.sections import ReportTable
from jaxslt.scoring.metrics import label, signed
from jaxslt.scoring.significance import RESAMPLES
from jaxslt.studies.results import (
    SCORED_SPLITS,
    FoldsResult,
    SplitResult,
    StudyResult,
    Summary,
    VariantResult,
)


def caveats(study: StudyResult[Any]) -> list[str]:
    """Return the plan's note, and a sentence that says so if the corpus is synthetic."""
    sentences = [study.note] if study.note else []
    if any(variant.synthetic for variant in study.variants.values()):
        sentences.append("The corpus is synthetic.")
    return sentences


def preamble(study: StudyResult[Any]) -> list[str]:
    """Return the paragraphs that hold for all tables: the caveats, the seeds and the signature."""
    seeds = ("Seeds " if len(study.seeds) > 1 else "Seed ") + ", ".join(map(str, study.seeds))
    signatures = " and ".join(dict.fromkeys(each.signature for each in study.variants.values()))
    return [*caveats(study), f"{seeds}. BLEU signature: {signatures}"]


def tables(study: StudyResult[Any]) -> list[ReportTable]:
    """Return the tables of everything that was measured. The first has the main scores."""
    if study.folds:
        found = [
            *(_adaptations(study, name) for name in study.variants),
            _folds_overview(study),
            _significance(study),
            *(_by_fold(study, name) for name in study.variants),
        ]
    else:
        found = [
            _overview(study),
            _significance(study),
            *(_sampling(study, name) for name in study.variants),
            _times(study),
            _confidence(study),
            *(_examples(study, name) for name in study.variants),
        ]
    return [table for table in found if table.rows]


def _spread(study: StudyResult[Any]) -> str:
    """Say what the two numbers of a cell are."""
    if len(study.seeds) == 1:
        return "One seed."
    return f"Mean ± sample standard deviation over {len(study.seeds)} seeds."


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
            weights = "mean" if options.search_with_means else options.weights
            how = f"{weights} weights, S = {options.samples}, {how}"
        parts.append(f"{name}: {how}")
    return "; ".join(parts) + "."


def _label(key: str, variants: Mapping[str, VariantResult]) -> str:
    """Return a metric's label, or both if only some variants' error rates count characters."""
    return " or ".join(dict.fromkeys(label(key, each.signature) for each in variants.values()))


def _with_best_in_bold(
    table: ReportTable,
    study: StudyResult[Any],
    metrics: Sequence[str | None],
    blocks: Sequence[range] | None = None,
) -> ReportTable:
    """Mark the best score of each column. Scores that are equal as they are printed are all best.

    Args:
        table: a table whose cells begin with the score.
        study: its study. Nothing is marked if the variants' scores were computed in different ways.
        metrics: the metric of each column, or None if the column has no best value.
        blocks: the rows that are compared with each other. By default all rows are.
    """
    if len({variant.signature for variant in study.variants.values()}) > 1:
        return table
    bold = set()
    for block in blocks or [range(len(table.rows))]:
        for column, metric in enumerate(metrics):
            cells = {row: table.rows[row][column] for row in block if table.rows[row][column]}
            if metric and len(cells) > 1:
                scores = {row: signed(float(x.split()[0]), metric) for row, x in cells.items()}
                best = max(scores.values())
                bold |= {(row, column) for row, score in scores.items() if score == best}
    if not bold:
        return table
    return table._replace(bold=frozenset(bold), caption=f"{table.caption} The best is in bold.")


def _overview(study: StudyResult[SplitResult]) -> ReportTable:
    variants = study.variants
    columns = [("dev", "bleu4"), *(("test", key) for key in ("bleu4", "chrf", "rouge_l", "wer"))]
    header = ["variant", *(f"{split} {_label(key, variants)}" for split, key in columns)]
    metrics = [None, *(key for _, key in columns)]
    title, details = "Scores of single models", _decoding(variants)
    if any(variant.ensemble for variant in variants.values()):
        header += ["ensemble's seeds", "ensemble dev", "ensemble test"]
        metrics += [None, "bleu4", "bleu4"]
        title += ", and BLEU-4 of ensembles"
        details += " An ensemble is the best two or more seeds on dev."
    rows = []
    for name, variant in variants.items():
        row = [name, *(_cell(variant.scores[split].get(key)) for split, key in columns)]
        if ensemble := variant.ensemble:
            row.append(", ".join(map(str, ensemble.seeds)))
            row += [f"{ensemble.dev:.2f}", f"{ensemble.test:.2f}"]
        rows.append(row)
    table = ReportTable(title, _spread(study), header, rows, details, key="scores")
    return _with_best_in_bold(table, study, metrics)


def _significance(study: StudyResult[Any]) -> ReportTable:
    keys = ("bleu4", "chrf", "wer")
    header, rows = ["variant"], []
    metrics: list[str | None] = [None]
    for key in keys:
        header += [_label(key, study.variants), "p"]
        metrics += [key, None]
    for name, variant in study.variants.items():
        if variant.significance:
            row = [name]
            for key in keys:
                estimate = variant.significance.estimates[key]
                p = "" if estimate.p is None else f"{estimate.p:.3f}"
                row += [f"{estimate.score:.2f} ± {estimate.interval:.2f}", p]
            rows.append(row)
    runs = "the seeds and the folds" if study.folds else "the seeds, on test"
    table = ReportTable(
        "Significance",
        "Mean ± half the 95% interval; p tests the difference from the first row.",
        header,
        rows,
        details=f"The scores are means over {runs}. The interval and p come from {RESAMPLES:,} "
        "resamples of the seeds and the sentences (Multi-Bootstrap).",
        key="significance",
    )
    return _with_best_in_bold(table, study, metrics)


def _sampling(study: StudyResult[SplitResult], name: str) -> ReportTable:
    variant = study.variants[name]
    columns = [(form, split) for form in ("32-bit", "reduced") for split in SCORED_SPLITS]
    table = ReportTable(
        f"BLEU-4 by the number of samples ({name})",
        _spread(study),
        ["samples", *(f"{form} {split}" for form, split in columns)],
        [
            [samples, *(_cell(row[form][split]) for form, split in columns)]
            for samples, row in variant.sampling.items()
        ],
        details="A 32-bit model draws weights and winners. A reduced one, which is what compress "
        f"writes by default, draws only winners. Search: {_searches(variant)}.",
        key=f"samples {name}",
    )
    return _with_best_in_bold(table, study, [None, *("bleu4" for _ in columns)])


def _times(study: StudyResult[SplitResult]) -> ReportTable:
    return ReportTable(
        "Time",
        f"On {len(study.devices)} × {study.devices[0]}, without compilation.",
        ["variant", "ms per training batch", "ms per clip"],
        [
            [name, f"{1000 * variant.seconds.batch:.1f}", f"{1000 * variant.seconds.clip:.1f}"]
            for name, variant in study.variants.items()
            if variant.seconds
        ],
        details="Dev's clips are translated in batches, with each config's decoding options.",
        key="time",
    )


def _confidence(study: StudyResult[SplitResult]) -> ReportTable:
    rows = []
    for name, variant in study.variants.items():
        if not variant.confidence:
            continue
        for kind in ("plain", "calibrated"):
            by_seed = [evaluation_report.confidence_figures(x[kind]) for x in variant.confidence]
            summaries = map(Summary.of, zip(*by_seed, strict=True))
            cells = map(_cell, summaries, evaluation_report.CONFIDENCE_DIGITS)
            rows.append([f"{name}, {kind}", *cells])
    return ReportTable(
        "Confidence on test, before and after calibration on dev",
        _spread(study),
        ["variant", *evaluation_report.CONFIDENCE_COLUMNS],
        rows,
        details=evaluation_report.CONFIDENCE_METHOD,
        key="confidence",
    )


def _examples(study: StudyResult[SplitResult], name: str) -> ReportTable:
    variant = study.variants[name]
    header = ["reference", "single model"]
    rows = [[each.reference, each.single] for each in variant.examples]
    if variant.ensemble:
        header.append("ensemble")
        rows = [[each.reference, each.single, each.ensemble or ""] for each in variant.examples]
    return ReportTable(
        f"Translations ({name})",
        "The test clips are evenly spaced. The single model is the best seed on dev.",
        header,
        rows,
        numeric=False,
        key=f"translations {name}",
    )


def _groups(variant: FoldsResult) -> list[str]:
    """Return the groups of clips to show. Known and new are shown only if there are both."""
    return ["all", "known", "new"] if {"known", "new"} <= variant.scores.keys() else ["all"]


def _folds_method(study: StudyResult[FoldsResult]) -> str:
    """Say what each fold holds out, and explain the words of the table of folds."""
    new = study.new_sentences
    text = (
        f"Each run holds out one {study.folds}, and its last checkpoint is scored on those clips."
    )
    if new.every:
        text += (
            f" One in {new.every} of the sorted sentences, from number {new.first}, "
            "is kept out of training."
        )
    if new.word:
        text += f" Every sentence with the word {new.word} is kept out of training."
    return (
        f"{text} An output is recited if it is a training sentence. Shuffled clips are scored "
        f"against the wrong references. {_decoding(study.variants)}"
    )


def _folds_overview(study: StudyResult[FoldsResult]) -> ReportTable:
    """Lay out the means over the folds, with a block of rows for each group of clips."""
    variants = study.variants
    keys = ["wer", "sentence_accuracy", "bleu4", "chrf"]
    if any("gloss_wer" in variant.scores["all"] for variant in variants.values()):
        keys.append("gloss_wer")

    def row(name: str, group: str, title: str, counted: str) -> list[str]:
        clips = sum(fold.clips.get(counted, 0) for fold in variants[name].folds)
        cells = (_cell(variants[name].scores[group].get(key)) for key in (*keys, "recited"))
        return [f"{name}, {title}", f"{clips:,}", *cells]

    rows: list[list[str]] = []
    blocks = []
    for group in ("all", "known", "new"):
        names = [name for name, variant in variants.items() if group in _groups(variant)]
        blocks.append(range(len(rows), len(rows) + len(names)))
        rows += [row(name, group, f"{group} sentences", group) for name in names]
    # Shuffled clips are a control, so none of their scores is the best.
    for name, variant in variants.items():
        if "shuffled" in variant.scores:
            rows.append(row(name, "shuffled", "shuffled clips", "all"))
    table = ReportTable(
        f"Scores on {'new signers' if study.folds == 'signer' else 'held-out clips'}, "
        "averaged over the folds",
        _spread(study),
        ["variant", "clips", *(_label(key, variants) for key in keys), "recited"],
        rows,
        details=_folds_method(study),
        key="scores",
        block_starts=tuple(block.stop for block in blocks),
    )
    return _with_best_in_bold(table, study, [None, None, *keys, None], blocks)


def _by_fold(study: StudyResult[FoldsResult], name: str) -> ReportTable:
    variant, column = study.variants[name], str(study.folds)
    groups = _groups(variant)
    return ReportTable(
        f"{label('wer', variant.signature)} by {column} ({name})",
        _spread(study),
        [column, "clips", *(f"{group} sentences" for group in groups)],
        [
            [
                fold.name,
                f"{fold.clips['all']:,}",
                *(_cell(fold.scores.get(group, {}).get("wer")) for group in groups),
            ]
            for fold in variant.folds
        ],
        details=f"Each row comes from the runs that hold out that {column}.",
        key=f"folds {name}",
    )


def _adaptations(study: StudyResult[FoldsResult], name: str) -> ReportTable:
    """Lay out the scores before and after adapting. A study without adaptations has no rows."""
    variant = study.variants[name]
    rate, word = label("wer", variant.signature), study.new_sentences.word
    columns = {
        f"{rate}, new signer": ("new_signer", "wer"),
        f"{rate}, own signers": ("own_signers", "wer"),
    }
    metrics = [None, "wer", "wer"]
    details = (
        "Each run is adapted to its held-out signer, and scored on that signer's clips of other "
        "sentences. The own signers are those that it was trained on, in sentences that it never "
        "saw. The last columns are the new signer of each fold."
    )
    if word:
        columns[f"{word} found, new signer"] = ("new_signer", "new_word")
        columns[f"{word} found, own signers"] = ("own_signers", "new_word")
        metrics += [None, None]  # A model that writes the word everywhere would be the best.
        details += f" The run never saw {word}, and the clips that it is adapted on all have it."
    table = ReportTable(
        f"Adaptation ({name})",
        f"The parent is adapted on {study.adapt_on} clips of a new signer. {_spread(study)}",
        ["model", *columns, *(f"{rate}, {fold.name}" for fold in variant.folds)],
        [
            [
                way,
                *(_cell(result.scores.get(group, {}).get(key)) for group, key in columns.values()),
                *(_cell(fold.scores["new_signer"]["wer"]) for fold in result.folds),
            ]
            for way, result in variant.adaptations.items()
        ],
        details,
        key=f"adaptation {name}",
    )
    return _with_best_in_bold(table, study, [*metrics, *("wer" for _ in variant.folds)])
