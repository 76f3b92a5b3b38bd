"""One evaluation's tables and page, from the object that `evaluate --json` prints."""

from collections.abc import Sequence
from typing import Any

from jaxslt.data.clips import Clip
from jaxslt.evaluation.scores import Scorer
from jaxslt.reports.formats import Listing, Picture, Table, page

Json = dict[str, Any]
METRICS = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    "chrf": "chrF",
    "rouge_l": "ROUGE-L",
    "wer": "WER",
    "sentence_accuracy": "Sentence accuracy",
    "gloss_wer": "Gloss WER",  # Only of a model with a gloss head.
}
CONFIDENCE_COLUMNS = ["calibration error", "BLEU-4 of the surer half", "of all", "noise AUROC"]
CONFIDENCE_DIGITS = (3, 2, 2, 3)
CONFIDENCE_METHOD = (
    "The error is the expected gap between confidence and accuracy, over the references' tokens. "
    "AUROC is the chance that a real clip gets more confidence than one of noise."
)


def confidence_figures(assessment: Json) -> list[float]:
    """The values under `CONFIDENCE_COLUMNS`."""
    bleu = {kept["coverage"]: kept["bleu4"] for kept in assessment["coverage"]}
    return [assessment["calibration_error"], bleu[0.5], bleu[1.0], assessment["noise_auroc"]]


def scores(result: Json) -> dict[str, str]:
    return {name: f"{result[key]:.2f}" for key, name in METRICS.items() if key in result}


def recitation(result: Json) -> list[str]:
    """A sentence on it, where the model's training sentences are known."""
    if not (counts := result.get("recitation")):
        return []
    return [
        f"Training sentences, word for word: {counts['outputs']:,} of the {counts['sentences']:,} "
        f"outputs, and {counts['references']:,} of the references."
    ]


def sentences(
    clips: Sequence[Clip], hypotheses: Sequence[str], scorer: Scorer, seen: Sequence[Sequence[bool]]
) -> Listing:
    """`seen` says which references and which hypotheses are in training, if that is known."""
    pairs = list(map(scorer.differences, hypotheses, scorer.references))
    columns: dict[str, list[Any]] = {
        "id": [clip.id for clip in clips],
        "signer": [clip.signer for clip in clips],
        "reference": [reference for _, reference in pairs],
        "translation": [hypothesis for hypothesis, _ in pairs],
        "WER": [f"{100 * rate:.0f}" for rate in scorer.sentence_error_rates(hypotheses)],
    }
    if not any(columns["signer"]):
        del columns["signer"]
    caption = "Marks show the words that are missing, added or changed. Click a heading to sort."
    if seen:
        kinds = zip(*seen, strict=True)
        columns["sentence"] = ["seen" if old else "recited" if out else "new" for old, out in kinds]
        caption += (
            " A reference is seen in training or new; recited is a new one that was answered "
            "with a training sentence."
        )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Listing("Sentences", caption, list(columns), rows)


def tables(result: Json) -> list[Table]:
    """What `--confidence` and `--diagnose` add to the scores."""
    found = _confidence(result["confidence"]) if "confidence" in result else []
    return found + (_diagnosis(result) if "diagnosis" in result else [])


def _confidence(assessments: Json) -> list[Table]:
    def cells(assessment: Json) -> list[str]:
        pairs = zip(confidence_figures(assessment), CONFIDENCE_DIGITS, strict=True)
        return [f"{value:.{digits}f}" for value, digits in pairs]

    rows = [[kind, *cells(assessment)] for kind, assessment in assessments.items()]
    used = assessments["calibrated" if "calibrated" in assessments else "plain"]
    return [
        Table("Confidence", CONFIDENCE_METHOD, ["confidence", *CONFIDENCE_COLUMNS], rows),
        Table(
            "Quality against coverage",
            "What translate keeps at each --min-confidence.",
            ["sentences kept", "least confidence", "BLEU-4"],
            [
                [f"{kept['coverage']:.0%}", f"{kept['min_confidence']:.3f}", f"{kept['bleu4']:.2f}"]
                for kept in used["coverage"]
            ],
        ),
    ]


def _diagnosis(result: Json) -> list[Table]:
    diagnosis = result["diagnosis"]
    breakdowns = {
        "signers": ("By signer", "BLEU-4 of few clips is rough.", "signer"),
        "lengths": ("By clip length", "Quarters of the clips, in frames or glosses.", "length"),
        "sentences": ("Seen and unseen", "Whether training has the very sentence.", "sentence"),
    }
    found = [
        Table(
            title,
            caption,
            [column, "clips", "BLEU-4"],
            [[part["name"], str(part["clips"]), f"{part['bleu4']:.2f}"] for part in diagnosis[key]],
        )
        for key, (title, caption, column) in breakdowns.items()
        if diagnosis[key]
    ]
    if (shuffled := diagnosis["shuffled_bleu4"]) is not None:
        caption = "With another sentence's clip, what is left is the language model's."
        rows = [["their own", f"{result['bleu4']:.2f}"], ["shuffled", f"{shuffled:.2f}"]]
        found.append(Table("Shuffled clips", caption, ["clips", "BLEU-4"], rows))
    return found


def report(
    title: str, notes: Sequence[str], result: Json, more: Sequence[Picture | Listing]
) -> str:
    from jaxslt.reports import plots  # Matplotlib is slow to import, and tables do without it.

    decoding = ", ".join(f"{name} {value}" for name, value in result["decoding"].items())
    overall = Table(
        "Scores",
        f"Decoding: {decoding}. BLEU signature: {result['signature']}",
        ["clips", *scores(result)],
        [[str(result["clips"]), *scores(result).values()]],
    )
    confidence = Picture(
        "Reliability and coverage",
        "Calibrated confidences lie on the diagonal.",
        plots.confidence({kind: [each] for kind, each in result["confidence"].items()}),
    )
    summary, *others = tables(result)
    return page(
        title, [*notes, *recitation(result)], [overall, summary, confidence, *others, *more]
    )
