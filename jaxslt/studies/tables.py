"""A study's results as tables of plain text, before any format's escaping."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: bool = True


def _spread(summary: Json) -> str:
    return f"{summary['mean']:.2f}" + ("" if summary["std"] is None else f" ± {summary['std']:.2f}")


def _searches(variant: Json) -> str:
    return "; ".join(
        dict.fromkeys(f"beam {s['beam']}, α = {s['alpha']:g}" for s in variant["searches"])
    )


def _mode(variant: Json) -> str:
    decoding = variant["decoding"]
    if decoding["deterministic"] or not variant["sampling"]:
        return _searches(variant)
    return f"{decoding['weights']} weights, S = {decoding['samples']}, {_searches(variant)}"


def preamble(results: Json) -> list[str]:
    variants = results["variants"].values()
    synthetic = "The corpus is synthetic." if any(v["synthetic"] for v in variants) else ""
    seeds = ", ".join(map(str, results["seeds"]))
    signatures = " and ".join(dict.fromkeys(variant["signature"] for variant in variants))
    method = f"Mean ± sample standard deviation over seeds {seeds}. BLEU signature: {signatures}"
    return [text for text in (results["note"], synthetic, method) if text]


def tables(results: Json) -> list[Table]:
    variants: dict[str, Json] = results["variants"]
    splits = ("dev", "test")
    columns = [(form, split) for form in ("32-bit", "reduced") for split in splits]
    overview = Table(
        "Single models and ensembles",
        "; ".join(f"{name}: {_mode(variant)}" for name, variant in variants.items())
        + ". An ensemble is the best two or more seeds on dev.",
        [
            *("variant", "dev BLEU-4", "test BLEU-4", "test chrF", "test ROUGE-L"),
            *("ensemble's seeds", "ensemble dev", "ensemble test"),
        ],
        [
            [
                name,
                *(_spread(variant["scores"][split]["bleu4"]) for split in splits),
                *(_spread(variant["scores"]["test"][metric]) for metric in ("chrf", "rouge_l")),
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
    return [overview, *sampling, times, *examples]
