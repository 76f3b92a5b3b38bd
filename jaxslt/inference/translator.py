"""The Python interface to a trained model or an ensemble."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxslt.confidence import calibration, thresholds, translations
from jaxslt.config.schema import PoseConfig
from jaxslt.data import corpus as corpora
from jaxslt.data.clips import Clip
from jaxslt.data.formats.finding import locate
from jaxslt.data.formats.readers import read_signal, signal_of_array
from jaxslt.data.inputs import Source
from jaxslt.errors import JaxsltError
from jaxslt.inference.engine import Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.extensions import Extensions
from jaxslt.storage.runs import load_model

AnyPath = str | os.PathLike[str]
Clips = Sequence[ArrayLike | AnyPath] | corpora.Corpus


class Translator(Ensemble):
    """Translates clips with one model, or with the averaged logits of several. See `load`."""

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

    def translate_with_confidence(self, clips, *, n_best=1, min_confidence=None):
        least = self.threshold() if min_confidence is None else min_confidence
        return translations.translate_with_confidence(self, clips, n_best, least)

    searching = Ensemble.with_search
    threshold = thresholds.stored_threshold
    note_if_uncalibrated = calibration.note_if_uncalibrated
    curves = property(calibration.curves_of)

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
