"""The Python interface to a trained model or an ensemble."""

import copy
import dataclasses
import functools
import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from jaxslt.config.loading import build
from jaxslt.config.schema import DecodeConfig, PoseConfig
from jaxslt.data import corpus as corpora
from jaxslt.data.clips import Clip
from jaxslt.data.formats.finding import locate
from jaxslt.data.formats.readers import read_signal, signal_of_array
from jaxslt.data.inputs import Source
from jaxslt.errors import JaxsltError
from jaxslt.inference import confidence
from jaxslt.inference.engine import Engine, Search, Sources
from jaxslt.inference.translations import Gloss, Translation, translation
from jaxslt.model.card import Model
from jaxslt.model.extensions import Extensions, checked
from jaxslt.progress import say
from jaxslt.storage.runs import load_model

AnyPath = str | os.PathLike[str]
Clips = Sequence[ArrayLike | AnyPath] | corpora.Corpus


class Translator:
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

    def __init__(
        self, models: Sequence[Model], extensions: Extensions | None = None, **options: Any
    ) -> None:
        _require_alike(models)
        needed = checked(extensions).for_network
        models = [
            dataclasses.replace(m, extensions=needed(m.card.extensions, m.name)) for m in models
        ]
        self.models, self.card = models, models[0].card
        given = {name: value for name, value in options.items() if value is not None}
        self.engine = Engine(models, _settle(models, given))
        self.options = self.engine.options
        self.curves = [model.card.calibration for model in models]

    @classmethod
    def load(
        cls,
        path: AnyPath | Sequence[AnyPath],
        *,
        extensions: Extensions | None = None,
        **options: Any,
    ) -> "Translator":
        """Opens a run folder or a model file, or a list of them as an ensemble.

        The options are the config's `decode` keys: `samples`, `weights`, `deterministic`, `beam`,
        `alpha` and so on. One that is left out has the model's value. `extensions` has the
        activation or winner rule of a model that was trained with one from Python.
        """
        several = isinstance(path, Iterable) and not isinstance(path, str)
        paths: list[Any] = list(path) if several else [path]  # type: ignore[arg-type]
        if not all(isinstance(each, str | os.PathLike) for each in paths):
            raise JaxsltError(f"{path!r} is not the path of a run folder or a model file.")
        return cls([load_model(Path(each)) for each in paths], extensions, **options)

    def translate(self, clips: Clips) -> list[str]:
        """A sentence for each clip.

        A clip is an array of (frames, features) as the training data had them, or the path of a
        file, or for a gloss-to-text model a string of glosses.
        """
        return self.translate_each(clips, [self.search])[0]

    def translate_with_confidence(
        self, clips: Clips, *, n_best: int = 1, min_confidence: float | None = None
    ) -> list[Translation]:
        """The same sentences, each with its own confidence and its words'.

        Args:
            clips: as for `translate`.
            n_best: how many sentences to give for a clip, its alternatives included. At most the
                beam; the search may have finished fewer.
            min_confidence: a sentence below this is withheld, with its words and alternatives.
                By default it is the threshold that `calibrate` stored with the model, or 0.
        """
        if not (isinstance(n_best, numbers.Integral) and 1 <= n_best <= self.search.beam):
            raise JaxsltError(
                f"A beam of {self.search.beam} cannot give the {n_best!r} best sentences. "
                f"Ask for 1 to {self.search.beam}, or widen the beam."
            )
        min_confidence = self.threshold() if min_confidence is None else min_confidence
        if not (isinstance(min_confidence, numbers.Real) and 0 <= min_confidence <= 1):
            raise JaxsltError(f"The least confidence cannot be {min_confidence!r}. Use 0 to 1.")
        found = {
            at: translation(each, self.card.vocabulary, self.curves, min_confidence)
            for at, each in confidence.of_search(
                self.engine, self.sources(clips), self.search, n_best
            )
        }
        return [found[index] for index in sorted(found)]

    def recognize(self, clips: Clips) -> list[list[Gloss]]:
        """Each clip's signs as the CTC head reads them. An ensemble uses its first member.

        A span holds the frames at which the head says that sign, which may be fewer than it lasts.
        """
        if (labels := self.card.labels) is None:
            raise JaxsltError(
                f"{self.models[0].name} has no CTC head. Train with train.ctc_weight."
            )
        alone = self.engine
        if len(self.models) > 1:
            alone = Engine(self.models[:1], self.options)
        sources = self.sources(clips)
        size = self.card.inputs.stride * self.card.config.model.frame_pool
        found = []
        for runs, frames in zip(alone.recognize(sources), sources.frames, strict=True):
            words = labels.vocabulary.words(label for label, _, _ in runs)
            spans = ((text, runs[at[0]][1], runs[at[-1]][2]) for text, at in words)
            found.append([Gloss(text, a * size, min(b * size, frames)) for text, a, b in spans])
        return found

    # What follows serves the rest of jaxslt, and is no part of the interface.

    @property
    def search(self) -> Search:
        return Search(self.options.beam, self.options.alpha)

    def searching(self, beam: int, alpha: float) -> "Translator":
        """The same samples with another search."""
        other = copy.copy(self)
        other.options = msgspec.structs.replace(self.options, beam=beam, alpha=alpha)
        return other

    def translate_each(self, clips: Clips, searches: Sequence[Search]) -> list[list[str]]:
        found = self.engine.translate(self.sources(clips), searches)
        return [list(map(self.card.vocabulary.decode, each)) for each in found]

    def threshold(self) -> float:
        """The model's own least confidence, where it was chosen for this way of decoding."""
        if (stored := self.card.threshold) is None:
            return 0.0
        ours = msgspec.structs.replace(self.options, batch_size=stored.decoding.batch_size)
        if len(self.models) > 1 or ours != stored.decoding:
            say("The model's threshold holds for the decoding that it was calibrated with alone.")
            return 0.0
        return stored.min_confidence

    def note_if_uncalibrated(self) -> None:
        if not all(self.curves):
            say("These confidences are not calibrated. `jaxslt calibrate` fits a model's on dev.")

    def sources(self, clips: Clips) -> Sources:
        inputs = self.card.inputs
        if isinstance(clips, corpora.Corpus):
            inputs.require(clips.kind, clips.width, clips.name)
            frames = [clip.frames for clip in clips.clips]
            read = functools.partial(inputs.of_clip, clips)
            return Sources(list(map(inputs.length, frames)), read, frames)
        if (
            isinstance(clips, str)
            or not isinstance(clips, Iterable)
            or getattr(clips, "ndim", 3) < 3
        ):
            raise JaxsltError("translate takes a list of clips. Write translate([clip]).")
        found = [self._source(clip, f"Clip {n}") for n, clip in enumerate(clips, 1)]
        sources, frames = [x for x, _ in found], [count for _, count in found]
        return Sources(list(map(len, sources)), sources.__getitem__, frames)

    def _source(self, clip: ArrayLike | AnyPath, what: str) -> tuple[Source, int]:
        """With the number of frames that it was made from."""
        inputs = self.card.inputs
        if inputs.kind == "gloss":
            if not isinstance(clip, str) or os.path.isfile(clip):
                raise JaxsltError(f"{what} has frames, but the model takes a string of glosses.")
            corpus = corpora.of_glosses(what, [Clip(what, gloss=clip.strip())])
            return inputs.of_clip(corpus.checked(references=False), 0), corpus.clips[0].frames
        if isinstance(clip, str | os.PathLike):
            kind, values = read_signal(locate(os.fspath(clip)), inputs.pose or PoseConfig())
            what = os.fspath(clip)
        else:
            try:
                array = np.asarray(clip)
            except ValueError as error:
                raise JaxsltError(f"{what} is not an array of (frames, features).") from error
            kind, values = signal_of_array(array, inputs.pose or PoseConfig(), what)
        inputs.require(kind, values.shape[1], what)
        return inputs.of_frames(values), len(values)


