"""A study's results as tables of plain text, before any format's escaping."""

import statistics
from collections.abc import Sequence
from typing import Any

import msgspec

from jaxslt.evaluation.assessment import Assessment
from jaxslt.reports import evaluation_report
from jaxslt.reports.documents import Table

Json = dict[str, Any]
METRICS = ("bleu4", "chrf", "rouge_l", "wer", "sentence_accuracy")
_PARTS = {"all": "all sentences", "known": "known sentences", "new": "new sentences"}


def summary(values: Sequence[float]) -> Json:
    """The sample standard deviation, which one seed does not have."""
    spread = statistics.stdev(values) if len(values) > 1 else None
    return {"mean": statistics.fmean(values), "std": spread, "values": list(values)}


def _spread(of: Json, digits: int = 2) -> str:
    return f"{of['mean']:.{digits}f}" + ("" if of["std"] is None else f" ± {of['std']:.{digits}f}")


def _searches(variant: Json) -> str:
    return "; ".join(
        dict.fromkeys(f"beam {s['beam']}, α = {s['alpha']:g}" for s in variant["searches"])
    )


def _mode(variant: Json) -> str:
    decoding = variant["decoding"]
    if decoding["deterministic"] or not variant["stochastic"]:
        return _searches(variant)
    return f"{decoding['weights']} weights, S = {decoding['samples']}, {_searches(variant)}"


def _modes(variants: dict[str, Json]) -> str:
    return "; ".join(f"{name}: {_mode(variant)}" for name, variant in variants.items()) + "."


def preamble(results: Json) -> list[str]:
    variants = results["variants"].values()
    synthetic = "The corpus is synthetic." if any(v["synthetic"] for v in variants) else ""
    seeds = ", ".join(map(str, results["seeds"]))
    signatures = " and ".join(dict.fromkeys(variant["signature"] for variant in variants))
    over = "Mean ± sample standard deviation over seeds" if "," in seeds else "Seed"
    method = f"{over} {seeds}. BLEU signature: {signatures}"
    return [text for text in (results["note"], synthetic, method) if text]


def tables(results: Json) -> list[Table]:
    variants: dict[str, Json] = results["variants"]
    if results.get("folds"):
        return _folds(variants, results["new_sentences"])
    splits = ("dev", "test")
    columns = [(form, split) for form in ("32-bit", "reduced") for split in splits]
    overview = Table(
        "Single models and ensembles",
        f"{_modes(variants)} An ensemble is the best two or more seeds on dev.",
        [
            *("variant", "dev BLEU-4", "test BLEU-4", "test chrF", "test ROUGE-L", "test WER"),
            *("ensemble's seeds", "ensemble dev", "ensemble test"),
        ],
        [
            [
                name,
                *(_spread(variant["scores"][split]["bleu4"]) for split in splits),
                *(_spread(variant["scores"]["test"][metric]) for metric in METRICS[1:4]),
                ", ".join(map(str, variant["ensemble"]["seeds"])),
                *(f"{variant['ensemble'][split]:.2f}" for split in splits),
            ]
            for name, variant in variants.items()
        ],
    )
    sampling = [
        Table(
            f"Table 1: BLEU-4 by the number of samples ({name})",
            "32-bit models draw weights and winners; reduced ones, as compress writes "
            f"them, draw winners alone. Search: {_searches(variant)}.",
            ["samples", *(f"{form} {split}" for form, split in columns)],
            [
                [samples, *(_spread(row[form][split]) for form, split in columns)]
                for samples, row in variant["sampling"].items()
            ],
        )
        for name, variant in variants.items()
        if variant["sampling"]
    ]
    times = Table(
        "Table 2: time",
        f"On {len(results['devices'])} × {results['devices'][0]}, without compilation. Dev's clips "
        "are translated in batches, with each config's decoding options.",
        ["variant", "ms a training batch", "ms a clip"],
        [
            [name, *(f"{1000 * variant['seconds'][unit]:.1f}" for unit in ("batch", "clip"))]
            for name, variant in variants.items()
        ],
    )
    examples = [
        Table(
            f"Table 3: translations ({name})",
            "Evenly spaced test clips. The single model is the best seed on dev.",
            ["reference", "single model", "ensemble"],
            [[each["reference"], each["single"], each["ensemble"]] for each in variant["examples"]],
            numeric=False,
        )
        for name, variant in variants.items()
    ]
    return [overview, *sampling, times, *_confidence(variants), *examples]


def _folds(variants: dict[str, Json], new: Json) -> list[Table]:
    method = "Each fold trains on the other signers, and scores its last checkpoint on one."
    if new["every"]:
        method += (
            f" One in {new['every']} of the sorted sentences, from number {new['first']}, "
            "is kept out of training."
        )

    def parts(variant: Json) -> list[str]:
        return list(variant["scores"]) if len(variant["scores"]) > 2 else ["all"]

    overview = Table(
        "New signers",
        f"Means over the folds. {method} An output is recited if it is a training sentence. "
        + _modes(variants),
        ["variant", "clips", "WER", "sentence accuracy", "BLEU-4", "chrF", "recited"],
        [
            [
                f"{name}, {_PARTS[part]}",
                f"{sum(fold['clips'].get(part, 0) for fold in variant['folds']):,}",
                *(
                    _spread(variant["scores"][part][key])
                    for key in ("wer", "sentence_accuracy", "bleu4", "chrf", "recited")
                ),
            ]
            for name, variant in variants.items()
            for part in parts(variant)
        ],
    )
    by_signer = [
        Table(
            f"WER by signer ({name})",
            "Of the fold that leaves the signer out.",
            ["signer", "clips", *(_PARTS[part] for part in parts(variant))],
            [
                [
                    fold["signer"],
                    f"{fold['clips']['all']:,}",
                    *(
                        _spread(fold["scores"][part]["wer"]) if part in fold["scores"] else ""
                        for part in parts(variant)
                    ),
                ]
                for fold in variant["folds"]
            ],
        )
        for name, variant in variants.items()
    ]
    return [overview, *by_signer]


def _confidence(variants: dict[str, Json]) -> list[Table]:
    def cells(assessments: list[Json]) -> list[str]:
        records = msgspec.convert(assessments, list[Assessment])
        columns = zip(*map(evaluation_report.confidence_figures, records), strict=True)
        return list(map(_spread, map(summary, columns), evaluation_report.CONFIDENCE_DIGITS))

    rows = [
        [f"{name}, {kind}", *cells([run[kind] for run in variant["confidence"]])]
        for name, variant in variants.items()
        for kind in ("plain", "calibrated")
        if variant["confidence"]
    ]
    caption = f"On test; calibration is on dev. {evaluation_report.CONFIDENCE_METHOD}"
    header = ["variant", *evaluation_report.CONFIDENCE_COLUMNS]
    return [Table("Confidence", caption, header, rows)] if rows else []
