"""Turns an `Evaluation` into tables, and into the page that `evaluate` writes."""

from collections.abc import Iterable, Sequence

from jaxslt.data.clips import Clip
from jaxslt.evaluation.assessment import Assessment
from jaxslt.evaluation.diagnosis import Diagnosis
from jaxslt.evaluation.evaluate import Evaluation
from jaxslt.reports.sections import (
    MarkedText,
    Player,
    Plot,
    ReportSection,
    ReportTable,
    SearchableTable,
)
from jaxslt.scoring.metrics import label, labelled_values
from jaxslt.scoring.recitation import Recitation
from jaxslt.scoring.scores import Scorer

CONFIDENCE_COLUMNS = ["calibration error", "BLEU-4 of the surer half", "of all", "noise AUROC"]
CONFIDENCE_DIGITS = (3, 2, 2, 3)
CONFIDENCE_METHOD = (
    "The error is the expected gap between confidence and accuracy, over the references' tokens. "
    "AUROC is the chance that a real clip gets more confidence than one of noise."
)


def confidence_figures(assessment: Assessment) -> list[float]:
    """Return the values that stand under `CONFIDENCE_COLUMNS`."""
    bleu = {point.coverage: point.bleu4 for point in assessment.coverage}
    return [assessment.calibration_error, bleu[0.5], bleu[1.0], assessment.noise_auroc]


def describe_decoding(result: Evaluation) -> str:
    """Return a line that lists the decoding options."""
    return "Decoding: " + ", ".join(f"{name} {value}" for name, value in result.decoding.items())


def accuracies(result: Evaluation) -> dict[str, str]:
    """Return the scores of single signs as they are printed. Sentences have none."""
    if result.top1_accuracy is None:
        return {}
    values = {"Top-1 accuracy": result.top1_accuracy, "Top-5 accuracy": result.top5_accuracy}
    return {name: f"{value:.2f}" for name, value in values.items()}


def describe_recitation(counts: Recitation) -> str:
    """Return a sentence on how many outputs and references are training sentences."""
    return (
        f"Training sentences, word for word: {counts.outputs:,} of the {counts.sentences:,} "
        f"outputs, and {counts.references:,} of the references."
    )


def sentence_kinds(outputs_seen: Sequence[bool], references_seen: Sequence[bool]) -> list[str]:
    """Label each clip by whether its reference, or else its output, is a training sentence."""
    kinds = []
    for output_seen, reference_seen in zip(outputs_seen, references_seen, strict=True):
        if reference_seen:
            kinds.append("seen")
        else:
            kinds.append("recited" if output_seen else "new")
    return kinds


def sentence_table(
    clips: Sequence[Clip],
    hypotheses: Sequence[str],
    scorer: Scorer,
    kinds: Sequence[str] | None,
    player: Player | None = None,
) -> SearchableTable:
    """List every sentence with its errors marked, those with the highest error rate first.

    `kinds` comes from `sentence_kinds`, if the training sentences are known.
    """
    pairs = list(map(scorer.differences, hypotheses, scorer.references))
    error_rates = scorer.sentence_error_rates(hypotheses)
    columns = {"id": _unmarked(clip.id for clip in clips)}
    if any(clip.signer for clip in clips):
        columns["signer"] = _unmarked(clip.signer for clip in clips)
    columns["reference"] = [reference for _, reference in pairs]
    columns["translation"] = [hypothesis for hypothesis, _ in pairs]
    columns[label("wer", scorer.signature)] = _unmarked(f"{100 * x:.0f}" for x in error_rates)
    caption = (
        "The worst translations come first, and a click on a heading sorts them otherwise. "
        "Marks show the words that are missing, added or changed."
    )
    if player:
        caption = f"{player.caption} {caption}"
    if kinds is not None:
        columns["sentence"] = _unmarked(kinds)
        caption += (
            " A reference is seen if it is a training sentence, and otherwise new. A new one is "
            "marked recited if the model answered it with a training sentence."
        )
    worst_first = sorted(range(len(clips)), key=lambda index: -error_rates[index])
    rows = {index: [cells[index] for cells in columns.values()] for index in worst_first}
    return SearchableTable("Sentences", caption, list(columns), rows, player)


