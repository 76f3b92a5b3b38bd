"""Files of sentences to be scored: hypotheses and references.

jaxslt's own format, `id|sentence`, is tried first and read exactly. Then come the formats that have
a name, such as WMT's XML and NIST's CTM, and last the other ways of writing one sentence on a line.
A file that may mean two things is refused, and the error names the option that settles it.
"""

from jaxslt.scoring.sentences.id_lines import format_for, format_lines
from jaxslt.scoring.sentences.matching import align, as_references
from jaxslt.scoring.sentences.reading import may_be_manifest, read_references, read_sentences
from jaxslt.scoring.sentences.sentence_file import Match, Sentences

__all__ = [
    "Match",
    "Sentences",
    "align",
    "as_references",
    "format_for",
    "format_lines",
    "may_be_manifest",
    "read_references",
    "read_sentences",
]
