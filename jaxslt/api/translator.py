"""`Translator` keeps a model in memory, for a program that translates many times."""

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from msgspec import Meta
from numpy.typing import ArrayLike

from jaxslt.api.arguments import AnyPath, Paths, public
from jaxslt.api.streaming import Stream, require_frames
from jaxslt.confidence.thresholds import stored_threshold
from jaxslt.confidence.translations import Translation, translate_with_confidence
from jaxslt.config.schema import DecodeConfig
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.long_clips import warn_of_long_clips, warn_of_unfinished
from jaxslt.evaluation.model_data import open_clips
from jaxslt.inference.ensemble import Ensemble, Gloss, load_models
from jaxslt.model.card import Card, Model
from jaxslt.model.extensions import Extensions

BareClips = Iterable[ArrayLike | AnyPath]  # Arrays, paths of clips, or strings of glosses.
Confidence = Annotated[float, Meta(ge=0, le=1, description="Use 0 to 1.")]
FrameRate = Annotated[
    float, Meta(ge=1e-3, le=1e5, description="Give the frames per second, such as 25.")
]


class Translator:
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

    def __init__(
        self, models: Sequence[Model], extensions: Extensions | None = None, **options: Any
    ) -> None:
        self._ensemble = Ensemble(models, extensions, **options)

    @classmethod
    def load(
        cls,
        path: Paths,
        *,
        extensions: Extensions | None = None,
        aspect_ratio: float | str | None = None,
        **options: Any,
    ) -> "Translator":
        """Open a run folder or a model file, or a list of them as an ensemble.

        Args:
            path: the model or models.
            extensions: the Python parts that a model was trained with, if it has any.
            aspect_ratio: the shape of the images that points in shares refer to, as in "16:9".
            options: the config's `decode` keys, such as `samples`, `deterministic`, `beam` and
                `alpha`. One that is left out has the model's value.
        """
        return cls(load_models(path), extensions, aspect_ratio=aspect_ratio, **options)

    @property
    def models(self) -> list[Model]:
        """The members of the ensemble."""
        return self._ensemble.models

    @property
    def card(self) -> Card:
        """The first model's config, vocabulary and inputs."""
        return self._ensemble.card

    @property
    def options(self) -> DecodeConfig:
        """The decoding options that are in force."""
        return self._ensemble.options

    def translate(self, clips: BareClips, *, fps: float | None = None) -> list[str]:
        """Return a sentence for each clip.

        A clip is an array of (frames, features) as the training data had them, or the path of a
        file. For a gloss-to-text model, it is a string of glosses. `fps` is the frame rate of
        clips that state none, if it is not that of the training clips.
        """
        corpus = open_clips(self.card, clips, fps)
        warn_of_long_clips(self._ensemble, corpus)
        sentences = self._ensemble.translate(corpus)
        warn_of_unfinished(self._ensemble, corpus, sentences)
        return sentences

    @public
    def translate_with_confidence(
        self,
        clips: BareClips,
        *,
        fps: FrameRate | None = None,
        n_best: int = 1,
        min_confidence: Confidence | None = None,
    ) -> list[Translation]:
        """Return the same sentences as `translate`, with their own and their words' confidences.

        Args:
            clips, fps: as for `translate`.
            n_best: how many sentences to give for a clip, its alternatives included. It can be at
                most the beam, and the search may have finished fewer.
            min_confidence: a sentence below this is withheld, with its words and alternatives.
                By default it is the threshold that `calibrate` stored with the model, or 0.
        """
        if min_confidence is None:
            min_confidence = stored_threshold(self._ensemble)
        corpus = open_clips(self.card, clips, fps)
        warn_of_long_clips(self._ensemble, corpus)
        found = translate_with_confidence(self._ensemble, corpus, n_best, min_confidence)
        warn_of_unfinished(self._ensemble, corpus, [each.text for each in found])
        return found

    @public
    def stream(
        self,
        frames: Any = None,  # An `Iterable` would be checked by reading it to its end.
        *,
        fps: FrameRate | None = None,
        n_best: int = 1,
        min_confidence: Confidence | None = None,
        glosses: bool = False,
    ) -> Stream:
        """Open a stream, which translates a recording's sentences as its frames come.

        Everything is compiled now, so no sentence waits for it.

        Args:
            frames: an iterable of frames, or of arrays of several, as the training data had them.
                The stream then yields the sentences. Without it, use the stream's `push`.
            fps: their frame rate. By default it is that of the training clips, if that is known.
            n_best, min_confidence: as for `translate_with_confidence`.
            glosses: also recognise each sentence's signs.
        """
        require_frames(self._ensemble)
        if isinstance(frames, str | os.PathLike) or not isinstance(frames, Iterable | None):
            raise JaxsltError(
                "A stream takes an iterable of frames. For a file, call jaxslt.translate with "
                "`segment=True`."
            )
        if not (fps := fps or self.card.inputs.fps or self.card.config.data.fps):
            raise JaxsltError("A stream needs its frame rate. Give it with `fps=`.")
        if min_confidence is None:
            min_confidence = stored_threshold(self._ensemble)
        return Stream(
            self._ensemble,
            fps,
            frames,
            n_best=n_best,
            min_confidence=min_confidence,
            glosses=glosses,
        )

    def recognize(self, clips: BareClips, *, fps: float | None = None) -> list[list[Gloss]]:
        """Return each clip's signs as the CTC head reads them. An ensemble uses its first member.

        A sign's span holds the frames at which the head names it, which may be fewer than it lasts.
        """
        return self._ensemble.recognize(open_clips(self.card, clips, fps))
