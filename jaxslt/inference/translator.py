"""The Python interface to a trained model or an ensemble."""

import copy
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
from jaxslt.data.formats.arrays import as_frames
from jaxslt.data.formats.manifests import locate
from jaxslt.data.formats.readers import read_signal
from jaxslt.data.inputs import Source
from jaxslt.errors import JaxsltError
from jaxslt.inference import confidence
from jaxslt.inference.engine import Engine, Search, Sources
from jaxslt.inference.translations import Translation, translation
from jaxslt.model.card import Model
from jaxslt.progress import say
from jaxslt.storage.runs import load_model

AnyPath = str | os.PathLike[str]
Clips = Sequence[ArrayLike | AnyPath] | corpora.Corpus


class Translator:
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

    def __init__(self, models: Sequence[Model], **options: Any) -> None:
        _require_alike(models)
        self.models, self.card = models, models[0].card
        given = {name: value for name, value in options.items() if value is not None}
        self.engine = Engine(models, _settle(models, given))
        self.options = self.engine.options
        self.curves = [model.card.calibration for model in models]

    @classmethod
    def load(cls, path: AnyPath | Sequence[AnyPath], **options: Any) -> "Translator":
        """Opens a run folder or a model file, or a list of them as an ensemble.

        The options are the config's `decode` keys: `samples`, `weights`, `deterministic`, `beam`,
        `alpha` and so on. One that is left out has the model's value.
        """
        several = isinstance(path, Iterable) and not isinstance(path, str)
        paths: list[Any] = list(path) if several else [path]  # type: ignore[arg-type]
        if not all(isinstance(each, str | os.PathLike) for each in paths):
            raise JaxsltError(f"{path!r} is not the path of a run folder or a model file.")
        return cls([load_model(Path(each)) for each in paths], **options)

    def translate(self, clips: Clips) -> list[str]:
        """A sentence for each clip.

        A clip is an array of (frames, features) as the training data had them, or the path of a
        file, or for a gloss-to-text model a string of glosses.
        """
        return self.translate_each(clips, [self.search])[0]

    def translate_with_confidence(
        self, clips: Clips, *, n_best: int = 1, min_confidence: float = 0.0
    ) -> list[Translation]:
        """The same sentences, each with its own confidence and its words'.

        Args:
            clips: as for `translate`.
            n_best: how many sentences to give for a clip, its alternatives included. At most the
                beam; the search may have finished fewer.
            min_confidence: a sentence below this is withheld, with its words and alternatives.
        """
        if not (isinstance(n_best, numbers.Integral) and 1 <= n_best <= self.search.beam):
            raise JaxsltError(
                f"A beam of {self.search.beam} cannot give the {n_best!r} best sentences. "
                f"Ask for 1 to {self.search.beam}, or widen the beam."
            )
        if not (isinstance(min_confidence, numbers.Real) and 0 <= min_confidence <= 1):
            raise JaxsltError(f"The least confidence cannot be {min_confidence!r}. Use 0 to 1.")
        found = {
            at: translation(each, self.card.vocabulary, self.curves, min_confidence)
            for at, each in confidence.of_search(
                self.engine, self.sources(clips), self.search, n_best
            )
        }
        return [found[index] for index in sorted(found)]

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

    def note_if_uncalibrated(self) -> None:
        if not all(self.curves):
            say("These confidences are not calibrated. `jaxslt calibrate` fits a model's on dev.")

    def sources(self, clips: Clips) -> Sources:
        if isinstance(clips, corpora.Corpus):
            inputs = self.card.inputs
            inputs.require(clips.kind, clips.width, clips.name)
            lengths = [inputs.length(clip.frames) for clip in clips.clips]
            return Sources(lengths, functools.partial(inputs.of_clip, clips))
        if (
            isinstance(clips, str)
            or not isinstance(clips, Iterable)
            or getattr(clips, "ndim", 3) < 3
        ):
            raise JaxsltError("translate takes a list of clips. Write translate([clip]).")
        sources = [self._source(clip, f"Clip {n}") for n, clip in enumerate(clips, 1)]
        return Sources([len(source) for source in sources], sources.__getitem__)

    def _source(self, clip: ArrayLike | AnyPath, what: str) -> Source:
        inputs = self.card.inputs
        if inputs.kind == "gloss":
            if not isinstance(clip, str) or os.path.isfile(clip):
                raise JaxsltError(f"{what} has frames, but the model takes a string of glosses.")
            corpus = corpora.of_glosses(what, [Clip(what, gloss=clip.strip())])
            return inputs.of_clip(corpus.checked(references=False), 0)
        if isinstance(clip, str | os.PathLike):
            kind, values = read_signal(locate(os.fspath(clip)), inputs.pose or PoseConfig())
            what = os.fspath(clip)
        else:
            try:
                array = np.asarray(clip)
            except ValueError as error:
                raise JaxsltError(f"{what} is not an array of (frames, features).") from error
            kind, values = "features", as_frames(array, what)
        inputs.require(kind, values.shape[1], what)
        return inputs.of_frames(values)


def _settle(models: Sequence[Model], given: dict[str, Any]) -> DecodeConfig:
    """The first model's options under those given, with what cannot apply taken out."""
    sampling = "samples" in given or given.get("weights") == "sampled"
    if given.get("deterministic") and sampling:
        raise JaxsltError("Deterministic decoding draws nothing. Drop it, or samples and weights.")
    if not any(model.has_posterior for model in models):
        if given.get("weights") == "sampled" and any(model.bits for model in models):
            raise JaxsltError(f"{models[0].name} is compressed and has no σ. Use mean weights.")
        given["weights"] = "mean"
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
