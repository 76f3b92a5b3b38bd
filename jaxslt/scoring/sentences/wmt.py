"""The XML in which WMT's shared tasks, WMT-SLT among them, keep their test sets and outputs."""

import re
from xml.etree import ElementTree

from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, SentenceFile, Sentences

_ADVICE = f"Write id|sentence on each line. {ORDER_ADVICE}"


def looks_like_xml(file: SentenceFile) -> bool:
    """Tell XML by its first line. A sentence may well start with <unk> or <s>."""
    first = next(iter(file.filled_lines.values()), "").strip()
    return bool(re.match(r"<([?!]|(dataset|html)>|[\w:-]+\s+[\w:-]+=[\"'])", first))


def read_xml(file: SentenceFile) -> Sentences:
    """Read the <seg> elements of each document's translation, and leave out those of its source."""
    try:
        root = ElementTree.fromstring("\n".join(file.lines).strip())
    except ElementTree.ParseError as error:
        raise JaxsltError(
            f"{file.path} looks like XML, but cannot be read as XML ({error}). {_ADVICE}"
        ) from error
    ids, texts, tags = [], [], set()
    for document in root.iter("doc") if root.tag == "dataset" else ():
        if (translation := _translation(document, file)) is not None:
            tags.add(translation.tag)
            for segment in translation.iter("seg"):
                ids.append(f"{document.get('id')}/{segment.get('id')}")
                texts.append("".join(segment.itertext()))
    if not texts or len(tags) > 1:
        raise JaxsltError(
            f"{file.path} is XML, but not WMT's, in which a <dataset> has a <hyp> or a <ref> in "
            f"each <doc>. {_ADVICE}"
        )
    return Sentences(str(file.path), ids, texts, (f"the sentences are those in <{tags.pop()}>",))


def _translation(document: ElementTree.Element, file: SentenceFile) -> ElementTree.Element | None:
    """Return a document's hypothesis or reference. If it has only the other, that will do."""
    wanted, other = ("hyp", "ref") if file.references else ("ref", "hyp")
    found = document.findall(wanted) or document.findall(other)
    if len(found) < 2:
        return found[0] if found else None
    if file.field and file.field <= len(found):
        return found[file.field - 1]
    names = (each.get("system") or each.get("translator") for each in found)
    numbered = listing((f"{number} ({name})" for number, name in enumerate(names, 1)), 20)
    raise JaxsltError(
        f"{file.path} has several translations of {document.get('id')}: {numbered}. "
        f"Give the number of one with `{file.field_option}=N`."
    )
