"""Joins the features of several corpora that list the same clips."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32
from msgspec.structs import replace

from jaxslt.data.corpus import Corpus, digest, duplicate_id_problems
from jaxslt.errors import listing


def join(corpora: Sequence[Corpus]) -> Corpus:
    """Return the first corpus's clips, with the features of all corpora side by side."""
    first = corpora[0]
    indices = [{clip.id: index for index, clip in enumerate(each.clips)} for each in corpora]
    problems = [problem for corpus in corpora for problem in corpus.problems]
    clips = list(first.clips)
    for corpus, index_of in zip(corpora[1:], indices[1:], strict=True):
        if unmatched := sorted(index_of.keys() ^ indices[0].keys()):
            problems.append(f"{listing(unmatched)}: in only one of {first.name} and {corpus.name}.")
        duplicates = duplicate_id_problems(clip.id for clip in corpus.clips)
        problems += [f"{corpus.name}: {problem}" for problem in duplicates]
        for index, clip in enumerate(clips):
            other = corpus.clips[index_of[clip.id]] if clip.id in index_of else clip
            if other.frames != clip.frames or other.text not in ("", clip.text):
                problems.append(f"{clip.id}: its length or sentence is another in {corpus.name}.")
            clips[index] = replace(clip, digest=digest((clip.digest + other.digest).encode()))

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        clip_id = first.clips[index].id
        pairs = zip(corpora, indices, strict=True)
        return np.hstack([corpus.read(index_of[clip_id]) for corpus, index_of in pairs])

    name = " + ".join(corpus.name for corpus in corpora)
    width = sum(corpus.width for corpus in corpora)
    return Corpus(name, "features", width, clips, read, problems, first.locations)
