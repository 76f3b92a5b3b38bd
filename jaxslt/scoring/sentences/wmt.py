"""The XML in which WMT's shared tasks, WMT-SLT among them, keep their test sets and outputs."""

import re
from xml.etree import ElementTree

from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, Sentences, Source

_ADVICE = f"Write id|sentence on each line. {ORDER_ADVICE}"


def looks_like_xml(source: Source) -> bool:
    """Tell markup from sentences, which may well start with <unk> or stand in <s> and </s>."""
    lines = [line.strip() for line in source.lines if line.strip()]
    if not lines or not (tag := re.match(r"<([?!]xml|!doctype|!--|[\w:-]+)", lines[0], re.I)):
        return False
    has_attribute = re.match(r"<[\w:-]+\s+[\w:-]+=[\"']", lines[0])
    closing = f"</{tag[1]}>"
    is_wrapped = lines[-1].endswith(closing) and (closing not in lines[0] or len(lines) == 1)
    return bool(tag[1][0] in "?!" or has_attribute or (is_wrapped and tag[1] != "s"))


def read_xml(source: Source) -> Sentences:
    """Read the <seg> elements of each document's translation, and leave out those of its source."""
    try:
        root = ElementTree.fromstring("\n".join(source.lines).strip())
    except ElementTree.ParseError as error:
        raise JaxsltError(
            f"{source.path} looks like XML, but cannot be read as XML ({error}). {_ADVICE}"
        ) from error
    ids, texts, tags = [], [], set()
    for document in root.iter("doc") if root.tag == "dataset" else ():
        if (translation := _translation(document, source)) is not None:
            tags.add(translation.tag)
            for segment in translation.iter("seg"):
                ids.append(f"{document.get('id')}/{segment.get('id')}")
                texts.append("".join(segment.itertext()))
    if not texts or len(tags) > 1:
        raise JaxsltError(
            f"{source.path} is XML, but not WMT's, in which a <dataset> has a <hyp> or a <ref> in "
            f"each <doc>. {_ADVICE}"
        )
    return Sentences(str(source.path), ids, texts, (f"the sentences are those in <{tags.pop()}>",))


def _translation(document: ElementTree.Element, source: Source) -> ElementTree.Element | None:
    """Return a document's hypothesis or reference. If it has only the other, that will do."""
    wanted, other = ("hyp", "ref") if source.references else ("ref", "hyp")
    found = document.findall(wanted) or document.findall(other)
    if len(found) < 2:
        return found[0] if found else None
    if source.field and source.field <= len(found):
        return found[source.field - 1]
    names = (each.get("system") or each.get("translator") for each in found)
    numbered = listing((f"{number} ({name})" for number, name in enumerate(names, 1)), 20)
    raise JaxsltError(
        f"{source.path} has several translations of {document.get('id')}: {numbered}. "
        f"Give the number of one with `{source.field_option}=N`."
    )
