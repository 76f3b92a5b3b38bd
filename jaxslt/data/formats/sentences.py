"""Files of sentences, with ids or in the references' order.

A file in jaxslt's own format, `id|sentence`, is read exactly. In any other file, the reader looks
for a header, labels, ids and further fields. Lines that may mean two things are refused, and the
error names the option that settles it.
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

_ORDER_ADVICE = 'If each line is one whole sentence, add `match="order"`.'
_QUOTED = r'"(?:[^"]|"")*"'
_LABEL = r"(?:^|[,;|\t] *)({}) ?(?::(?: +|$)|=)"  # As in "sample: 7, prediction: …".
_ENDS_IN_NOTE = re.compile(r"(\d\.\d+(e-?\d+)?\]?|\(\S*\d\S*\))$").search  # As in "[0.93]".
_OUTPUTS = "hyps?|hypothes[ie]s|pred|predictions?|refs?|references?|ground_truth"
_TEXTS = f"{_OUTPUTS}|text|sentence|translation|output"
_HEADER = (
    rf"{_OUTPUTS}|(\w*id|\w*name|file|path|video|clip|sample|{_TEXTS}|) (.* )?({_TEXTS})( .*)?"
)
_PLAIN_ID = r'[^\s="]+'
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
    notes: tuple[str, ...] = ()  # What the user should know about how the lines were read.
    ids_may_be_words: bool = False  # Then they count as ids only if the other file has ids too.

    @classmethod
    def of(cls, name: str, clips: Sequence[Clip]) -> "Sentences":
        return cls(name, [clip.id for clip in clips], [clip.text for clip in clips])


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    return "".join(f"{name}|{text}\n" for name, text in zip(ids, texts, strict=True))


def read_sentences(
    path: Path, match: Match = "auto", field: int | None = None, references: Sentences | None = None
) -> Sentences:
    """`field` counts from 1. Their references show what in hypotheses is an id and what is text."""
    return _SentenceFile(path, match, field, references).sentences()


def _most(test: Callable[[str], object], texts: Iterable[str], share: float = 0.5) -> bool:
    passed = [bool(test(text)) for text in texts]
    return sum(passed) > share * len(passed)


def _looks_like_words(name: str) -> bool:
    return not re.search(r"^[!-~]*$|\d|_", name)


def _has_bar(text: str) -> bool:
    return "|" in text


def _is_header(line: str) -> bool:
    return bool(re.fullmatch(_HEADER, " ".join(map(column_name, re.split("[|\t,;]", line)))))


def _unquoted(cells: Sequence[str], special: str) -> list[str]:
    """Remove the quotes that a spreadsheet added, and keep a sentence's own.

    Spreadsheets quote every cell, or else those that hold a `special` character or a quote.
    """
    is_quoted = re.compile(_QUOTED).fullmatch
    every = len(cells) > 1 and all(map(is_quoted, filter(None, cells)))

    def is_added(cell: str) -> bool:
        return every or (bool(special) and any(each in cell[1:-1] for each in f'{special}"'))

    return [c[1:-1].replace('""', '"') if is_quoted(c) and is_added(c) else c for c in cells]


class _SentenceFile:
    def __init__(
        self, path: Path, match: Match, field: int | None, references: Sentences | None
    ) -> None:
        self.path, self.match, self.field = path, match, field
        self.option = "field" if references else "reference_field"
        self.known = references or Sentences("", None, [])
        self.lines = {number: line.strip(" ") for number, line in enumerate(read_lines(path), 1)}
        self.notes: list[str] = []
        self.labelled = False

    @property
    def filled(self) -> dict[int, str]:
        return {number: line for number, line in self.lines.items() if line.strip("|\t,; ")}

    def sentences(self) -> Sentences:
        """Return the file's sentences. The strict format is tried first."""
        if strict := self._in_strict_format():
            ids, texts = strict
        elif self.filled and (self.match != "order" or self.field):
            ids, texts = self._in_another_format()
        else:
            ids, texts = None, list(self.lines.values())
        texts = [" ".join(text.split()) for text in texts]
        doubtful = self._is_guessing and _most(_looks_like_words, ids or ())
        return Sentences(str(self.path), ids, texts, tuple(self.notes), doubtful)

    @property
    def _is_guessing(self) -> bool:
        return self.match == "auto" and not self.field

    def _in_strict_format(self) -> tuple[list[str] | None, list[str]] | None:
        """Return the ids and the unchanged sentences if every line is `id|sentence`, or else None.

        This is the format that `format_lines` writes. Its ids must be those of the references, or
        where those have none, they must look like ids.
        """
        lines = [line for line in self.lines.values() if line.strip()]
        if self.match == "order" or self.field or not lines or not all("|" in x for x in lines):
            return None
        ids, texts = ([line.split("|", 1)[side] for line in lines] for side in (0, 1))
        if self.known.ids:
            are_ids = set(ids) <= set(self.known.ids)
        else:
            are_plain = all(re.fullmatch(_PLAIN_ID, x) and not _looks_like_words(x) for x in ids)
            are_ids = are_plain and not _is_header(lines[0])
        if not are_ids or len(set(ids)) < len(ids):
            return None
        # A further bar on most lines starts another field, unless the references have bars too.
        if self._is_guessing and _most(_has_bar, texts) and not _most(_has_bar, self.known.texts):
            return None
        if len(texts) > 1 and self._is_guessing:
            if labels := self._own_labels(texts):
                self.notes.append(f"what may be labels ({listing(labels)}) stay in the sentences")
            if _most(_ENDS_IN_NOTE, texts, 0.9) and not _most(_ENDS_IN_NOTE, self.known.texts):
                self.notes.append("what may be a score stays at the end of each sentence")
        return ids, texts

    def _in_another_format(self) -> tuple[list[str] | None, list[str]]:
        """Return the ids, if there are any, and the sentences without header, labels and quotes."""
        lines = list(self.lines.values())
        if re.match(r'\s*[\[{]\s*[\[{"]', "".join(lines)):
            raise JaxsltError(f"{self.path} looks like JSON. Write id|sentence. {_ORDER_ADVICE}")
        separator = self._drop_header()
        filled = self.filled.values()
        if self._is_guessing and len(filled) > 1 and _most(_ENDS_IN_NOTE, filled, 0.9):
            raise JaxsltError(
                f"{self.path}: the lines end in a score or an id, as in {max(lines)[-200:]!r}. "
                f"Remove it, or name the sentence's field, as in `{self.option}=2`. If it is part "
                'of the sentence, add `match="id"`, or `match="order"` where there are no ids.'
            )
        self._labels_to_tabs()
        if separator := separator or self._separator():
            return self._split(separator)
        return None, _unquoted([*self.lines.values()], "," if is_manifest(self.path) else "")

    def _drop_header(self) -> str | None:
        """Remove a header line, and return the separator that it shows."""
        number, line = next(iter(self.filled.items()))
        if not _is_header(line):
            return None
        self.lines = {other: rest for other, rest in self.lines.items() if other > number}
        self.notes.append(f"line {number} is a header")
        return next((character for character in line if character in "|\t,;"), None)

    def _own_labels(self, texts: Iterable[str]) -> list[str]:
        """Return the labels ("hyp: ") that nearly all texts have, unless the references do too."""

        def labels(lines: Iterable[str]) -> list[str]:
            found = [set(re.findall(_LABEL.format(r"[^\W\d][\w -]{0,30}?"), x)) for x in lines]
            counts = collections.Counter(label for each in found for label in each)
            return sorted(label for label, count in counts.items() if count > 0.9 * len(found))

        return [label for label in labels(texts) if label not in labels(self.known.texts)]

    def _labels_to_tabs(self) -> None:
        """Replace each of the file's own labels by a tab, so that it starts a field."""
        own = self._own_labels(self.filled.values())
        if len(own) * len(self.filled) < 2:
            return
        for label in own:
            pattern = re.compile(_LABEL.format(re.escape(label)))
            self.lines = {n: pattern.sub("\t", line, count=1) for n, line in self.lines.items()}
        self.lines = {number: line.removeprefix("\t") for number, line in self.lines.items()}
        self.notes.append(f"the labels ({listing(own)}) are left out")
        self.labelled = True

    def _separator(self) -> str | None:
        """Return the text that ends each line's id, if the lines have ids."""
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
                ends = _most(ending, lines) or _most(_has_bar, self.known.texts)
                is_text = self.match != "id" and ends and _most(_looks_like_words, heads(separator))
                return None if is_text and not self.field else separator
        for separator, pattern in _IDS.items():
            found = {start[0] for line in lines if (start := re.match(pattern, f"{line[:300]} "))}
            if len(found) > max(1, 0.9 * len(lines)):
                if self.match == "id" or self.field:
                    return separator
                raise JaxsltError(
                    f"{self.path}: the lines start with what may be ids, such as {min(found)}. "
                    f'If they are, add `match="id"`. {_ORDER_ADVICE}'
                )
        if self.field and _most(lambda line: "," in line, lines):
            return ","
        if self.match == "id" or (self.field or 1) > 1:
            raise JaxsltError(
                f"{self.path} has no ids or fields. Write id|sentence. {_ORDER_ADVICE}"
            )
        return None

    def _split(self, separator: str) -> tuple[list[str] | None, list[str]]:
        lines, mark = self.filled, re.escape(separator)
        # `whole` says that all that follows the id is the sentence.
        whole = self.match == "id" or separator in (" ", ": ")
        if separator == "|":
            whole |= _most(_has_bar, self.known.texts)
            whole |= _most(re.compile(r"[^|]*\S\|\S.* \|").fullmatch, lines.values())
        if not whole and all(x.count(separator) > 1 and x[-1] == separator for x in lines.values()):
            lines = {number: line[:-1] for number, line in lines.items()}
            if separator == "|":
                self.notes.append("the | that ends every line is left out")
        cell = re.compile(f"(?:^|{mark})( *{_QUOTED} *(?={mark}|$)|.*?(?={mark}|$))")
        # A line with an empty sentence has lost the space that ends its separator.
        padding = " " if " " in separator else ""
        rows = {number: cell.findall(line + padding) for number, line in lines.items()}
        if not (whole or self.field):
            self._refuse_further_fields(rows, separator)
        texts: dict[str, str] = {}
        for number, cells in rows.items():
            where, name = f"{self.path}, line {number}", cells[0].strip('" ')
            if self.field and len(cells) < self.field:
                raise JaxsltError(f"{where} has no field {self.field}. Check `{self.option}=`.")
            text = (cells[self.field - 1] if self.field else separator.join(cells[1:])).strip()
            if self.field == 1 or self.match == "order":
                name = str(number)
            elif not name or (len(cells) < 2 and name not in (self.known.ids or ())):
                raise JaxsltError(
                    f"{where} has no id, but others do. Write id|sentence. {_ORDER_ADVICE}"
                )
            elif name in texts:
                raise JaxsltError(
                    f"{where}: the id {name} appears twice. Remove one. {_ORDER_ADVICE}"
                )
            texts[name] = text
        if self.field:
            self.notes.append(f"field {self.field} is the sentence")
        special = "" if self.labelled else separator.strip(": ").replace("\t", "\t,")
        ids = None if self.field == 1 or self.match == "order" else list(texts)
        return ids, _unquoted([*texts.values()], special)

    def _refuse_further_fields(self, rows: dict[int, list[str]], separator: str) -> None:
        """Refuse lines that seem to have more fields after the sentence.

        Sentences hold a comma and a space often, a bar now and then, and never a tab.
        """
        further = [
            number
            for number, cells in rows.items()
            if any(cell.strip() and (separator in "|\t" or cell[0] != " ") for cell in cells[2:])
        ]
        if len(further) > (0 if separator == "\t" else len(rows) / 2):
            raise JaxsltError(
                f"{self.path}, line {further[0]} has {len(rows[further[0]])} fields: "
                f"{self.lines[further[0]][:200]!r}. Name the sentence's, as in `{self.option}=2`. "
                'If all that follows the id is the sentence, add `match="id"`.'
            )


