"""Works out which sentences can be stitched, from the glosses that have a clip."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt.config.schema import DataConfig
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus, raise_problems
from jaxslt.data.inputs import gloss_text
from jaxslt.data.manifests import manifests
from jaxslt.data.manifests.columns import NoClipColumn
from jaxslt.data.opening import read_rows
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, listing


@dataclasses.dataclass(frozen=True)
class Material:
    """The glosses that can be signed, and the sentences that consist of them.

    Attributes:
        written: the sentences of `data.sentences` and of the glossed clips that can be signed.
        words: each gloss that has a clip, with the words that translate it.
        lacking: each gloss that has no clip, with the number of sentences that need it.
        left_out: the number of sentences that cannot be signed.
        entries: the dictionary's clips, with their glosses spelt as the sentences spell them.
    """

    written: list[Clip]
    words: dict[str, str]
    lacking: collections.Counter[str]
    left_out: int
    entries: list[Clip]

    @property
    def labelled(self) -> list[Clip]:
        """Every sentence and every single sign, for the vocabularies."""
        return self.written + [Clip(gloss, words, gloss) for gloss, words in self.words.items()]

    def describe_lacking(self) -> str:
        """Say which glosses have no clip, and how many sentences that costs."""
        counted = (f"{gloss} ({count:,})" for gloss, count in self.lacking.most_common())
        return (
            f"{self.left_out:,} of {self.left_out + len(self.written):,} sentences cannot be "
            f"stitched, because these glosses have no clip: {listing(counted, 20)}."
        )


def read_sentences(spec: DataSpec) -> list[Clip]:
    """Read a table of sentences and their glosses. It needs no ids and no clips."""
    (path,) = spec.paths
    needs = f"data.sentences: {path} needs the columns gloss and text, filled in."
    try:
        rows = read_rows(path, spec)
    except NoClipColumn:
        raise JaxsltError(needs) from None
    clips = [clip for clip, _ in manifests.of_split(rows, spec.split, path)]
    if not (any(clip.gloss for clip in clips) and any(clip.text for clip in clips)):
        raise JaxsltError(needs)
    problems = [
        f"{clip.gloss or clip.text or clip.id!r} needs both its glosses and its sentence."
        for clip in clips
        if not (clip.gloss and clip.text)
    ]
    raise_problems(f"data.sentences: {Path(path).name}", problems)
    return clips


def gather(config: DataConfig, dictionary: Corpus | None, translated: Sequence[Clip]) -> Material:
    """Match the sentences' glosses with the dictionary's signs and those of translated clips."""
    glossed = [clip for clip in translated if clip.gloss]
    written = glossed + (
        read_sentences(DataSpec.of_key(config, "sentences")) if config.sentences else []
    )
    if not written:
        raise JaxsltError(
            "There are no sentences to stitch. Set data.sentences to a table with the columns "
            "gloss and text, or give the clips of data.train a column gloss."
        )
    used = dict.fromkeys(gloss for clip in written for gloss in clip.gloss.split())
    by_words = {gloss_text(gloss): gloss for gloss in reversed(used)}
    entries = []
    for clip in dictionary.clips if dictionary else ():
        label = "-".join((clip.gloss or clip.text).split())
        gloss = label if label in used else by_words.get(gloss_text(label), label)
        entries.append(replace(clip, gloss=gloss))
    cut = glossed if config.stitching.from_clips else []
    own_words = {gloss: "" for clip in cut for gloss in clip.gloss.split()}
    own_words |= {clip.gloss: clip.text for clip in entries}

    spelling = _spellings(written)
    words = {gloss: _words_for(gloss, own, spelling) for gloss, own in own_words.items()}
    needs = [set(clip.gloss.split()) - words.keys() for clip in written]
    lacking = collections.Counter(gloss for each in needs for gloss in sorted(each))
    signable = [clip for clip, missing in zip(written, needs, strict=True) if not missing]
    material = Material(signable, words, lacking, len(written) - len(signable), entries)
    if not signable:
        raise JaxsltError(
            f"{material.describe_lacking()} Name clips of single signs in data.dictionary, and "
            "spell their glosses as the sentences do."
        )
    return material


def _spellings(written: Sequence[Clip]) -> dict[str, str]:
    """Return the commonest spelling of each word of the sentences, by its lower case."""
    counts = collections.Counter(word for clip in written for word in clip.text.split())
    return {word.lower(): word for word, _ in reversed(counts.most_common())}


def _words_for(gloss: str, in_dictionary: str, spelling: dict[str, str]) -> str:
    """Translate a gloss: as itself if the sentences have that word, or as the dictionary does."""
    own = gloss_text(gloss).split()
    words = own if all(word in spelling for word in own) else in_dictionary.split() or own
    return " ".join(spelling.get(word.lower(), word) for word in words) or gloss
