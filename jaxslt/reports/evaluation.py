"""One evaluation's tables and page, from the object that `evaluate --json` prints."""

from collections.abc import Sequence
from typing import Any

from jaxslt.reports.formats import Picture, Table, page

Json = dict[str, Any]
METRICS = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{
        "chrf": "chrF",
        "rouge_l": "ROUGE-L",
        "wer": "WER",
        "sentence_accuracy": "Sentence accuracy",
    },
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


def report(title: str, notes: Sequence[str], result: Json, attention: Sequence[Picture]) -> str:
    from jaxslt.reports import plots  # Matplotlib is slow to import, and tables do without it.

    decoding = ", ".join(f"{name} {value}" for name, value in result["decoding"].items())
    scores = Table(
        "Scores",
        f"Decoding: {decoding}. BLEU signature: {result['signature']}",
        ["clips", *METRICS.values()],
        [[str(result["clips"]), *(f"{result[key]:.2f}" for key in METRICS)]],
    )
    confidence = Picture(
        "Reliability and coverage",
        "Calibrated confidences lie on the diagonal.",
        plots.confidence({kind: [each] for kind, each in result["confidence"].items()}),
    )
    summary, *others = tables(result)
    return page(title, notes, [scores, summary, confidence, *others, *attention])
