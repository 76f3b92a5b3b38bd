"""The Python interface to a trained model or an ensemble."""

import numbers
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from jaxslt.config.loading import build
from jaxslt.config.schema import DataConfig, DecodeConfig, PoseConfig
from jaxslt.data import corpus as corpora
from jaxslt.data.clips import Clip
from jaxslt.data.formats.arrays import as_frames
from jaxslt.data.formats.manifests import locate
from jaxslt.data.formats.readers import read_signal
from jaxslt.data.inputs import Source
from jaxslt.errors import JaxsltError
from jaxslt.inference import readings
from jaxslt.inference.engine import Clips, Engine, Search
from jaxslt.inference.translations import Translation, translation
from jaxslt.model.card import Model
from jaxslt.storage.runs import load_model

AnyPath = str | os.PathLike[str]


class Translator:
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

    def __init__(self, session: "Session") -> None:
        self._session = session

    @classmethod
    def load(
        cls,
        path: AnyPath | Sequence[AnyPath],
        *,
        samples: int | None = None,
        weights: Literal["sampled", "mean"] | None = None,
        deterministic: bool | None = None,
        beam: int | None = None,
        alpha: float | None = None,
        max_length: int | None = None,
        block_repeats: int | None = None,
        seed: int | None = None,
        batch_size: int | None = None,
    ) -> "Translator":
        """Opens a run folder or a model file, or a list of them as an ensemble.

        The options are the config's `decode` keys. One that is left out has the model's value.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else path
        session = Session(
            [load_model(Path(each)) for each in paths],
            samples=samples,
            weights=weights,
            deterministic=deterministic,
            beam=beam,
            alpha=alpha,
            max_length=max_length,
            block_repeats=block_repeats,
            seed=seed,
            batch_size=batch_size,
        )
        return cls(session)

    def translate(self, clips: Sequence[ArrayLike | AnyPath]) -> list[str]:
        """A sentence for each clip.

        A clip is an array of (frames, features) as the training data had them, or the path of a
        file, or for a gloss-to-text model a string of glosses.
        """
        return self._session.translate(self._session.gather(clips))

    def translate_with_confidence(
        self, clips: Sequence[ArrayLike | AnyPath], *, n_best: int = 1, min_confidence: float = 0.0
    ) -> list[Translation]:
        """The same sentences, each with its own confidence and its words'.

        Args:
            clips: as for `translate`.
            n_best: how many sentences to give for a clip, its alternatives included. At most the
                beam; the search may have finished fewer.
            min_confidence: a sentence below this is withheld, with its words and alternatives.
        """
        session = self._session
        return session.translate_with_confidence(session.gather(clips), n_best, min_confidence)


class Session:
    """Models that fit together, with their decoding options settled and their draws made."""

    def __init__(self, models: Sequence[Model], **options: Any) -> None:
        _require_alike(models)
        self.models, self.card = models, models[0].card
        self.options = _settle(models, {k: v for k, v in options.items() if v is not None})
        self.engine = Engine(models, self.options)
        self.search = Search(self.options.beam, self.options.alpha)
        self.curves = [model.card.calibration for model in models]
        self.calibrated = all(self.curves)

    def load(
        self, files: str | Sequence[str], config: DataConfig, *, references: bool
    ) -> corpora.Corpus:
        """A manifest or bundle, read as this model's training data was."""
        inputs = self.card.inputs
        source = "gloss" if inputs.kind == "gloss" else "frames"
        config = msgspec.structs.replace(config, source=source, pose=inputs.pose or config.pose)
        return corpora.load(files, config).checked(references=references)

    def clips(self, corpus: corpora.Corpus) -> Clips:
        inputs = self.card.inputs
        inputs.require(corpus.kind, corpus.width, corpus.name)
        lengths = [inputs.length(clip.frames) for clip in corpus.clips]
        return Clips(lengths, lambda index: inputs.of_clip(corpus, index))

    def gather(self, clips: Sequence[ArrayLike | AnyPath]) -> Clips:
        if isinstance(clips, str | os.PathLike) or getattr(clips, "ndim", 3) < 3:
            raise JaxsltError("translate takes a list of clips. Write translate([clip]).")
        sources = [self._source(clip, f"Clip {n}") for n, clip in enumerate(clips, 1)]
        return Clips([len(source) for source in sources], sources.__getitem__)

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

    def translate(self, clips: Clips) -> list[str]:
        return self.translate_each(clips, [self.search])[0]

    def translate_with_confidence(
        self, clips: Clips, n_best: int, min_confidence: float
    ) -> list[Translation]:
        if not (isinstance(n_best, numbers.Integral) and 1 <= n_best <= self.search.beam):
            raise JaxsltError(
                f"A beam of {self.search.beam} cannot give the {n_best!r} best sentences. "
                f"Ask for 1 to {self.search.beam}, or widen the beam."
            )
        if not (isinstance(min_confidence, numbers.Real) and 0 <= min_confidence <= 1):
            raise JaxsltError(f"The least confidence cannot be {min_confidence!r}. Use 0 to 1.")
        read = readings.of_search(self.engine, clips, self.search, n_best)
        found = {
            at: translation(each, self.card.vocabulary, self.curves, min_confidence)
            for at, each in read
        }
        return [found[index] for index in sorted(found)]

    def translate_each(self, clips: Clips, searches: Sequence[Search]) -> list[list[str]]:
        decode = self.card.vocabulary.decode
        return [list(map(decode, result)) for result in self.engine.translate(clips, searches)]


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
