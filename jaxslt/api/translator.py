"""`Translator` keeps a model in memory, for a program that translates many times."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

from msgspec import Meta
from numpy.typing import ArrayLike

from jaxslt.api.arguments import Paths, public
from jaxslt.api.streaming import Stream, require_frames
from jaxslt.confidence.thresholds import threshold_in_force
from jaxslt.confidence.translations import Translation, translate_with_confidence
from jaxslt.config.schema import FrameRate
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble, Gloss, load_models
from jaxslt.inference.long_clips import check_lengths, warn_of_unfinished
from jaxslt.inference.model_data import open_clips
from jaxslt.model.extensions import Extensions
from jaxslt.segmentation.cutting import Predictor
from jaxslt.trained.card import Model

BareClips = Iterable[ArrayLike | AnyPath]  # Arrays, paths of clips, or strings of glosses.
Confidence = Annotated[float, Meta(ge=0, le=1, description="Use 0 to 1.")]


class Translator:
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

    def __init__(
        self, models: Sequence[Model], extensions: Extensions | None = None, **options: Any
    ) -> None:
        self._ensemble = Ensemble(models, extensions, **options)

    @classmethod
    @public
    def load(
        cls,
        path: Paths,
        *,
        extensions: Extensions | None = None,
        aspect_ratio: float | str | None = None,
        model_fps: FrameRate | None = None,
        **options: Any,
    ) -> Self:
        """Open a run folder or a model file, or a list of them as an ensemble.

        Args:
            path: the model or models.
            extensions: the Python parts that a model was trained with, if it has any.
            aspect_ratio: the shape of the images that points in shares refer to, as in "16:9".
            model_fps: the frame rate of the training clips, if the model did not record it.
            options: the config's `decode` keys, such as `samples`, `deterministic`, `beam` and
                `alpha`. One that is left out has the model's value.
        """
        models = load_models(path)
        return cls(models, extensions, aspect_ratio=aspect_ratio, model_fps=model_fps, **options)

    @public
    def translate(
        self,
        clips: Any,  # `open_clips` checks them, and says what to do with a single clip.
        *,
        fps: FrameRate | None = None,
        min_confidence: Confidence | None = None,
    ) -> list[str]:
        """Return a sentence for each clip. One that is withheld is empty.

        Args:
            clips: arrays of (frames, features) as the training data had them, or paths of files.
                For a gloss-to-text model, strings of glosses.
            fps: the frame rate of clips that state none, if it is not that of the training clips.
            min_confidence: a sentence below this is withheld. By default it is the threshold that
                `calibrate` stored with the model, or 0.
        """
        if least := threshold_in_force(self._ensemble, min_confidence):
            found = self.translate_with_confidence(clips, fps=fps, min_confidence=least)
            return [each.text for each in found]
        corpus = open_clips(self._ensemble.card, clips, fps)
        check_lengths(self._ensemble.card, corpus)
        sentences = self._ensemble.translate(corpus)
        warn_of_unfinished(self._ensemble, corpus.clips, sentences)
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
            clips, fps, min_confidence: as for `translate`.
            n_best: how many sentences to give for a clip, its alternatives included. It can be at
                most the beam, and the search may have finished fewer.
        """
        min_confidence = threshold_in_force(self._ensemble, min_confidence)
        corpus = open_clips(self._ensemble.card, clips, fps)
        check_lengths(self._ensemble.card, corpus)
        found = translate_with_confidence(self._ensemble, corpus, n_best, min_confidence)
        warn_of_unfinished(self._ensemble, corpus.clips, [each.text for each in found])
        return found

    @functools.cached_property
    def _predictor(self) -> Predictor:
        """All streams share this, so its weights are placed on the device only once."""
        return Predictor(self._ensemble.models[0])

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
            fps: their frame rate. By default it is the model's `data.fps`, or else its own rate.
            n_best, min_confidence: as for `translate_with_confidence`.
            glosses: also recognise each sentence's signs.
        """
        require_frames(self._ensemble)
        if isinstance(frames, str | os.PathLike) or not isinstance(frames, Iterable | None):
            raise JaxsltError(
                "A stream takes an iterable of frames. For a file, call jaxslt.translate with "
                "`segment=True`."
            )
        card = self._ensemble.card
        if not (fps := fps or card.config.data.fps or card.inputs.fps):
            raise JaxsltError("A stream needs its frame rate. Give it with `fps=`.")
        card.require_frame_rate(fps, "The stream")
        return Stream(
            self._ensemble,
            self._predictor,
            fps,
            frames,
            n_best=n_best,
            min_confidence=threshold_in_force(self._ensemble, min_confidence),
            glosses=glosses,
        )

    @public
    def recognize(self, clips: BareClips, *, fps: FrameRate | None = None) -> list[list[Gloss]]:
        """Return each clip's signs as the CTC head reads them. An ensemble uses its first member.

        A sign's span holds the frames at which the head names it, which may be fewer than it lasts.
        """
        return self._ensemble.recognize(open_clips(self._ensemble.card, clips, fps))
