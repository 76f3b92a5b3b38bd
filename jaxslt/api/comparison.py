"""`score` scores translations, and `compare` tests whether systems differ significantly.

Files and lists of sentences need no JAX, so this module imports it only to run a model.
"""

import dataclasses
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from jaxslt.api.arguments import AnyPath, public
from jaxslt.config.conversion import build
from jaxslt.config.schema import BleuTokenizer, DataConfig, DecodeConfig, SplitName
from jaxslt.data.manifests import cues
from jaxslt.data.manifests.cues import Cue
from jaxslt.data.opening import open_rows
from jaxslt.data.spec import Data, DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.scoring import cue_scores, sentences
from jaxslt.scoring.gloss_clean_up import CleanUp, cleaned
from jaxslt.scoring.metrics import counts_characters
from jaxslt.scoring.references import open_references
from jaxslt.scoring.scores import Scorer, Scores, fitting_tokenizer
from jaxslt.scoring.sentences import Match, Sentences
from jaxslt.scoring.significance import RESAMPLES, Estimate, paired_bootstrap

Texts = AnyPath | Sequence[str] | Mapping[str, str]  # A file, sentences, or sentences by id.
FieldNumber = Annotated[int, Meta(ge=1, description="Fields are counted from 1.")]


@dataclasses.dataclass(frozen=True)
class Scoring(Scores):
    """The scores, and how the sentences were read.

    Attributes:
        matched: a sentence on how hypotheses were paired with references.
        first_hypothesis, first_reference: the first pair, as it was scored.
        error_unit: what `wer` counts.
    """

    matched: str
    first_hypothesis: str = ""
    first_reference: str = ""
    error_unit: Literal["word", "character"] = "word"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SubtitleScoring(Scoring):
    """The scores of subtitles against others, with those of the cues' times, in percent.

    A cue is found if it shares over half of its combined time with a cue of the references.
    """

    time_precision: float
    time_recall: float
    time_f1: float


