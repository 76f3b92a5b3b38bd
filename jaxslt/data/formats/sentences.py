"""Files of sentences: `id|sentence` lines, or plain lines in the references' order."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxslt.config.schema import DataConfig
from jaxslt.data.clips import Clip
from jaxslt.data.formats import datasets
from jaxslt.data.formats.manifests import read_manifest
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
    """Lines have ids if most have a | or a tab."""
    lines = [line.strip(" ") for line in read_lines(path)]
    filled = [line for line in lines if line.strip("|\t")]
    for separator in "|\t":
        if sum(separator in line.lstrip() for line in filled) > len(filled) / 2:
            return _with_ids(str(path), lines, separator)
    return Sentences(str(path), None, [" ".join(line.split()) for line in lines])


def _with_ids(file: str, lines: Sequence[str], separator: str) -> Sentences:
    rows = {n: line for n, line in enumerate(lines, 1) if line.strip().strip(separator)}
    if all(line.count(separator) > 1 and line.endswith(separator) for line in rows.values()):
        rows = {number: line[:-1] for number, line in rows.items()}
    texts: dict[str, str] = {}
    for number, line in rows.items():
        name, found, text = line.partition(separator)
        name, text = name.strip(), " ".join(text.split())
        if not (found and name):
            raise JaxsltError(f"{file}, line {number} has no id, but others do. Write id|sentence.")
        # A spreadsheet quotes every cell, or those that hold its separator.
        if name[0] == '"' or (separator in text and text[0] == '"'):
            name, text = (cell.removeprefix('"').removesuffix('"') for cell in (name, text))
            text = text.replace('""', '"')
        if name in texts:
            raise JaxsltError(f"{file}, line {number}: the id {name} appears twice. Remove one.")
        texts[name] = text
    return Sentences(file, list(texts), list(texts.values()))


def _matching_ids(plain: Sentences, other: Sentences) -> Sentences:
    """A comma or a semicolon ends an id only where the other file has that id."""
    known = set(other.ids or ())
    for separator in ",;" if plain.ids is None else "":
        starts = (line.partition(separator)[0].strip('" ') for line in plain.texts)
        if sum(start in known for start in starts) > len(plain.texts) / 2:
            return _with_ids(plain.name, plain.texts, separator)
    return plain


def read_references(paths: Sequence[Path], config: DataConfig) -> Sentences:
    """From a file of sentences or a manifest. Unlike a hypothesis, none may be empty."""
    path = paths[0]
    if datasets.is_bundle(path):
        references = Sentences.of(str(path), [clip for clip, _ in datasets.read_bundle(path)])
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
    hypotheses = _matching_ids(hypotheses, references)
    if _matching_ids(references, hypotheses).ids != references.ids:
        raise JaxsltError(f"{references.name} has ids before a , or ;. Write id|sentence.")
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
