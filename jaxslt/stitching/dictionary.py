"""Opens a dictionary, whose clips each show one sign."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from jaxslt.config.schema import DataConfig
from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.opening import open_corpus
from jaxslt.data.poses.features import has_bare_hands, masked, seen
from jaxslt.data.poses.points import by_spread
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, listing
from jaxslt.stitching import signs
from jaxslt.stitching.material import Material
from jaxslt.stitching.samples import sample_sentences
from jaxslt.stitching.signs import Signs

_SAMPLES = 200


@dataclasses.dataclass(frozen=True)
class Dictionary:
    """A dictionary's clips, their signs, and sentences that were stitched from those.

    The samples are the same for every seed. They stand for all stitched sentences where a run
    needs clips before it trains, as for the features' statistics.
    """

    corpus: Corpus
    inputs: Inputs
    signs: Signs
    samples: Corpus

    @classmethod
    def of(
        cls, config: DataConfig, corpus: Corpus, material: Material, inputs: Inputs
    ) -> "Dictionary":
        """Prepare the result of `open_dictionary` for a model with these inputs."""
        found = signs.of_dictionary(material.entries, _frames(config, corpus, inputs), inputs)
        return cls(corpus, inputs, found, sample_sentences(material, found, inputs, _SAMPLES))


def open_dictionary(spec: DataSpec) -> Corpus:
    """Open clips of single signs. A clip's gloss is in its gloss column, or else in its text."""
    corpus = open_corpus(spec, references=False)
    if unnamed := [clip.id for clip in corpus.clips if not (clip.gloss or clip.text)]:
        raise JaxsltError(
            f"data.dictionary does not say which sign is in {listing(unnamed, 3)}. Fill in a "
            "column gloss or text, or keep each sign's clips in a folder with its name."
        )
    return corpus


def _frames(config: DataConfig, corpus: Corpus, inputs: Inputs) -> list[FrameValues]:
    """Read the clips at the model's rate.

    Hands without a body get one origin and one unit for all clips. Only their place in the image
    tells whether a sign is made at the forehead or at the waist.
    """
    pose = config.pose
    is_shared = has_bare_hands(corpus.kind) and pose.normalize
    if is_shared:
        as_filmed = replace(config, pose=replace(pose, normalize=False, aspect_ratio=None))
        corpus = open_dictionary(DataSpec.of_key(as_filmed, "dictionary"))
    clips = [inputs.resampled(corpus.read(at), x.fps) for at, x in enumerate(corpus.clips)]
    if not is_shared:
        return clips
    stretch = pose.aspect_ratio if pose.aspect_ratio and corpus.clips[0].units == "shares" else 1
    points = [x.reshape(len(x), -1, 2) * np.array([stretch, 1], np.float32) for x in clips]
    origin, unit = by_spread(np.concatenate([x[seen(x)[..., 0]] for x in points]))
    return [masked((x - origin) / unit, seen(x)).reshape(len(x), -1) for x in points]