def _unmarked(texts: Iterable[str]) -> list[MarkedText]:
    return [[(text, False)] for text in texts]


def report(
    title: str,
    notes: Sequence[str],
    result: Evaluation,
    sentences: SearchableTable,
    pictures: Sequence[Plot],
) -> str:
    """Return the HTML page of a result that has assessments and a diagnosis."""
    from jaxslt.reports import pages, plots  # These are slow to import, and tables do without them.

    assert result.confidence is not None and result.diagnosis is not None
    scores = accuracies(result) or labelled_values(result)
    overall = ReportTable(
        "Scores",
        f"{describe_decoding(result)}. BLEU signature: {result.signature}",
        ["clips", *scores],
        [[str(result.clips), *scores.values()]],
    )
    confidence = Plot(
        "Reliability and coverage",
        "Calibrated confidences lie on the diagonal.",
        plots.confidence({kind: [each] for kind, each in result.confidence.items()}),
    )
    if result.recitation and not accuracies(result):
        notes = [*notes, describe_recitation(result.recitation)]
    summary, coverage = confidence_tables(result.confidence)
    breakdowns = diagnosis_tables(result.diagnosis, result)
    sections: list[ReportSection] = [
        overall,
        *breakdowns,
        sentences,
        summary,
        confidence,
        coverage,
        *pictures,
    ]
    return pages.page(title, notes, sections)


def confidence_tables(assessments: dict[str, Assessment]) -> list[ReportTable]:
    """Return a summary of the assessments, and the table of quality against coverage."""
    rows = []
    for kind, assessment in assessments.items():
        figures = zip(confidence_figures(assessment), CONFIDENCE_DIGITS, strict=True)
        rows.append([kind, *(f"{value:.{digits}f}" for value, digits in figures)])
    used = assessments.get("calibrated", assessments["plain"])
    return [
        ReportTable("Confidence", CONFIDENCE_METHOD, ["confidence", *CONFIDENCE_COLUMNS], rows),
        ReportTable(
            "Quality against coverage",
            "Each row has the sentences that translate keeps with that least confidence.",
            ["sentences kept", "least confidence", "BLEU-4"],
            [
                [f"{point.coverage:.0%}", f"{point.min_confidence:.3f}", f"{point.bleu4:.2f}"]
                for point in used.coverage
            ],
        ),
    ]


def diagnosis_tables(diagnosis: Diagnosis, result: Evaluation) -> list[ReportTable]:
    """Return the tables of the diagnosis of a result, in the metric that chose the model."""
    metric, overall = label(diagnosis.metric, result.signature), getattr(result, diagnosis.metric)
    breakdowns = [
        ("By signer", "A score on only a few clips is uncertain.", "signer", diagnosis.signers),
        (
            "By clip length",
            "Each row is a quarter of the clips. Lengths are in frames or glosses.",
            "length",
            diagnosis.lengths,
        ),
        (
            "Seen and unseen",
            "A reference is seen if it is a training sentence.",
            "sentence",
            diagnosis.sentences,
        ),
    ]
    found = []
    for title, caption, column, groups in breakdowns:
        if groups:
            rows = [[group.name, str(group.clips), f"{group.score:.2f}"] for group in groups]
            found.append(ReportTable(title, caption, [column, "clips", metric], rows))
    if diagnosis.shuffled_score is not None:
        caption = (
            "We gave each sentence the wrong clip. The score that remains comes from the language "
            "model alone."
        )
        rows = [["their own", f"{overall:.2f}"], ["shuffled", f"{diagnosis.shuffled_score:.2f}"]]
        found.append(ReportTable("Shuffled clips", caption, ["clips", metric], rows))
    return found
