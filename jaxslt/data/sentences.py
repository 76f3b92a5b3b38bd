"""Files of sentences: `id|sentence` lines, or plain lines in the references' order."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxslt.config.schema import DataConfig
from jaxslt.data import bundles
from jaxslt.data.clips import Clip
from jaxslt.data.manifests import read_manifest
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_lines


@dataclasses.dataclass(frozen=True)
class Sentences:
    name: str
    ids: list[str] | None
    texts: list[str]

    @classmethod
    def of(cls, name: str, clips: Sequence[Clip]) -> "Sentences":
        return cls(name, [clip.id for clip in clips], [clip.text for clip in clips])


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    return "".join(f"{name}|{text}\n" for name, text in zip(ids, texts, strict=True))


def read_sentences(path: Path) -> Sentences:
    lines = [" ".join(line.split()) for line in read_lines(path)]
    filled = [(number, line) for number, line in enumerate(lines, 1) if line]
    bare = [number for number, line in filled if "|" not in line]
    if len(bare) > len(filled) / 2 or not filled:
        return Sentences(str(path), None, lines)
    if bare:
        raise JaxsltError(f"{path}, line {bare[0]} has no id, but others do. Write id|sentence.")
    texts: dict[str, str] = {}
    for number, line in filled:
        name, text = (part.strip() for part in line.split("|", 1))
        if name in texts:
            raise JaxsltError(f"{path}, line {number}: the id {name} appears twice. Remove one.")
        texts[name] = text
    return Sentences(str(path), list(texts), list(texts.values()))


def read_references(paths: Sequence[Path], config: DataConfig) -> Sentences:
    """From a file of sentences or a manifest. Unlike a hypothesis, none may be empty."""
    path = paths[0]
    if bundles.is_bundle(path):
        references = Sentences.of(str(path), [clip for clip, _ in bundles.read_bundle(path)])
    elif path.suffix.lower() in (".tsv", ".csv", ".jsonl", ".xlsx"):
        rows = read_manifest(path, None, config.columns)
        references = Sentences.of(str(path), [clip for clip, _ in rows])
    else:
        references = read_sentences(path)
    texts = list(references.texts)
    while references.ids is None and texts and not texts[-1]:
        texts.pop()
    if not texts or not all(texts):
        where = f"sentence {texts.index('') + 1}" if texts else "the file"
        raise JaxsltError(f"{references.name}: {where} is empty. Every reference needs words.")
    return dataclasses.replace(references, texts=texts)


def align(hypotheses: Sentences, references: Sentences) -> list[str]:
    """The hypotheses in the references' order: by id where both have ids, else line by line."""
    if hypotheses.ids is None or references.ids is None:
        count = len(references.texts)
        if len(hypotheses.texts) < count or any(hypotheses.texts[count:]):
            raise JaxsltError(
                f"{hypotheses.name} has {len(hypotheses.texts)} lines, but {references.name} has "
                f"{count}. Without ids they must match line by line."
            )
        return hypotheses.texts[:count]
    by_id, wanted = dict(zip(hypotheses.ids, hypotheses.texts, strict=True)), set(references.ids)
    unmatched = {
        references.name: [name for name in references.ids if name not in by_id],
        hypotheses.name: [name for name in hypotheses.ids if name not in wanted],
    }
    if any(unmatched.values()):
        parts = (f"Only in {file}: {listing(ids)}." for file, ids in unmatched.items() if ids)
        raise JaxsltError(f"The ids do not match. {' '.join(parts)}")
    return [by_id[name] for name in references.ids]