@dataclasses.dataclass(frozen=True)
class System:
    """One system's scores in a comparison. `matched` is as in `Scoring`."""

    name: str
    bleu4: Estimate
    chrf: Estimate
    wer: Estimate
    sentence_accuracy: Estimate
    matched: str


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The systems' scores, the number of bootstrap resamples, and BLEU's signature."""

    systems: list[System]
    resamples: int
    signature: str


@public
def score(
    hypotheses: Texts,
    references: Texts,
    *,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    clean_up: CleanUp = "none",
    match: Match = "auto",
    field: FieldNumber | None = None,
    reference_field: FieldNumber | None = None,
    split: SplitName | None = None,
    columns: Mapping[str, str] | None = None,
) -> Scoring:
    """Score translations against their references.

    If both are .srt, .vtt or .eaf files, their cues may differ. The words are then re-aligned to
    the references' cues, and the result is a `SubtitleScoring`. `match="order"` turns that off.

    Args:
        hypotheses: a file of sentences, a list of them, or a dict of them by id.
        references: the same, or a manifest.
        tokenizer: BLEU's tokeniser. "auto" chooses one by the references.
        lowercase: whether to ignore case.
        clean_up: the corpus whose official clean-up is applied to the glosses of both sides.
        match: whether a file's lines start with an "id", or are whole sentences in "order".
        field: which field of a line of `hypotheses` is the sentence, counted from 1.
        reference_field: the same, for `references`.
        split: the rows to read from a manifest that has several splits.
        columns: the manifest's columns by their role, as in {"text": "Satz"}.
    """
    if _has_cues(hypotheses) and _has_cues(references) and match != "order":
        if match == "id" or field or reference_field:
            raise JaxsltError(
                "Subtitles have no ids or fields. Drop `match=`, `field=` and `reference_field=`."
            )
        return _score_cues(hypotheses, references, tokenizer, lowercase, clean_up, columns)
    wanted = _references(references, split, columns, match, reference_field)
    system = _aligned(hypotheses, "hypotheses", wanted, match, field)
    ready = _ready_to_score([system], wanted, tokenizer, lowercase, clean_up)
    return _scoring(ready.systems[0], ready, system.matched)


def _scoring(texts: list[str], ready: "_Ready", matched: str) -> Scoring:
    return Scoring(
        **vars(dataclasses.replace(ready.scorer(texts), signature=ready.signature)),
        matched=matched,
        first_hypothesis=texts[0],
        first_reference=ready.scorer.references[0],
        error_unit="character" if counts_characters(ready.signature) else "word",
    )


@public
def compare(
    systems: Sequence[Texts],
    *,
    references: Texts | None = None,
    split: SplitName | None = None,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    tokenizer: BleuTokenizer = "auto",
    lowercase: bool = False,
    clean_up: CleanUp = "none",
    match: Match = "auto",
    field: FieldNumber | None = None,
    reference_field: FieldNumber | None = None,
    extensions: Any = None,  # Naming the class would import JAX.
    **decoding: Any,
) -> Comparison:
    """Score several systems, and test each against the first by the paired bootstrap.

    Args:
        systems: models, files of sentences, or lists or dicts of sentences.
        references: as for `score`, where no system is a model.
        split: a split of the models' own data, or the rows of a manifest that has several.
        data: a manifest or mappings, as for `evaluate`.
        root: where the manifest's clips are, if not beside it.
        columns, tokenizer, lowercase, clean_up, match, field, reference_field: as for `score`.
        extensions: an `Extensions`, from which each model takes the parts that it was trained
            with. Where they differ, give a list with an `Extensions` or None for each system.
        decoding: the options of `Translator.load`. `seed` also seeds the bootstrap.
    """
    systems = list(systems)
    if len(systems) < 2:
        raise JaxsltError("There is nothing to compare with. Name at least two systems.")
    extensions = _for_each_system(extensions, len(systems))
    options = {name: value for name, value in decoding.items() if value is not None}
    seed = build(DecodeConfig, options, "compare").seed
    names = [str(s) if _is_path(s) else f"system {n}" for n, s in enumerate(systems, 1)]
    models = [index for index, system in enumerate(systems) if is_model(system)]

    if models:
        if references is not None or (data is None and split is None):
            raise JaxsltError("Say what to compare on: either `split=dev|test` or `data=MANIFEST`.")
        wanted = None
        for index in models:
            output = _translate(
                names[index], extensions[index], decoding, split, data, root, columns
            )
            if wanted is None:
                wanted = output.references
            elif sentences.align(output.references, wanted)[0] != wanted.texts:
                raise JaxsltError(
                    f"{names[index]} has other references than {names[models[0]]}. "
                    "Use `data=MANIFEST`."
                )
            systems[index] = output.sentences
            lowercase = lowercase or output.lowercase
            if tokenizer == "auto":
                tokenizer = output.tokenizer
        assert wanted is not None
    elif references is not None and data is None:
        wanted = _references(references, split, columns, match, reference_field)
    elif data is not None and references is None:
        spec = DataSpec.of(data, DataConfig(), split=split, columns=columns)
        wanted = open_references(spec, match, reference_field)
    else:
        raise JaxsltError("Say what to compare on: either `references=FILE` or `data=MANIFEST`.")

    aligned = [
        _aligned(system, name, wanted, match, field)
        for name, system in zip(names, systems, strict=True)
    ]
    ready = _ready_to_score(aligned, wanted, tokenizer, lowercase, clean_up)
    rows = zip(names, paired_bootstrap(ready.systems, ready.scorer, seed), aligned, strict=True)
    found = [System(name, **each, matched=system.matched) for name, each, system in rows]
    return Comparison(found, RESAMPLES, ready.signature)


def is_model(system: Any) -> bool:
    """Say whether a system is a run folder or a model file, and not sentences."""
    if not _is_path(system):
        return False
    if not os.path.exists(system):
        raise JaxsltError(f"{system} does not exist. Name a model or a file of hypotheses.")
    if not os.path.isfile(system):
        return Path(system).is_dir()
    with Path(system).open("rb") as file:
        # A model file starts with its header's length in eight bytes, the last three of them zero.
        return file.read(9)[5:] == b"\0\0\0{"


@dataclasses.dataclass(frozen=True)
class _ModelOutput:
    """A model's sentences by id, their references, and how the model's own BLEU is computed."""

    sentences: dict[str, str]
    references: Sentences
    tokenizer: BleuTokenizer
    lowercase: bool


def _translate(
    model: str,
    extensions: Any,
    decoding: dict[str, Any],
    split: str | None,
    data: Data | None,
    root: AnyPath | None,
    columns: Mapping[str, str] | None,
) -> _ModelOutput:
    from jaxslt.inference.ensemble import Ensemble, load_models
    from jaxslt.inference.model_data import open_split

    ensemble = Ensemble(load_models(model), extensions, **decoding)
    card = ensemble.card
    corpus = open_split(card, split, data, root=root, columns=columns)
    ids = [clip.id for clip in corpus.clips]
    return _ModelOutput(
        dict(zip(ids, ensemble.translate(corpus), strict=True)),
        Sentences.of(corpus.name, corpus.clips),
        card.config.text.bleu_tokenizer,
        card.vocabulary.lowercase,
    )


def _for_each_system(extensions: Any, count: int) -> list[Any]:
    if not isinstance(extensions, list | tuple):
        return [extensions] * count
    if len(extensions) != count:
        raise JaxsltError(
            f"There are {count} systems, but `extensions=` lists {len(extensions)}. "
            "Give an Extensions or None for each system."
        )
    return list(extensions)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _has_cues(given: Any) -> bool:
    return _is_path(given) and Path(given).suffix.lower() in cues.SUFFIXES


def _read_cues(path: Any, columns: Mapping[str, str] | None) -> list[Cue]:
    """Return a file's cues that have a text, in the order of their times."""
    rows = open_rows(DataSpec.of(path, DataConfig(), columns=columns))
    timed = ((at.span, clip.text) for clip, at in rows if clip.text)
    return sorted(Cue(span.start, span.end, text) for span, text in timed if span and span.end)


