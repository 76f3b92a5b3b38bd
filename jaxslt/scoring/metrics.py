"""The one table of metrics: what each is called, and which way is better."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Metric:
    """A score in percent. `label` is its name in tables and messages."""

    label: str
    higher_is_better: bool = True


# A key is the score's field in results, in JSON and in logs.
METRICS: dict[str, Metric] = {
    "bleu1": Metric("BLEU-1"),
    "bleu2": Metric("BLEU-2"),
    "bleu3": Metric("BLEU-3"),
    "bleu4": Metric("BLEU-4"),
    "chrf": Metric("chrF"),
    "rouge_l": Metric("ROUGE-L"),
    "wer": Metric("WER", higher_is_better=False),
    "sentence_accuracy": Metric("Sentence accuracy"),
    "gloss_wer": Metric("Gloss WER", higher_is_better=False),  # Needs a CTC head on glosses.
}
CHARACTER_ERROR_RATE = "CER"  # The label of `wer` where the tokens are characters.


def signed(score: float, metric: str) -> float:
    """Negate a score that counts errors, so that higher is better. Doing it again undoes it."""
    return score if METRICS[metric].higher_is_better else -score


def search_metric(metric: str) -> str:
    """Return the metric by which a search is chosen. No search changes the recognised glosses."""
    return "wer" if metric == "gloss_wer" else metric


def metric_values(result: object) -> dict[str, float]:
    """Return the metrics that a result has a value for, in the table's order."""
    values = {name: getattr(result, name, None) for name in METRICS}
    return {name: value for name, value in values.items() if value is not None}


def labelled_values(result: object) -> dict[str, str]:
    """Return a result's metrics as they are printed: by their labels, with two decimals."""
    signature = getattr(result, "signature", "")
    return {label(name, signature): f"{x:.2f}" for name, x in metric_values(result).items()}


def counts_characters(signature: str) -> bool:
    """Tell whether the scores with this signature count characters, and not words."""
    return not {"tok:char", "tok:zh"}.isdisjoint(signature.split("|"))


def label(name: str, signature: str) -> str:
    """Return a metric's label. An error rate over characters is a CER."""
    if name == "wer" and counts_characters(signature):
        return CHARACTER_ERROR_RATE
    return METRICS[name].label
