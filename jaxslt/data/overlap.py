"""Finds the clips of a held-out corpus that a model has been trained on, or chosen on."""

from jaxslt.data.corpus import Corpus


def shared_clips(held_out: Corpus, other: Corpus) -> list[str]:
    """Return the ids of the held-out clips that the other corpus has too.

    Clips are the same if their frames are. Different clips may well have the same glosses and the
    same sentence, so such a pair counts only under the same id, or if every held-out pair does.
    """
    if held_out.kind != "gloss":
        known = {clip.digest for clip in other.clips} - {""}
        return [clip.id for clip in held_out.clips if clip.digest in known]
    pairs = {(clip.gloss, clip.text) for clip in other.clips}
    if all((clip.gloss, clip.text) in pairs for clip in held_out.clips):
        return [clip.id for clip in held_out.clips]
    rows = {(clip.id, clip.gloss, clip.text) for clip in other.clips}
    return [clip.id for clip in held_out.clips if (clip.id, clip.gloss, clip.text) in rows]