def _score_cues(
    hypotheses: Any,
    references: Any,
    tokenizer: BleuTokenizer,
    lowercase: bool,
    clean_up: CleanUp,
    columns: Mapping[str, str] | None,
) -> SubtitleScoring:
    ours, theirs = _read_cues(hypotheses, None), _read_cues(references, columns)
    if not theirs:
        raise JaxsltError(f"{references} has no cue with a sentence. Name the references.")
    matched = f"Re-aligned the words of {len(ours):,} cues to the {len(theirs):,} references."
    system = _Aligned([cue.text for cue in ours], matched, are_glosses=False)
    wanted = Sentences(str(references), None, [cue.text for cue in theirs])
    ready = _ready_to_score([system], wanted, tokenizer, lowercase, clean_up)
    texts = cue_scores.realigned(ready.systems[0], ready.scorer)
    found = len(cue_scores.pairs_in_time(ours, theirs))
    return SubtitleScoring(
        **vars(_scoring(texts, ready, matched)),
        time_precision=100 * found / max(len(ours), 1),
        time_recall=100 * found / len(theirs),
        time_f1=200 * found / (len(ours) + len(theirs)),
    )


def _sentences_in_memory(given: Any, name: str) -> Sentences:
    """Check a list of sentences or a dict of them by id, and normalise them as a file's are."""
    ids = None
    if isinstance(given, Mapping):
        ids, given = [str(key) for key in given], given.values()
    texts = list(given) if isinstance(given, Iterable) else None
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise JaxsltError(f"{name} must be a path, or a list with one string for each sentence.")
    return Sentences(name, ids, [unicodedata.normalize("NFC", " ".join(x.split())) for x in texts])


def _references(
    given: Any,
    split: str | None,
    columns: Mapping[str, str] | None,
    match: Match,
    field: int | None,
) -> Sentences:
    if not _is_path(given):
        return sentences.as_references(_sentences_in_memory(given, "references"))
    spec = DataSpec.of(given, DataConfig(), split=split, columns=columns)
    return open_references(spec, match, field)


class _Aligned(NamedTuple):
    """A system's sentences in the references' order, and how they were matched."""

    texts: list[str]
    matched: str
    are_glosses: bool


def _aligned(
    given: Any, name: str, references: Sentences, match: Match, field: int | None
) -> _Aligned:
    if _is_path(given):
        found = sentences.read_sentences(Path(given), match, field, references)
    else:
        found = _sentences_in_memory(given, name)
    return _Aligned(*sentences.align(found, references), found.are_glosses)


class _Ready(NamedTuple):
    """The systems' sentences as they are scored, their scorer, and the scores' signature."""

    systems: list[list[str]]
    scorer: Scorer
    signature: str


def _ready_to_score(
    systems: Sequence[_Aligned],
    references: Sentences,
    tokenizer: BleuTokenizer,
    lowercase: bool,
    clean_up: CleanUp,
) -> _Ready:
    """Choose the tokeniser, and apply the clean-up to all sentences."""
    if tokenizer == "auto":
        says_glosses = references.are_glosses or any(each.are_glosses for each in systems)
        is_glosses = says_glosses or clean_up != "none"
        tokenizer = "none" if is_glosses else fitting_tokenizer(references.texts)

    def prepared(text: str) -> str:
        # Khmer and Burmese may have spaces without width, which are no characters to count.
        return cleaned(text.replace("\u200b", "") if tokenizer == "char" else text, clean_up)

    scorer = Scorer(list(map(prepared, references.texts)), tokenizer, lowercase)
    signature = scorer.signature + ("" if clean_up == "none" else f"|clean-up:{clean_up}")
    return _Ready([list(map(prepared, each.texts)) for each in systems], scorer, signature)
