"""The examples of a run that mixes real clips, translated or not, with stitched sentences."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from jaxslt.data.clips import Clip
from jaxslt.data.corpus_examples import choose_shapes
from jaxslt.data.examples import BatchShape, Example, MixedExamples, Pool
from jaxslt.data.inputs import FrameValues
from jaxslt.data.poses.augmentation import Random
from jaxslt.data.vocabulary import UNK
from jaxslt.stitching import signs
from jaxslt.stitching.frames import stitch, usual_length
from jaxslt.stitching.sentences import Sentences
from jaxslt.stitching.signs import Signs
from jaxslt.trained.card import Card
from jaxslt.training.rounds.records import Round
from jaxslt.training.training_data import TrainingData

_Labelled = Sequence[tuple[int, Clip]]  # Clips with labels, each with its index among the filmed.
_SPARE_TOKENS = 2  # A varied sentence may be a little longer than the written one.


class Mixture:
    """Makes a run's source of examples for each round. All rounds have the same batch shapes."""

    def __init__(self, card: Card, data: TrainingData) -> None:
        self._card, self._data, self._stitching = card, data, card.config.data.stitching
        self._filmed, used = data.filmed()
        self._read = card.inputs.reader_of(self._filmed)
        needed = [shape for pool in self._pools(Round()) for shape in pool.shapes]
        frames, tokens, labels = map(list, zip(*needed, strict=True))
        for index in used[len(data.used) :]:  # Their sentences are not known yet.
            frames.append(card.inputs.length_of(self._filmed.clips[index]))
            tokens.append(tokens[index % len(needed)])
        shapes = choose_shapes(np.array(frames), np.array(tokens), card.config.train.buckets)
        self._shapes = [BatchShape(*shape, max(labels)) for shape in shapes]

    def examples(self, latest: Round) -> MixedExamples:
        """Return the source of examples that follows a round."""
        size = self._card.config.train.batch_size
        return MixedExamples(self._pools(latest), self._shapes, size, self._data.epoch)

    def _pools(self, latest: Round) -> list[Pool]:
        """Return the real clips and the stitched sentences. Each kind shares its part evenly."""
        data, first = self._data, len(self._data.train.clips)
        guessed = [
            (first + x.index, x.applied_to(self._filmed.clips[first + x.index]))
            for x in latest.translations
        ]
        real = [self._real(clips) for clips in (data.examples, guessed) if clips]
        stitched = []
        if dictionary := self._dictionary_signs(latest):
            # Untranslated clips show which hand their signers use. Without them, both are learnt.
            is_known = data.untranslated is not None or self._stitching.mirrored is not None
            is_either = self._card.config.data.pose.detect_mirroring and not is_known
            stitched.append(self._stitched(dictionary, 0.5 if is_either else 0.0))
        translated = [
            (at, replace(clip, sign_times=latest.sign_times.get(at, clip.sign_times)))
            for at, clip in zip(data.used, data.translated, strict=True)
        ]
        if self._stitching.from_clips and (cut := self._cut(translated + guessed)):
            stitched.append(
                self._stitched(cut.completed_by(dictionary) if dictionary else cut, 0.0)
            )
        stitched = [pool for pool in stitched if pool.shapes]
        share = self._stitching.share if real and stitched else float(bool(stitched))
        return [pool._replace(share=(1 - share) / len(real)) for pool in real] + [
            pool._replace(share=share / len(stitched)) for pool in stitched
        ]

    def _dictionary_signs(self, latest: Round) -> Signs | None:
        """Return the dictionary's signs at the model's rate, which a parent may have set."""
        dictionary, inputs = self._data.dictionary, self._card.inputs
        if dictionary is None:
            return None

        def turned(values: FrameValues) -> FrameValues:
            return inputs.mirrored(values) if latest.mirrors_dictionary else values

        step, found = inputs.frame_step(dictionary.inputs.fps), dictionary.signs
        changed = (
            sign._replace(values=turned(sign.values), duration=sign.duration / step)
            for performances in found.by_gloss.values()
            for sign in performances
        )
        return Signs(changed, turned(found.rests), found.hands)

    def _cut(self, clips: _Labelled) -> Signs | None:
        """Cut the signs out of the glossed clips."""
        glossed = [(at, clip) for at, clip in clips if clip.gloss]
        if not glossed:
            return None
        frames = [self._read(at) for at, _ in glossed]
        return signs.of_sentences([clip for _, clip in glossed], frames, self._card.inputs)

    def _real(self, clips: _Labelled) -> Pool:
        def example(index: int, shape: BatchShape, random: Random) -> Example:
            at, clip = clips[index]
            return self._example(clip, lambda: self._read(at), shape, random)

        shapes = [self._shape(clip, self._card.inputs.frame_count(clip)) for _, clip in clips]
        return Pool(1.0, shapes, example)

    def _stitched(self, of: Signs, mirrored: float) -> Pool:
        inputs, material = self._card.inputs, self._data.material
        assert material is not None
        written = list(filter(of.can_sign, material.written))
        words = {gloss: text for gloss, text in material.words.items() if gloss in of.by_gloss}
        sentences = Sentences(written, words, self._stitching)

        def example(index: int, shape: BatchShape, random: Random) -> Example:
            clip = sentences.like(written[index], random)
            tokens = self._card.vocabulary.encode(clip.text)
            if (
                UNK in tokens
                or len(tokens) >= shape.tokens
                or len(self._labels(clip)) > shape.labels
            ):
                clip = written[index]
            most = shape.frames * inputs.stride
            return self._example(
                clip, lambda: stitch(clip, of, inputs, most, mirrored, random), shape, random
            )

        return Pool(1.0, [self._shape(clip, usual_length(clip, of)) for clip in written], example)

    def _labels(self, clip: Clip) -> list[int]:
        return self._card.labels.of(clip) if self._card.labels else []

    def _shape(self, clip: Clip, frames: int) -> BatchShape:
        card = self._card
        growth = 1 + 2 * card.config.text.subword_dropout
        tokens = math.ceil(len(card.vocabulary.encode(clip.text)) * growth) + 1 + _SPARE_TOKENS
        labels = max(1, len(self._labels(clip))) if card.labels else 0
        return BatchShape(card.inputs.length(frames), tokens, labels)

    def _example(
        self, clip: Clip, frames: Callable[[], FrameValues], shape: BatchShape, random: Random
    ) -> Example:
        """Augment a clip's frames and its sentence as the config says."""
        card, config = self._card, self._card.config
        tokens = card.vocabulary.encode(clip.text)
        if rate := config.text.subword_dropout:
            tokens = card.vocabulary.with_dropout(tokens, shape.tokens - 1, random, rate=rate)

        def read() -> np.ndarray:
            return card.inputs.augmented(frames(), config.data.augment, shape.frames, random)

        return Example(read, tokens, self._labels(clip))
