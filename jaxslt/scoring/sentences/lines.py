"""Other programs' ways of writing one sentence on each line, with a header, labels or an id."""

import re
from collections.abc import Sequence

from jaxslt.data.manifests import tables
from jaxslt.data.manifests.manifests import is_manifest
from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences import fields, headers
from jaxslt.scoring.sentences.sentence_file import (
    LABEL,
    ORDER_ADVICE,
    Sentences,
    Source,
    ends_in_note,
    has_bar,
    looks_like_words,
    most,
    of_lines,
)

_QUOTED = r'"(?:[^"]|"")*"'
# How an id looks before each separator that sentences hold too.
_IDS = {
    ",": r"[!-+\--~]+(?=,\S)|\S*\d\S*(?=, )",
    ";": r"[!-:<-~]+(?=;\S)|\S*\d\S*(?=; )",
    ": ": r"\S*\d\S*(?=: )",
    " ": r"[!-~]*\d[!-~]*(?= )",
}


def read_other_lines(source: Source) -> Sentences:
    """Read a file that is in no named format."""
    return _Lines(source).sentences()


def _unquoted(cells: Sequence[str], special: str) -> list[str]:
    """Remove the quotes that a spreadsheet added, and keep a sentence's own.

    Spreadsheets quote every cell, or else those that hold a `special` character or a quote.
    """
    is_quoted = re.compile(_QUOTED).fullmatch
    every = len(cells) > 1 and all(map(is_quoted, filter(None, cells)))

    def is_added(cell: str) -> bool:
        return every or (bool(special) and any(each in cell[1:-1] for each in f'{special}"'))

    return [c[1:-1].replace('""', '"') if is_quoted(c) and is_added(c) else c for c in cells]


