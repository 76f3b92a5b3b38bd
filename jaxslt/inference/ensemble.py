"""One or more trained models with their decoding options, ready to translate a corpus."""

import copy
import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from jaxslt.config.conversion import build
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.inference.engine import Engine, Search, Sources
from jaxslt.model.extensions import Extensions, checked
from jaxslt.storage.runs import load_model
from jaxslt.trained.card import Model


@dataclasses.dataclass(frozen=True)
class Gloss:
    """A recognised sign, from the frame `start` to the one before `end`, counted from 0."""

    text: str
    start: int
    end: int


class Ensemble:
    """Translates with the averaged logits of its models. One model is an ensemble of one.

    Args:
        models: the members, which must share their vocabulary and their inputs.
        extensions: the Python parts that any member was trained with.
        aspect_ratio: replaces the model's `data.pose.aspect_ratio` for the clips that are read.
        model_fps: the frame rate of the training clips, for models that did not record it.
        decoding: the config's `decode` keys. One that is None has the first model's value.
    """

    def __init__(
        self,
        models: Sequence[Model],
        extensions: Extensions | None = None,
        *,
        aspect_ratio: float | str | None = None,
        model_fps: float | None = None,
        **decoding: Any,
    ) -> None:
        if model_fps is not None:
            models = [
                dataclasses.replace(x, card=x.card.with_frame_rate(model_fps)) for x in models
            ]
        _require_alike(models)
        given = checked(extensions)
        self.models = [model.with_extensions(given) for model in models]
        self.card = self.models[0].card
        if aspect_ratio is not None:
            self.card = replace(self.card, inputs=self.card.inputs.with_aspect_ratio(aspect_ratio))
        self.options = _decoding_options(self.models, decoding)
        self._padded: int | None = None
        # The copies that the methods below make share this function, and so share one engine.
        self._get_engine = functools.cache(functools.partial(Engine, self.models, self.options))

    @property
    def engine(self) -> Engine:
        """The engine that runs the models. Its weights are drawn when it is first used."""
        return self._get_engine()

    @property
    def search(self) -> Search:
        """The beam size and the length penalty."""
        return Search(self.options.beam, self.options.alpha)

    def with_search(self, beam: int, alpha: float) -> "Ensemble":
        """Return an ensemble with the same drawn weights and another beam and length penalty."""
        other = copy.copy(self)
        other.options = replace(self.options, beam=beam, alpha=alpha)
        return other

    def with_padding(self, length: int) -> "Ensemble":
        """Return an ensemble that pads every clip to this length, and so compiles only once."""
        other = copy.copy(self)
        other._padded = length
        return other

    def sources(self, corpus: Corpus) -> Sources:
        """Return the clips prepared as the models' training clips were."""
        inputs = self.card.inputs
        if corpus.clips:
            inputs.require(corpus.kind, corpus.width, corpus.name)
        lengths = [inputs.length_of(clip) for clip in corpus.clips]
        return Sources(lengths, functools.partial(inputs.of_clip, corpus), self._padded)

    def translate(self, corpus: Corpus) -> list[str]:
        """Return a sentence for each clip."""
        return self.translate_each(corpus, [self.search])[0]

    def translate_each(self, corpus: Corpus, searches: Sequence[Search]) -> list[list[str]]:
        """Return every clip's sentence for each of the searches. A clip is encoded only once."""
        sources = self.sources(corpus)
        found = self.engine.translate(sources, searches)
        return [[self.card.vocabulary.decode(tokens) for tokens in each] for each in found]

    def recognize(self, corpus: Corpus) -> list[list[Gloss]]:
        """Return each clip's signs, as the first member's CTC head reads them."""
        labels = self.card.labels
        if labels is None:
            raise JaxsltError(
                f"{self.models[0].name} has no CTC head. Train with train.ctc_weight."
            )
        sources = self.sources(corpus)
        engine = self.engine if len(self.models) == 1 else Engine(self.models[:1], self.options)
        found = []
        for runs, clip in zip(engine.recognize(sources), corpus.clips, strict=True):
            glosses = []
            for text, places in labels.vocabulary.words(label for label, _, _ in runs):
                _, start, _ = runs[places[0]]
                _, _, end = runs[places[-1]]
                span = self.card.frames_covered(start, end, clip.frames, clip.fps)
                glosses.append(Gloss(text, *span))
            found.append(glosses)
        return found


def load_models(paths: Any) -> list[Model]:
    """Open a run folder or a model file, or each of a list of them."""
    is_list = isinstance(paths, Iterable) and not isinstance(paths, str)
    listed = list(paths) if is_list else [paths]
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise JaxsltError(f"{paths!r} is not the path of a run folder or a model file.")
    return [load_model(Path(path)) for path in listed]


def _decoding_options(models: Sequence[Model], decoding: dict[str, Any]) -> DecodeConfig:
    """Override the first model's options, and switch off those that the models cannot use."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in decoding.items()
        if value is not None
    }
    if "samples" in given or given.get("weights") == "sampled":
        if given.get("deterministic"):
            raise JaxsltError(
                "Deterministic decoding draws nothing. Drop `deterministic=True`, or `samples=` "
                "and `weights=`."
            )
        given.setdefault("deterministic", False)
        given.setdefault("search_with_means", False)  # Whoever asks for samples searches with them.
    if not any(model.has_posterior for model in models):
        if given.get("weights") == "sampled" and any(model.bits for model in models):
            raise JaxsltError(f"{models[0].name} is compressed and has no σ. Use mean weights.")
        given["weights"] = "mean"
    for model in models:
        if not (model.card.labels and model.card.labels.joint):
            if given.get("ctc_weight"):
                raise JaxsltError(
                    f"{model.name} has no CTC head whose labels are its sentences' tokens. Drop "
                    "`ctc_weight=`, or train with train.ctc_weight and train.ctc_labels: text."
                )
            given["ctc_weight"] = 0.0
    values = msgspec.structs.asdict(models[0].card.config.decode) | given
    if values["deterministic"]:
        values |= {"samples": 1, "weights": "mean"}
    options = build(DecodeConfig, values, "Decoding options")
    longest = max(model.card.length_limit for model in models)
    return replace(options, max_length=options.max_length or longest)


def _require_alike(models: Sequence[Model]) -> None:
    """Refuse models whose logits cannot be averaged."""
    if not models:
        raise JaxsltError("There is no model to load. Name a run folder or a model file.")
    first = models[0]
    for other in models[1:]:
        ours, theirs = first.card, other.card
        if ours.vocabulary != theirs.vocabulary:
            sizes = f"{len(ours.vocabulary)} and {len(theirs.vocabulary)} tokens"
            cause = f"their vocabularies differ ({sizes})"
        elif ours.inputs.describe() != theirs.inputs.describe():
            cause = f"one takes {ours.inputs.describe()}, the other {theirs.inputs.describe()}"
        elif names := ours.inputs.differences(theirs.inputs):
            cause = f"their inputs are prepared differently ({', '.join(names)})"
        elif ours.frames_per_position != theirs.frames_per_position:
            cause = (
                f"their encoders make one position of {ours.frames_per_position} and of "
                f"{theirs.frames_per_position} frames (see model.frame_pool)"
            )
        else:
            continue
        raise JaxsltError(
            f"{first.name} and {other.name} cannot form an ensemble: {cause}. "
            "Train the members on the same data with the same `data` and `text` keys."
        )
