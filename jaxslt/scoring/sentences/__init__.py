"""Files of sentences to be scored: hypotheses and references.

A file holds plain lines, lines with ids, a table with a header, or a named format such as WMT's
XML. What a line means never depends on the other sentences. A file that may mean two things is
refused, and the error names the option that decides.
"""

from jaxslt.scoring.sentences.matching import align, as_references
from jaxslt.scoring.sentences.reading import has_manifest_header, read_references, read_sentences
from jaxslt.scoring.sentences.sentence_file import Match, Sentences
from jaxslt.scoring.sentences.writing import format_for, format_lines

__all__ = [
    "Match",
    "Sentences",
    "align",
    "as_references",
    "format_for",
    "format_lines",
    "has_manifest_header",
    "read_references",
    "read_sentences",
]