class _Lines:
    """A file's lines by their number, from which a header and labels are taken away in turn."""

    def __init__(self, source: Source) -> None:
        self.source, self.known = source, source.known
        self.path, self.match, self.field = source.path, source.match, source.field
        self.lines = {number: line.strip(" ") for number, line in enumerate(source.lines, 1)}
        self.option = source.field_option
        self.notes: list[str] = []
        self.labelled = False

    @property
    def filled(self) -> dict[int, str]:
        return {number: line for number, line in self.lines.items() if line.strip("|\t,; ")}

    def sentences(self) -> Sentences:
        """Return the ids, if there are any, and the sentences without header, labels and quotes."""
        if not self.filled or self.source.has_whole_lines:
            return Sentences(str(self.path), None, list(self.lines.values()))
        self._drop_title()
        is_quoted = next(iter(self.filled.values())).startswith('"')
        header = self._drop_header()
        names = header.names if header else []
        is_id_and_sentence = len(names) == 2 and not headers.kind_of(names[0]) and names[0]
        if header and header.separator and len(names) > 1 and (is_quoted or not is_id_and_sentence):
            table = tables.read_delimited("\n".join(self.source.lines), {*names} - {""}, self.path)
            return fields.of_table(table, self.source)
        filled = self.filled.values()
        if self.source.is_guessing and len(filled) > 1 and most(ends_in_note, filled, 0.9):
            raise JaxsltError(
                f"{self.path}: the lines end in a score or an id, as in {max(filled)[-200:]!r}. "
                f"Remove it, or name the sentence's field, as in `{self.option}=2`. If it is part "
                'of the sentence, add `match="id"`, or `match="order"` where there are no ids.'
            )
        self._labels_to_tabs()
        ids = None
        if separator := (header.separator if header and len(names) > 1 else self._separator()):
            ids, texts = self._split(separator)
            if header:
                ids, texts = (
                    ids and list(map(tables.unescaped, ids)),
                    list(map(tables.unescaped, texts)),
                )
        else:
            texts = _unquoted([*self.lines.values()], "," if is_manifest(self.path) else "")
        found = of_lines(self.source, ids, texts, self.notes)
        return found._replace(are_glosses=any(map(headers.holds_glosses, names[-1:])))

    def _drop_title(self) -> None:
        """Remove the lines above the header, if there are any."""
        filled = self.filled
        if count := headers.title_length(list(filled.values())):
            header = list(filled)[count]
            self.lines = {number: line for number, line in self.lines.items() if number >= header}

    def _drop_header(self) -> headers.Header | None:
        """Remove the header's line, if there is one, and return the header."""
        number, line = next(iter(self.filled.items()))
        header, name = headers.header_of(list(self.filled.values())), tables.column_name(line)
        if not header and headers.MAY_BE_LONE_HEADER.fullmatch(name) and len(self.filled) > 1:
            if not is_manifest(self.path):
                raise JaxsltError(
                    f"{self.path}, line {number}: {line!r} may be a header or a sentence. "
                    f"If it is a header, delete it. {ORDER_ADVICE}"
                )
            header = headers.Header([name], None)
        if header:
            self.lines = {other: rest for other, rest in self.lines.items() if other > number}
            self.notes.append(f"line {number} is a header")
        return header

    def _labels_to_tabs(self) -> None:
        """Replace each of the file's own labels by a tab, so that it starts a field."""
        own = self.source.own_labels(self.filled.values())
        if len(own) * len(self.filled) < 2:
            return
        for label in own:
            pattern = re.compile(LABEL.format(re.escape(label)))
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
            if most(known.__contains__, heads(separator)):
                return separator
        for separator in "|\t":
            if most(re.compile(f"[^|\t]*[{separator}]").match, lines):
                # A bar can be a full stop, and a spreadsheet's empty column leaves tabs.
                ending = re.compile(r"[^|\t]*(\t+|\|( .*\|)?)").fullmatch
                ends = most(ending, lines) or most(has_bar, self.known.texts)
                is_text = self.match != "id" and ends and most(looks_like_words, heads(separator))
                return None if is_text and not self.field else separator
        for separator, pattern in _IDS.items():
            found = {start[0] for line in lines if (start := re.match(pattern, f"{line[:300]} "))}
            if len(found) > max(1, 0.9 * len(lines)):
                if self.match == "id" or self.field:
                    return separator
                raise JaxsltError(
                    f"{self.path}: the lines start with what may be ids, such as {min(found)}. "
                    f'If they are, add `match="id"`. {ORDER_ADVICE}'
                )
        if self.field and most(lambda line: "," in line, lines):
            return ","
        if self.match == "id" or (self.field or 1) > 1:
            raise JaxsltError(
                f"{self.path} has no ids or fields. Write id|sentence. {ORDER_ADVICE}"
            )
        return None

    def _split(self, separator: str) -> tuple[list[str] | None, list[str]]:
        lines, mark = self.filled, re.escape(separator)
        # `whole` says that all that follows the id is the sentence.
        whole = self.match == "id" or separator in (" ", ": ")
        if separator == "|":
            whole |= most(has_bar, self.known.texts)
            whole |= most(re.compile(r"[^|]*\S\|\S.* \|").fullmatch, lines.values())
        if not whole and all(x.count(separator) > 1 and x[-1] == separator for x in lines.values()):
            lines = {number: line[:-1] for number, line in lines.items()}
            if separator == "|":
                self.notes.append("the | that ends every line is left out")
        cell = re.compile(f"(?:^|{mark})( *{_QUOTED} *(?={mark}|$)|.*?(?={mark}|$))")
        # A line with an empty sentence has lost the space that ends its separator.
        padding = " " if " " in separator else ""
        rows = {number: cell.findall(line + padding) for number, line in lines.items()}
        tables.refuse_totals(list(rows.items()), self.path)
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
                    f"{where} has no id, but others do. Write id|sentence. {ORDER_ADVICE}"
                )
            elif name in texts:
                raise JaxsltError(
                    f"{where}: the id {name} appears twice. Remove one. {ORDER_ADVICE}"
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
