"""A corpus of stitched sentences that no seed changes."""

import numpy as np
from msgspec.structs import replace

from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.data.examples import generator
from jaxslt.data.inputs import Inputs
from jaxslt.stitching.frames import stitch, usual_length
from jaxslt.stitching.material import Material
from jaxslt.stitching.signs import Signs


def sample_sentences(material: Material, of: Signs, inputs: Inputs, count: int) -> Corpus:
    """Stitch so many of the sentences, from the shortest to the longest."""
    possible = sorted(filter(of.can_sign, material.labelled), key=lambda x: len(x.gloss.split()))
    possible = [clip for clip in possible if " " in clip.gloss] or possible
    clips, made = [], []
    for number, at in enumerate(np.linspace(0, len(possible) - 1, count).round().astype(int), 1):
        sentence = possible[at]
        most = 2 * usual_length(sentence, of)
        made.append(stitch(sentence, of, inputs, most, 0.0, generator(number)))
        clip = Clip(f"stitched {number}", sentence.text, sentence.gloss, frames=len(made[-1]))
        clips.append(replace(clip, fps=inputs.fps, units=inputs.units))
    return Corpus("data.dictionary", inputs.kind, inputs.width, clips, made.__getitem__, [])
