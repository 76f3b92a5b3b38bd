"""Files of sentences, with ids or in the references' order.

Lines that may mean two things are refused, with the option that settles it.
"""

import collections
import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxslt.config.schema import DataConfig
from jaxslt.data.clips import Clip
from jaxslt.data.formats import pickles
from jaxslt.data.formats.manifests import is_manifest, of_split, read_manifest
from jaxslt.data.formats.tables import column_name
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_lines

Match = Literal["auto", "id", "order"]

_WHOLE = "If each line is one whole sentence, add --match order."
_QUOTED = r'"(?:[^"]|"")*"'
_LABEL = r"(?:^|[,;|\t] *)({}) ?(?::(?: +|$)|=)"  # As in "sample: 7, prediction: …".
_NOTED = re.compile(r"(\d\.\d+(e-?\d+)?\]?|\(\S*\d\S*\))$").search  # As in "… [0.93]".
_OUTPUTS = "hyps?|hypothes[ie]s|pred|predictions?|refs?|references?|ground_truth"
_TEXTS = f"{_OUTPUTS}|text|sentence|translation|output"
_HEADER = (
    rf"{_OUTPUTS}|(\w*id|\w*name|file|path|video|clip|sample|{_TEXTS}|) (.* )?({_TEXTS})( .*)?"
)
# How an id looks before each separator that sentences hold too.
_IDS = {
    ",": r"[!-+\--~]+(?=,\S)|\S*\d\S*(?=, )",
    ";": r"[!-:<-~]+(?=;\S)|\S*\d\S*(?=; )",
    ": ": r"\S*\d\S*(?=: )",
    " ": r"[!-~]*\d[!-~]*(?= )",
}


class Sentences(NamedTuple):
    name: str
    ids: list[str] | None
    texts: list[str]
    notes: tuple[str, ...] = ()  # What was left out of the file's lines.
    wordy: bool = False  # The ids may be the sentences' first words, unless another file has them.

    @classmethod
    def of(cls, name: str, clips: Sequence[Clip]) -> "Sentences":
        return cls(name, [clip.id for clip in clips], [clip.text for clip in clips])


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    return "".join(f"{name}|{text}\n" for name, text in zip(ids, texts, strict=True))


def read_sentences(
    path: Path, match: Match = "auto", field: int | None = None, references: Sentences | None = None
) -> Sentences:
    """`field` counts from 1. Their references show what in hypotheses is an id and what is text."""
    return _File(path, match, field, references).sentences()


def _most(test: Callable[[str], object], texts: Iterable[str], share: float = 0.5) -> bool:
    passed = [bool(test(text)) for text in texts]
    return sum(passed) > share * len(passed)


def _is_wordy(name: str) -> bool:
    return not re.search(r"^[!-~]*$|\d|_", name)


def _unquoted(cells: Sequence[str], special: str) -> list[str]:
    """Spreadsheets quote every cell, or those with a `special` character or a quote. Other quotes
    are the sentence's own."""
    is_quoted = re.compile(_QUOTED).fullmatch
    every = len(cells) > 1 and all(map(is_quoted, filter(None, cells)))

    def is_added(cell: str) -> bool:
        return every or (bool(special) and any(each in cell[1:-1] for each in f'{special}"'))

    return [c[1:-1].replace('""', '"') if is_quoted(c) and is_added(c) else c for c in cells]


