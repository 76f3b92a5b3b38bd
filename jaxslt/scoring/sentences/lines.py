"""Reads files without a header, in which each line has one sentence and perhaps an id.

Each line is read by itself. The other lines can make the file doubtful, so that it is refused,
but they never change what a line means.
"""

import re

from jaxslt.data.manifests import tables
from jaxslt.errors import JaxsltError
from jaxslt.scoring.sentences import fields
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, SentenceFile, Sentences

# The forms in which a line's id is read without an option. A bar after a space ends no id, because
# it may be a full stop, as in Hindi. Nor does a last tab after several words: a spreadsheet's
# empty column leaves one.
_FORMS_WITH_IDS = {
    "Uni-Sign": re.compile(r"sample: (.+?), (?:prediction|ground-truth):(.*)"),
    "id|sentence": re.compile(r'(?!")([^|\t]*[^|\s])\|(.*)'),
    "id, tab, sentence": re.compile(r"([^|\t]+(?=\t.*\S)|[^|\s]+(?=\t$))\t(.*)"),
}
_QUOTED = r'"(?:[^"]|"")*"'
# A first word that may be an id: it has a digit, or a separator follows it.
_POSSIBLE_ID = re.compile(r"[!-~]+?(?=[,;]\S|[,;]$| *\|)|(?=[!-~]*\d)[!-~]+(?= |$)")
_SCORE_OR_ID_AT_END = re.compile(r"(\d\.\d+(e-?\d+)?\]?|\(\S*\d\S*\))$")  # As in "[0.93]".


def read_lines(file: SentenceFile) -> Sentences:
    """Return the sentences of a file's lines, with their ids if they have some."""
    if file.has_whole_lines:
        return Sentences(str(file.path), None, file.lines)
    if file.field or file.match == "id":
        return _read_fields(file)
    forms = {number: _form_of(line) for number, line in file.filled_lines.items()}
    first = next(iter(forms), 0)
    if other := next((number for number in forms if forms[number] != forms[first]), None):
        raise JaxsltError(
            f"{file.path}: line {first} has the form '{forms[first]}', but line {other} has the "
            f"form '{forms[other]}'. {_id_advice(file)} {ORDER_ADVICE}"
        )
    if forms and forms[first] in _FORMS_WITH_IDS:
        return _read_form(file, forms[first])
    _refuse_possible_ids(file)
    _refuse_labels_and_scores(file, list(file.filled_lines.values()))
    if file.suffix in (".csv", ".tsv"):
        return Sentences(str(file.path), None, [_unquoted(line, file) for line in file.lines])
    return Sentences(str(file.path), None, file.lines)


def _form_of(line: str) -> str:
    fitting = (name for name, pattern in _FORMS_WITH_IDS.items() if pattern.fullmatch(line))
    return next(fitting, "sentence")


def _id_advice(file: SentenceFile) -> str:
    return (
        'If the lines of both files start with an id, add `match="id"`. Or give the number of the '
        f"sentence's field, as in `{file.field_option}=2`."
    )


def _read_form(file: SentenceFile, form: str) -> Sentences:
    """Read lines that all have one of the forms with ids."""
    split = _FORMS_WITH_IDS[form].findall
    rows = {number: list(split(line)[0]) for number, line in file.filled_lines.items()}
    texts = [text.strip() for _, text in rows.values()]
    if form == "id, tab, sentence":
        if not any(texts):
            raise JaxsltError(f"{file.path}: no line has a sentence after its tab. {ORDER_ADVICE}")
        _refuse_labels_and_scores(file, texts)
        has_further_fields = any("\t" in text for text in texts)
        rows = {number: _unquoted_row(name, text, file) for number, (name, text) in rows.items()}
    else:
        # Where the references have bars too, one that ends a word is a full stop.
        bars_end_words = any("|" in text for text in file.known.texts)
        further_bar = r"\|\S" if bars_end_words else r"(?<! )\||\|\S"
        has_further_fields = all(re.search(further_bar, text) for text in texts)
    if has_further_fields:
        raise JaxsltError(
            f"{file.path} seems to have more fields than an id and a sentence. {_id_advice(file)}"
        )
    found = _with_ids(file, rows)
    _refuse_doubtful_ids(file, found.ids or [], found.texts)
    return found


def _read_fields(file: SentenceFile) -> Sentences:
    """Read lines of which the user has said that they have ids, or which field is the sentence."""
    rows = {}
    for number, line in file.filled_lines.items():
        if uni_sign := _FORMS_WITH_IDS["Uni-Sign"].fullmatch(line):
            rows[number] = list(uni_sign.groups())
            continue
        separator = _separator(line, file)
        mark = re.escape(separator)
        cells = re.findall(f"(?:^|{mark})( *{_QUOTED} *(?={mark}|$)|.*?(?={mark}|$))", line)
        if file.field and len(cells) < file.field:
            raise JaxsltError(
                f"{file.path}, line {number} has no field {file.field}. "
                f"Check `{file.field_option}=`."
            )
        name = cells[0].strip()
        text = cells[file.field - 1] if file.field else separator.join(cells[1:])
        if name.startswith('"') or separator != "|":  # jaxslt's own lines are never quoted.
            name, text = _unquoted_row(name, text, file)
        rows[number] = [name.removesuffix(":"), text]
    if file.field == 1 or file.match == "order":
        return Sentences(str(file.path), None, [text for _, text in rows.values()])
    return _with_ids(file, rows)


