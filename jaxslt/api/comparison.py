"""`compare` tests whether systems differ significantly.

Files and lists of sentences need no JAX, so this module imports it only to run a model.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxslt.api.arguments import public
from jaxslt.api.scoring import FieldNumber, Texts
from jaxslt.config.conversion import build
from jaxslt.config.schema import BleuTokenizer, DataConfig, DecodeConfig, SplitName
from jaxslt.data.spec import Data, DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.scoring import sentences
from jaxslt.scoring.gloss_clean_up import CleanUp
from jaxslt.scoring.references import open_references
from jaxslt.scoring.sentences import Match, Sentences
from jaxslt.scoring.significance import RESAMPLES, Estimate, paired_bootstrap
from jaxslt.scoring.systems import (
    aligned,
    is_path,
    ready_to_score,
    references_of,
)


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
    names = [str(s) if is_path(s) else f"system {n}" for n, s in enumerate(systems, 1)]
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
        wanted = references_of(references, split, columns, match, reference_field)
    elif data is not None and references is None:
        spec = DataSpec.of(data, DataConfig(), split=split, columns=columns)
        wanted = open_references(spec, match, reference_field)
    else:
        raise JaxsltError("Say what to compare on: either `references=FILE` or `data=MANIFEST`.")

    paired = [
        aligned(system, name, wanted, match, field)
        for name, system in zip(names, systems, strict=True)
    ]
    ready = ready_to_score(paired, wanted, tokenizer, lowercase, clean_up)
    rows = zip(names, paired_bootstrap(ready.systems, ready.scorer, seed), paired, strict=True)
    found = [System(name, **each, matched=system.matched) for name, each, system in rows]
    return Comparison(found, RESAMPLES, ready.signature)


def is_model(system: Any) -> bool:
    """Say whether a system is a run folder or a model file, and not sentences."""
    if not is_path(system):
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