class _File:
    def __init__(
        self, path: Path, match: Match, field: int | None, references: Sentences | None
    ) -> None:
        self.path, self.match, self.field = path, match, field
        self.flag = "--field" if references else "--reference-field"
        self.known = references or Sentences("", None, [])
        self.lines = {number: line.strip(" ") for number, line in enumerate(read_lines(path), 1)}
        self.notes: list[str] = []
        self.labelled = False

    @property
    def filled(self) -> dict[int, str]:
        return {number: line for number, line in self.lines.items() if line.strip("|\t,; ")}

    def sentences(self) -> Sentences:
        ids, texts = None, list(self.lines.values())
        guessing = self.match == "auto" and not self.field
        if self.filled and (self.match != "order" or self.field):
            if re.match(r'\s*[\[{]\s*[\[{"]', "".join(texts)):
                raise JaxsltError(f"{self.path} looks like JSON. Write id|sentence. {_WHOLE}")
            separator = self._drop_header()
            if guessing and len(self.filled) > 1 and _most(_NOTED, self.filled.values(), 0.9):
                raise JaxsltError(
                    f"{self.path}: the lines end in a score or an id, as in {max(texts)[-200:]!r}. "
                    f"Remove it, or name the sentence's field, as in {self.flag} 2. If it is part "
                    "of the sentence, add --match id, or --match order where there are no ids."
                )
            self._labels_to_tabs()
            if separator := separator or self._separator():
                ids, texts = self._split(separator)
            else:
                texts = _unquoted([*self.lines.values()], "," * is_manifest(self.path))
        texts, wordy = (
            [" ".join(x.split()) for x in texts],
            guessing and _most(_is_wordy, ids or ()),
        )
        return Sentences(str(self.path), ids, texts, tuple(self.notes), wordy)

    def _drop_header(self) -> str | None:
        """Returns the separator that the header shows."""
        number, line = next(iter(self.filled.items()))
        if not re.fullmatch(_HEADER, " ".join(map(column_name, re.split("[|\t,;]", line)))):
            return None
        self.lines = {other: rest for other, rest in self.lines.items() if other > number}
        self.notes.append(f"line {number} is a header")
        return next((character for character in line if character in "|\t,;"), None)

    def _labels_to_tabs(self) -> None:
        """A label that nearly every line has, and the references have not, starts a field."""

        def labels(lines: Iterable[str]) -> list[str]:
            found = [set(re.findall(_LABEL.format(r"[^\W\d][\w -]{0,30}?"), x)) for x in lines]
            counts = collections.Counter(label for each in found for label in each)
            return sorted(label for label, count in counts.items() if count > 0.9 * len(found))

        own = [x for x in labels(self.filled.values()) if x not in labels(self.known.texts)]
        if len(own) * len(self.filled) < 2:
            return
        for label in own:
            pattern = re.compile(_LABEL.format(re.escape(label)))
            self.lines = {n: pattern.sub("\t", line, count=1) for n, line in self.lines.items()}
        self.lines = {number: line.removeprefix("\t") for number, line in self.lines.items()}
        self.notes.append(f"the labels ({listing(own)}) are left out")
        self.labelled = True

    def _separator(self) -> str | None:
        """What ends each line's id, if the lines have ids."""
        lines, known = [line.lstrip() for line in self.filled.values()], set(self.known.ids or ())

        def heads(separator: str) -> list[str]:
            return [f"{line} ".partition(separator)[0].strip('" ') for line in lines]

        for separator in ("|", "\t", *_IDS):
            if _most(known.__contains__, heads(separator)):
                return separator
        for separator in "|\t":
            if _most(re.compile(f"[^|\t]*[{separator}]").match, lines):
                # A bar can be a full stop, and a spreadsheet's empty column leaves tabs.
                ending = re.compile(r"[^|\t]*(\t+|\|( .*\|)?)").fullmatch
                ends = _most(ending, lines) or _most(lambda x: "|" in x, self.known.texts)
                is_text = self.match != "id" and ends and _most(_is_wordy, heads(separator))
                return None if is_text and not self.field else separator
        for separator, pattern in _IDS.items():
            found = {start[0] for line in lines if (start := re.match(pattern, f"{line[:300]} "))}
            if len(found) > max(1, 0.9 * len(lines)):
                if self.match == "id" or self.field:
                    return separator
                raise JaxsltError(
                    f"{self.path}: the lines start with what may be ids, such as {min(found)}. "
                    f"If they are, add --match id. {_WHOLE}"
                )
        if self.field and _most(lambda line: "," in line, lines):
            return ","
        if self.match == "id" or (self.field or 1) > 1:
            raise JaxsltError(f"{self.path} has no ids or fields. Write id|sentence. {_WHOLE}")
        return None

    def _split(self, separator: str) -> tuple[list[str] | None, list[str]]:
        lines, mark = self.filled, re.escape(separator)
        # Then all that follows the id is the sentence.
        whole = self.match == "id" or separator in (" ", ": ")
        if separator == "|":
            whole |= _most(lambda text: "|" in text, self.known.texts)
            whole |= _most(re.compile(r"[^|]*\S\|\S.* \|").fullmatch, lines.values())
        if not whole and all(x.count(separator) > 1 and x[-1] == separator for x in lines.values()):
            lines = {number: line[:-1] for number, line in lines.items()}
            self.notes += ["the | that ends every line is left out"] * (separator == "|")
        cell = re.compile(f"(?:^|{mark})( *{_QUOTED} *(?={mark}|$)|.*?(?={mark}|$))")
        rows = {
            number: cell.findall(line + " " * (" " in separator)) for number, line in lines.items()
        }
        if not (whole or self.field):
            self._refuse_further_fields(rows, separator)
        texts: dict[str, str] = {}
        for number, cells in rows.items():
            where, name = f"{self.path}, line {number}", cells[0].strip('" ')
            if self.field and len(cells) < self.field:
                raise JaxsltError(f"{where} has no field {self.field}. Check {self.flag}.")
            text = (cells[self.field - 1] if self.field else separator.join(cells[1:])).strip()
            if self.field == 1 or self.match == "order":
                name = str(number)
            elif not name or (len(cells) < 2 and name not in (self.known.ids or ())):
                raise JaxsltError(f"{where} has no id, but others do. Write id|sentence. {_WHOLE}")
            elif name in texts:
                raise JaxsltError(f"{where}: the id {name} appears twice. Remove one. {_WHOLE}")
            texts[name] = text
        self.notes += [f"field {self.field} is the sentence"] * bool(self.field)
        special = "" if self.labelled else separator.strip(": ").replace("\t", "\t,")
        ids = None if self.field == 1 or self.match == "order" else list(texts)
        return ids, _unquoted([*texts.values()], special)

    def _refuse_further_fields(self, rows: dict[int, list[str]], separator: str) -> None:
        """Sentences hold a comma and a space often, a bar now and then, and never a tab."""
        further = [
            number
            for number, cells in rows.items()
            if any(cell.strip() and (separator in "|\t" or cell[0] != " ") for cell in cells[2:])
        ]
        if len(further) > (0 if separator == "\t" else len(rows) / 2):
            raise JaxsltError(
                f"{self.path}, line {further[0]} has {len(rows[further[0]])} fields: "
                f"{self.lines[further[0]][:200]!r}. Name the sentence's, as in {self.flag} 2. "
                "If all that follows the id is the sentence, add --match id."
            )


