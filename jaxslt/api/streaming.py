"""A `Stream` takes a recording's frames as they come, and gives each sentence once it has ended."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from jaxslt.confidence.translations import Translation, translate_with_confidence
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.data.frames import readers
from jaxslt.data.inputs import FrameValues
from jaxslt.errors import JaxsltError
from jaxslt.inference.ensemble import Ensemble, Gloss
from jaxslt.inference.long_clips import warn_of_unfinished
from jaxslt.progress import bar, warn
from jaxslt.segmentation.cutting import Predictor, SentenceFinder
from jaxslt.segmentation.frame_buffer import Pending, Piece, Recording, Resampler, piece_of_array
from jaxslt.trained.card import Card

_SECONDS_BETWEEN_CHECKS = 0.3  # A stream looks for a sentence's end this often.
ADD_A_SEGMENTER = (
    "To add one to a run, repeat its `train` command with "
    '`settings={"train.segmenter_steps": 600}`.'
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sentence(Translation):
    """A `Translation` with its place in a recording.

    Attributes:
        start, end: its times, in seconds.
        start_frame, end_frame: its first frame and the one after its last, counted from 0.
        glosses: the recognised signs with their frames in the recording, if they were asked for.
    """

    start: float
    end: float
    start_frame: int
    end_frame: int
    glosses: list[Gloss] | None = None


class Stream:
    """Finds and translates the sentences of one recording. `Translator.stream` opens one.

    Iterate over it if it was opened with frames. Otherwise call `push`, and at the end `finish`.
    The sentences do not depend on how many frames come at a time.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        predictor: Predictor,
        fps: float,
        frames: Iterable[ArrayLike] | None = None,
        *,
        n_best: int = 1,
        min_confidence: float = 0.0,
        glosses: bool = False,
        name: str = "The stream",
    ) -> None:
        card = ensemble.card
        self._ensemble = ensemble.with_padding(predictor.padded_length)
        # From here on, frames are counted at the model's rate.
        step = card.inputs.frame_step(fps)
        self._resample = Resampler(step)
        self._frames_between_checks = max(1, round(_SECONDS_BETWEEN_CHECKS * fps / step))
        self._finder = SentenceFinder(predictor, fps / step)
        self._pending = Pending(card.inputs, card.config.data, name)
        self._fps, self._name = fps, name
        # One iterator serves every loop, so a second loop goes on where the first one stopped.
        self._sentences = None if frames is None else self._sentences_of(frames)
        self._n_best, self._min_confidence, self._glosses = n_best, min_confidence, glosses
        self._finished = self._has_warned = False
        # Every program has one shape, so running each once leaves nothing to compile later.
        empty = np.zeros((1, card.inputs.width), np.float32)
        predictor(empty)
        self._translate(empty, 0, 1)

    def __iter__(self) -> Iterator[Sentence]:
        if self._sentences is None:
            raise JaxsltError("This stream was opened without frames. Give them to its `push`.")
        return self._sentences

    def _sentences_of(self, frames: Iterable[ArrayLike]) -> Iterator[Sentence]:
        for each in frames:
            yield from self.push(each)
        yield from self.finish()

    def push(self, frames: ArrayLike) -> list[Sentence]:
        """Take one frame or an array of several, and return the sentences that have now ended.

        A frame in which nobody is in view is all NaN, or all 0. An empty array is no frame, so no
        time passes. If the frames are refused, none of them is taken, and the stream can go on.
        """
        piece = piece_of_array(frames, self._ensemble.card.inputs, self._name)
        self._pending.require_readable(piece)
        return self._take(piece)

    def read(self, recording: Recording) -> list[Sentence]:
        """Take a whole recording, with a progress bar, and return all of its sentences."""
        sentences = []
        with bar(f"Translating {self._name}", len(recording.times) - 1) as advance:
            for piece in recording.pieces:
                sentences += self._take(piece)
                advance(readers.frame_count(piece), f"frames, {len(sentences)} sentences")
        return sentences + self.finish()

    def _take(self, piece: Piece) -> list[Sentence]:
        """Add frames, and look for a sentence's end at fixed intervals of the recording."""
        if self._finished:
            raise JaxsltError("This stream has finished. Open another for the next recording.")
        piece, interval = self._resample(piece), self._frames_between_checks
        sentences, taken = [], 0
        while taken < readers.frame_count(piece):
            until_check = interval - self._pending.end % interval
            self._pending.add(readers.cut(piece, slice(taken, taken + until_check)))
            taken += until_check
            if self._pending.end % interval == 0:
                sentences += self._ended_sentences()
        return sentences

    def finish(self) -> list[Sentence]:
        """End the recording, and return the sentences that had not been returned yet."""
        self._finished = True
        return self._ended_sentences()

    def _ended_sentences(self) -> list[Sentence]:
        """Cut and translate the pending frames until the rest must wait for more."""
        pending, sentences = self._pending, []
        least = 1 if self._finished else self._finder.least_frames
        while pending.end - pending.first >= least:
            start, end, forced = self._finder.next_cut(pending.values(), is_last=self._finished)
            if not end:
                break
            if start < end:
                values = pending.values(start, end)
                sentence = self._translate(values, pending.first + start, pending.first + end)
                name = f"{self._name} at {sentence.start:.1f} s"
                warn_of_unfinished(self._ensemble, [Clip(name)], [sentence.text])
                if sentence.text or sentence.withheld:
                    sentences.append(sentence)
            if forced and not self._has_warned:
                self._warn_of_forced_cut(pending.first + end)
            pending.drop(end)
        return sentences

    def _warn_of_forced_cut(self, frame: int) -> None:
        self._has_warned = True
        seconds, advice = self._resample.original_span(0, frame)[1] / self._fps, ""
        if not self._ensemble.card.segmenter:
            advice = f" The model has no segmenter. {ADD_A_SEGMENTER}"
        warn(
            f"{self._name}: no end of a sentence was found in the longest stretch that the model "
            f"takes. It was cut at {seconds:.1f} s, and later ones may be too.{advice}"
        )

    def _translate(self, values: FrameValues, start: int, end: int) -> Sentence:
        """Translate the recording's frames from `start` to before `end`, whose values are given."""
        ensemble, inputs = self._ensemble, self._ensemble.card.inputs
        clips = [Clip(self._name, frames=len(values))]
        corpus = Corpus(self._name, inputs.kind, inputs.width, clips, lambda _: values, [])
        (found,) = translate_with_confidence(ensemble, corpus, self._n_best, self._min_confidence)
        original, glosses = self._resample.original_span, None
        if self._glosses:
            (signs,) = ensemble.recognize(corpus)
            glosses = [Gloss(x.text, *original(start + x.start, start + x.end)) for x in signs]
        start, end = original(start, end)
        return Sentence(
            **vars(found),
            start=start / self._fps,
            end=end / self._fps,
            start_frame=start,
            end_frame=end,
            glosses=glosses,
        )


def require_readable(card: Card, recording: Recording, name: str) -> None:
    """Go through a recording, and refuse it for whatever would stop its translation halfway."""
    card.require_frame_rate(round(recording.fps, 3), name)
    pending = Pending(card.inputs, card.config.data, name)
    for piece in recording.pieces:
        pending.require_readable(piece)


def require_frames(ensemble: Ensemble) -> None:
    """Refuse a model that translates glosses, since those have no times."""
    if ensemble.card.inputs.glosses:
        raise JaxsltError(
            f"{ensemble.models[0].name} translates glosses, and cannot find the sentences of a "
            "recording. Give it one sentence at a time."
        )