def read_references(
    paths: Sequence[Path],
    config: DataConfig,
    split: str | None = None,
    match: Match = "auto",
    field: int | None = None,
) -> Sentences:
    """Read references from a manifest, whatever its name, or from a file of sentences."""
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
    name, ids, texts = sentences.name, sentences.ids, sentences.texts
    if not texts or not all(texts):
        where = f"sentence {texts.index('') + 1}" if texts else "the file"
        raise JaxsltError(f"{name}: {where} is empty. Every reference needs words.")
    if twice := [each for each, count in collections.Counter(ids).items() if count > 1]:
        raise JaxsltError(f"{name}: the id {twice[0]} appears twice. Remove one.")
    return sentences


def align(hypotheses: Sentences, references: Sentences) -> tuple[list[str], str]:
    """Put the hypotheses in the references' order, and say how they were matched."""
    both, count = (hypotheses, references), len(references.texts)
    notes = "".join(f" In {each.name}, {note}." for each in both for note in each.notes)
    if hypotheses.ids is None or references.ids is None:
        for each, option in ((hypotheses, "field"), (references, "reference_field")):
            if each.ids and each.ids_may_be_words:
                raise JaxsltError(
                    f"{each.name}: {each.ids[0]!r}, before a | or tab, may be an id or words. "
                    f"Name the sentence's field with `{option}=N`. {_ORDER_ADVICE}"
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
        raise JaxsltError(f"The ids do not match. {' '.join(parts)} {_ORDER_ADVICE}")
    how = f"Matched {count:,} sentences by id, such as {references.ids[0]}.{notes}"
    return [by_id[name] for name in references.ids], how