def read_references(
    paths: Sequence[Path],
    config: DataConfig,
    split: str | None = None,
    match: Match = "auto",
    field: int | None = None,
) -> Sentences:
    """From a manifest, whatever its name, or from a file of sentences."""
    path, clips = paths[0], []
    if not field or pickles.is_one(path):
        with contextlib.suppress(*[] if is_manifest(path) else [JaxsltError]):
            rows = of_split(read_manifest(path, None, config.columns), split, path)
            clips = [clip for clip, _ in rows]
    if any(clip.text for clip in clips) or (clips and pickles.is_one(path)):
        return as_references(Sentences.of(str(path), clips))
    return read_reference_lines(path, match, field)


def read_reference_lines(path: Path, match: Match, field: int | None) -> Sentences:
    """Read a file of reference sentences. Empty lines at its end are left out."""
    found = read_sentences(path, match, field)
    while found.ids is None and found.texts and not found.texts[-1]:
        found.texts.pop()
    return as_references(found)


def as_references(sentences: Sentences) -> Sentences:
    """Unlike a hypothesis, none may be empty."""
    name, ids, texts = sentences[:3]
    if not texts or not all(texts):
        where = f"sentence {texts.index('') + 1}" if texts else "the file"
        raise JaxsltError(f"{name}: {where} is empty. Every reference needs words.")
    if twice := [each for each, count in collections.Counter(ids).items() if count > 1]:
        raise JaxsltError(f"{name}: the id {twice[0]} appears twice. Remove one.")
    return sentences


def align(hypotheses: Sentences, references: Sentences) -> tuple[list[str], str]:
    """The hypotheses in the references' order, and a sentence on how they were matched."""
    both, count = (hypotheses, references), len(references.texts)
    notes = "".join(f" In {each.name}, {note}." for each in both for note in each.notes)
    if hypotheses.ids is None or references.ids is None:
        if wordy := next((each for each in both if each.wordy and each.ids), None):
            raise JaxsltError(
                f"{wordy.name}: {(wordy.ids or [])[0]!r}, before a | or tab, may be an id or "
                f"words. Name the sentence's field with --{'reference-' * (wordy is references)}"
                f"field N. {_WHOLE}"
            )
        if len(hypotheses.texts) < count or any(hypotheses.texts[count:]):
            raise JaxsltError(
                f"{hypotheses.name} has {len(hypotheses.texts)} lines, but {references.name} has "
                f"{count}. Without ids they must match line by line."
            )
        return hypotheses.texts[:count], f"Matched {count:,} sentences by their order.{notes}"
    by_id, wanted = dict(zip(hypotheses.ids, hypotheses.texts, strict=True)), set(references.ids)
    unmatched = {
        references.name: [name for name in references.ids if name not in by_id],
        hypotheses.name: [name for name in hypotheses.ids if name not in wanted],
    }
    if any(unmatched.values()):
        parts = (f"Only in {file}: {listing(ids)}." for file, ids in unmatched.items() if ids)
        raise JaxsltError(f"The ids do not match. {' '.join(parts)} {_WHOLE}")
    how = f"Matched {count:,} sentences by id, such as {references.ids[0]}.{notes}"
    return [by_id[name] for name in references.ids], how