def _separator(line: str, file: SentenceFile) -> str:
    """Return the character that ends a line's first field.

    A tab or a bar comes first, because an id before it may hold commas and spaces. A space ends
    only an id, since a sentence in a numbered field has spaces.
    """
    if file.suffix == ".csv":
        patterns = [r"[|\t,;]"]
    elif file.field:
        patterns = [r"\t|(?<! )\|", r"[,;|]"]
    else:
        patterns = [r"\t|(?<! )\|", r"[,;|]| (?! *\|)"]
    after_quotes = re.sub(f"^{_QUOTED}", "", line)
    for pattern in patterns:
        if found := re.search(pattern, after_quotes):
            return found[0]
    return "|"  # The line has only one field.


def _unquoted_row(name: str, text: str, file: SentenceFile) -> list[str]:
    """Unquote an id and a sentence. A program that quotes the id quotes every cell."""
    return [_unquoted(cell, file, quotes_all=name.startswith('"')) for cell in (name, text)]


def _unquoted(cell: str, file: SentenceFile, quotes_all: bool = False) -> str:
    """Remove the quotes that a spreadsheet puts around a cell, and keep a sentence's own.

    Outside CSV, a spreadsheet quotes either all cells, or those with a separator or a quote.
    """
    cell = cell.strip()
    if not re.fullmatch(_QUOTED, cell):
        return cell
    if quotes_all or file.suffix == ".csv" or re.search('[,;"]', cell[1:-1]):
        return cell[1:-1].replace('""', '"')
    return cell


def _with_ids(file: SentenceFile, rows: dict[int, list[str]]) -> Sentences:
    """Return the sentences of rows, which have an id and a sentence, by their line's number."""
    tables.refuse_totals(list(rows.items()), file.path)
    texts: dict[str, str] = {}
    for number, (name, text) in rows.items():
        if not name or name in texts:
            cause = f"the id {name} appears twice" if name else "the id is empty"
            raise JaxsltError(
                f"{file.path}, line {number}: {cause}. Give each line its own id. {ORDER_ADVICE}"
            )
        texts[name] = text
    return Sentences(str(file.path), list(texts), list(texts.values()))


def _refuse_doubtful_ids(file: SentenceFile, ids: list[str], texts: list[str]) -> None:
    """Refuse ids that may be the first words of sentences, or an id that may start a header."""
    without_digits = [name for name in ids if not re.search(r"\d", name)]
    will_be_matched = file.references is None or file.references.ids is not None
    if not will_be_matched and (words := [name for name in without_digits if " " in name]):
        raise JaxsltError(
            f"{file.path}: {words[0][:80]!r}, before a | or tab, may be an id or words. Give the "
            f"number of the sentence's field with `{file.field_option}=N`. {ORDER_ADVICE}"
        )
    # A header that only the hypotheses have shows when they are matched.
    first_differs = file.references is None and len(ids) > 2 and without_digits == ids[:1]
    if first_differs and " " not in texts[0].strip():
        raise JaxsltError(
            f"{file.path} starts with {ids[0]} and {texts[0]}, which may be a header. If it is, "
            f"delete it. {_id_advice(file)}"
        )


def _refuse_possible_ids(file: SentenceFile) -> None:
    """Refuse plain lines that may have ids, which would be scored as words."""
    lines = list(file.filled_lines.values())
    if not any(re.search(r"[,; ]", line) for line in lines):  # A lone word is the sentence.
        return
    if file.suffix == ".csv":
        have_ids = any(re.search("[,;]", re.sub(_QUOTED, "", line)) for line in lines)
    else:
        starts = {found[0] for found in map(_POSSIBLE_ID.match, lines) if found}
        first_words = {re.split(r"[,;:]? |[,;:|]", line)[0].strip('"') for line in lines}
        have_ids = len(starts) == len(lines) > 1 or first_words <= set(file.known.ids or ())
    if have_ids:
        raise JaxsltError(
            f"{file.path} has no header with known names, and its lines may start with ids, as in "
            f"{lines[0][:80]!r}. {_id_advice(file)} {ORDER_ADVICE}"
        )


def _refuse_labels_and_scores(file: SentenceFile, texts: list[str]) -> None:
    """Refuse sentences that all start with a label such as "hyp: ", or all end in a score."""
    have_scores = all(map(_SCORE_OR_ID_AT_END.search, texts))
    if len(texts) > 1 and (have_scores or all(map(_has_label, texts))):
        raise JaxsltError(
            f"{file.path}: every sentence has a label or a score, as in {texts[0][:200]!r}. "
            'Remove them. If they are part of the sentences, add `match="order"`, or `match="id"` '
            "where there are ids."
        )


def _has_label(text: str) -> bool:
    """Tell whether a text starts with a field's name, as in "id=7" or "Text Hypothesis: "."""
    label = re.match(r"([\w -]+)[:=]", text)
    return label is not None and not fields.KNOWN_NAMES.isdisjoint(label[1].lower().split())