def _settle(models: Sequence[Model], given: dict[str, Any]) -> DecodeConfig:
    """The first model's options under those given, with what cannot apply taken out."""
    sampling = "samples" in given or given.get("weights") == "sampled"
    if given.get("deterministic") and sampling:
        raise JaxsltError("Deterministic decoding draws nothing. Drop it, or samples and weights.")
    if not any(model.has_posterior for model in models):
        if given.get("weights") == "sampled" and any(model.bits for model in models):
            raise JaxsltError(f"{models[0].name} is compressed and has no σ. Use mean weights.")
        given["weights"] = "mean"
    if unfit := [model for model in models if not (model.card.labels and model.card.labels.joint)]:
        if given.get("ctc_weight"):
            raise JaxsltError(
                f"{unfit[0].name} has no CTC head whose labels are its sentences' tokens. Drop "
                "--ctc-weight, or train with train.ctc_weight and train.ctc_labels: text."
            )
        given["ctc_weight"] = 0.0
    values = msgspec.structs.asdict(models[0].card.config.decode)
    values |= {"deterministic": False} if sampling else {}
    values |= {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    if values["deterministic"]:
        values |= {"samples": 1, "weights": "mean"}
    return build(DecodeConfig, values, "Decoding options")


def _require_alike(models: Sequence[Model]) -> None:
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
        elif ours.config.model.frame_pool != theirs.config.model.frame_pool:
            cause = "their model.frame_pool differs"
        elif ours.inputs != theirs.inputs:
            fields = ours.inputs.__struct_fields__
            names = (f for f in fields if getattr(ours.inputs, f) != getattr(theirs.inputs, f))
            cause = f"their inputs are prepared differently ({', '.join(names)})"
        else:
            continue
        raise JaxsltError(
            f"{first.name} and {other.name} cannot form an ensemble: {cause}. "
            "Train the members on the same data with the same `data` and `text` keys."
        )
