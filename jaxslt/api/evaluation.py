"""Translating a split and scoring it."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from jaxslt import files
from jaxslt.api.arguments import AnyPath, Paths, as_path, new_file, public
from jaxslt.data.corpus import Corpus
from jaxslt.data.formats.sentences import format_lines
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import splits
from jaxslt.evaluation.confidence import Assessment, assess
from jaxslt.evaluation.diagnosis import Diagnosis
from jaxslt.evaluation.recitation import Recitation, count, seen
from jaxslt.evaluation.scores import Scores
from jaxslt.evaluation.tuning import TuningTrial as Trial
from jaxslt.evaluation.tuning import tune as search_settings
from jaxslt.inference.translator import Translator
from jaxslt.progress import say

_SYNTHETIC = "This model was trained on synthetic data."
_RECITES = (
    "Warning: this model recites. It answers most clips of new sentences with a training sentence, "
    "word for word. A CTC head helps: see docs/recognition.md."
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation(Scores):
    """The fields of `evaluate --json`, with None for what was not asked for, and the sentences."""

    clips: int
    decoding: dict[str, Any]
    gloss_wer: float | None = None
    recitation: Recitation | None = None
    tuning: list[Trial] | None = None
    confidence: dict[str, Assessment] | None = None
    diagnosis: Diagnosis | None = None
    hypotheses: list[str] = dataclasses.field(repr=False)

    def to_json(self) -> dict[str, Any]:
        fields = msgspec.to_builtins(self).items()
        return {name: x for name, x in fields if x is not None and name != "hypotheses"}


@public
def evaluate(
    model: Paths,
    *,
    split: str | None = None,
    data: splits.Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    tune: bool = False,
    tune_data: splits.Data | None = None,
    confidence: bool = False,
    diagnose: bool = False,
    train_data: AnyPath | None = None,
    report: AnyPath | None = None,
    attention: int | None = None,
    output: AnyPath | None = None,
    **decoding: Any,
) -> Evaluation:
    """Translates `data`, or a `split` of the model's own, and scores it.

    A list of models is an ensemble. The other arguments are the options of `jaxslt evaluate`,
    and those of `Translator.load`.
    """
    tune = tune or tune_data is not None
    if split is None and data is None and not tune:
        raise JaxsltError("Say what to evaluate: either --split dev|test or --data MANIFEST.")
    if tune and (decoding.get("beam"), decoding.get("alpha")) != (None, None):
        raise JaxsltError("--tune chooses the beam and alpha. Drop it, or --beam and --alpha.")
    if attention is not None and not report:
        raise JaxsltError("Attention is shown in the report. Add --report FILE.")
    if attention is not None and attention < 0:
        raise JaxsltError(f"attention cannot be {attention}. Give a number of clips.")
    page, lines = (
        new_file(path, "output", model, data, tune_data, train_data) if path else None
        for path in (report, output)
    )
    if page and lines and page.resolve() == lines.resolve():
        raise JaxsltError(f"--output and --report are both {output}. Name two files.")

    translator, extra = Translator.load(model, **decoding), dict[str, Any]()
    card, split = translator.card, split or ("test" if data is None else None)
    corpus = splits.load(translator, split, data, root, columns)
    known = splits.training_sentences(
        card, as_path(train_data, "train_data") if train_data else None
    )
    if tune:
        dev = splits.load(translator, "dev", tune_data, root, columns)
        best, *_ = extra["tuning"] = search_settings(translator, dev)
        say(f"Best on dev: beam {best.beam}, alpha {best.alpha:g}, BLEU-4 {best.dev_bleu4:.2f}.")
        translator = translator.searching(best.beam, best.alpha)
    if confidence or report:
        translator.note_if_uncalibrated()
        hypotheses, extra["confidence"] = assess(translator, corpus)
    else:
        hypotheses = translator.translate(corpus)
    if diagnose or report or train_data:
        extra["diagnosis"] = splits.diagnose(card, corpus, hypotheses, known)
    if splits.has_glosses(card, corpus):
        read = (" ".join(gloss.text for gloss in each) for each in translator.recognize(corpus))
        extra["gloss_wer"] = splits.gloss_wer(read, corpus)
    if known:
        sides = hypotheses, [clip.text for clip in corpus.clips]
        extra["recitation"] = count(*(seen(side, known, card.vocabulary) for side in sides))
        if extra["recitation"].recites:
            say(_RECITES)
    if lines:
        files.write(lines, format_lines((clip.id for clip in corpus.clips), hypotheses))
    if card.config.data.synthetic:
        say(_SYNTHETIC)
    result = Evaluation(
        **dataclasses.asdict(splits.scorer_for(card, corpus)(hypotheses)),
        clips=len(corpus.clips),
        decoding=msgspec.structs.asdict(translator.options),
        hypotheses=hypotheses,
        **extra,
    )
    if page:
        files.write(page, _page(translator, corpus, result, known, attention))
        say(f"The report is {page}.")
    return result


def _page(
    translator: Translator, corpus: Corpus, result: Evaluation, known: bytes, clips: int | None
) -> str:
    from jaxslt.reports import attention, evaluation  # Matplotlib is slow to import.

    card, scorer = translator.card, splits.scorer_for(translator.card, corpus)
    names = " + ".join(Path(model.name).resolve().name for model in translator.models)
    notes = [_SYNTHETIC] * card.config.data.synthetic
    notes += [_RECITES] * bool(result.recitation and result.recitation.recites)
    sides = [
        seen(x, known, card.vocabulary) for x in (scorer.references, result.hypotheses) if known
    ]
    listing = evaluation.sentences(corpus.clips, result.hypotheses, scorer, sides)
    pictures = attention.pictures(translator, corpus, 4 if clips is None else clips)
    title = f"{names} on {Path(corpus.name).name}"
    return evaluation.report(title, notes, result.to_json(), [*pictures, listing])
