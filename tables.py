"""Reading tables: WikiBio's .box, JSON and JSON Lines, CSV and its relatives. docs/own-tables.md has the rules."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice, pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple

from console import InputError, note
from files import file_name, read_text

Table = dict[str, str]  # attribute -> value, in order, without empty values
Record = Mapping[str, Any]  # a table as a user writes it: any headers, numbers, None
_Cells = tuple[int, list[str]]  # the line on which a row starts, and its cells
_Warn = Callable[[str, str], None]  # takes a place and a doubt

MAX_CELL = 100_000  # characters
MAX_ATTRIBUTES = 2_000
MAX_NESTING = 10

# What programs write in an empty cell. Letter case counts, as Nan and Null are names.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "None", "\\N"}
_ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1")  # the headers that pandas and R give them
_NOT_OURS = {  # how such a file starts
    "HTML": r"(?i:<(!doctype|!--|html|head|meta|style|body|div|h\d|p|table|tr)\b|MIME-Version:)",
    "XML or HTML": r"<\?xml|<\w[^>\n]*>\s*<",
    "YAML": r"(---\n)?- +[\w ]+: ",
    "LaTeX": r"\\(begin|documentclass)",
    "RTF": r"\{\\rtf",
    "PDF": "%PDF",
}


class Row(NamedTuple):
    """A table, and how its file had it."""

    place: str  # for messages
    record: Record
    table: Table
    separator: str  # of a CSV file; otherwise a comma

    def cells(self) -> dict[str, str]:
        """The record as one row of a spreadsheet, with its own headers and spelling."""
        cells: dict[str, str] = {}
        for header, cell in _flatten(self.record, "", self.place, 0):
            cells[header] = ", ".join(filter(None, [cells.get(header), cell]))
        return cells


def read_tables(path: str | Path) -> list[Table]:
    return [row.table for row in read_rows(path)]


def read_records(path: str | Path) -> list[tuple[str, Table]]:
    """Each table of a file, with its place for messages."""
    return [(row.place, row.table) for row in read_rows(path)]


def read_rows(path: str | Path) -> Iterator[Row]:
    """The rows of a file, one at a time. An empty record keeps its place. The content tells the format."""
    name, text, suffix = file_name(path), read_text(path), Path(path).suffix.lower()
    first_place: dict[str, str] = {}
    times: Counter[str] = Counter()

    def warn(place: str, doubt: str) -> None:
        first_place.setdefault(doubt, place)
        times[doubt] += 1

    if re.match(r"\s*```", text):  # pasted with its code fence
        text = re.sub(r"(?m)^ *```.*", "", text)
    for other, start in _NOT_OURS.items():
        if re.match(rf"\s*(?:{start})", text):
            raise InputError(f"{name}: is {other}, which is not read. Save the table as CSV UTF-8")
    if suffix == ".box" or re.match(r"\s*[^\s:,;\"]*(_1:|:<none>)", text):
        rows = _box_rows(text, name)
    elif suffix in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*([\[\]{]|null)|null\n)", text):
        rows = _json_rows(text, name, warn)
    else:
        rows = _csv_rows(text, name, warn)
    filled = False
    for row in rows:
        filled = filled or bool(row.table)
        yield row
    if not filled:
        raise InputError(f"{name}: holds no tables")
    for doubt, place in first_place.items():
        more = f" (and {times[doubt] - 1} more)" if times[doubt] > 1 else ""
        note(f"warning: {place}{more}: {doubt}")


def _row(place: str, record: Any, warn: _Warn, separator: str = ",") -> Row:
    """A record of CSV or JSON, without what the program that saved it added."""
    if not isinstance(record, dict):
        record = {} if record is None else record
        return Row(place, record, clean(record, place), separator)
    facts = {}
    for header, cell in record.items():
        text = cell.strip() if isinstance(cell, str) else ""
        numbers_rows = text.isdigit() and (not header or _ROW_NUMBERS.fullmatch(header))
        if text in _MISSING:
            warn(place, f"{text} is read as an empty cell. If it is a value, spell it another way")
        elif re.fullmatch(r"(\w[\w ]*\[[^\[\]]*\](, ?|$)){2,}", text) and ("name[" in text or len(record) <= 2):
            raise InputError(f"{place}: {header!r} holds a whole table. Give each attribute a column of its own")
        elif not numbers_rows:
            facts[header] = cell
    return Row(place, record, clean(facts, place), separator)


def _lines(text: str) -> Iterator[str]:
    """With their ends, and with no copy of the whole text. Joined files have byte-order marks inside."""
    return (line[0].removeprefix("\ufeff") for line in re.finditer(".*\n|.+", text))


def _refuse_repeats(headers: list[str], place: str) -> None:
    seen = set()
    for attribute in filter(None, map(attribute_name, headers)):
        if attribute in seen:
            raise InputError(f"{place}: the attribute {attribute[:40]!r} appears twice")
        seen.add(attribute)


# Cleaning


def is_sentence(text: str) -> bool:
    return len(text.split()) >= 4 and text.endswith((".", "!", "?"))


def attribute_name(header: str) -> str:
    """ "Birth Date", "birth_date" and "BIRTH-DATE" are all "birth date"."""
    return " ".join(re.sub("[_-]", " ", unicodedata.normalize("NFC", header).lower()).split())


def clean_all(records: Iterable[Record]) -> list[Table]:
    if isinstance(records, Mapping | str):
        raise InputError('expected a list of tables, as in [{"name": "Ann Lee"}]')
    return [clean(record, f"table {n}") for n, record in enumerate(records, 1)]


def clean(record: Record, place: str) -> Table:
    """Any record as a table of tidy text. Lists are joined, and nested records flattened."""
    if not isinstance(record, Mapping):
        raise InputError(f'{place}: expected a record such as {{"name": "Ann Lee"}}, not {type(record).__name__}')
    table: Table = {}
    for header, cell in _flatten(record, "", place, 0):
        if max(len(header), len(cell)) > MAX_CELL:
            raise InputError(f"{place}: {header[:40]!r} is longer than the limit of {MAX_CELL:,} characters")
        if re.search("[\ud800-\udfff]", header + cell):
            raise InputError(f"{place}: {header!r} holds half of a Unicode character")
        attribute = attribute_name(header)
        if value := " ".join(unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", cell)).split()):
            if not attribute:
                raise InputError(f"{place}: the value {value[:40]!r} has no attribute name")
            table[attribute] = f"{table[attribute]}, {value}" if attribute in table else value
        if len(table) > MAX_ATTRIBUTES:
            raise InputError(f"{place}: more than the limit of {MAX_ATTRIBUTES:,} attributes")
    return table


def _flatten(value: Any, header: str, place: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > MAX_NESTING:
        raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flatten(inner, f"{header} {key}".strip(), place, depth + 1)
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:  # or a numpy array
        if len(value) > MAX_ATTRIBUTES:
            raise InputError(f"{place}: {header[:40]!r} has more than the limit of {MAX_ATTRIBUTES:,} items")
        for inner in value:
            yield from _flatten(inner, header, place, depth + 1)
    elif isinstance(value, bool):
        yield header, json.dumps(value)
    elif value is None or type(value).__name__ == "NAType" or value != value:  # NaN differs from itself
        yield header, ""
    else:
        yield header, str(value)


# WikiBio's .box


def parse_box(line: str, place: str) -> Table:
    """Tab-separated items: `birth_date_2:july` is word 2 of birth_date, and `image:<none>` is empty."""
    return clean(_box_record(line, place), place)


def _box_record(line: str, place: str) -> Record:
    words: dict[str, list[str]] = {}
    for number, item in enumerate(line.split("\t"), 1):
        if not item.strip():
            continue
        label, colon, word = (part.strip() for part in item.partition(":"))  # the word may hold ":" too
        if not colon or re.search(r" \w+_\d+:", word):
            raise InputError(f"{place}, item {number}: {item[:40]!r} is not of the form attribute_1:word")
        header = re.sub(r"_\d+$", "", label)
        if word != "<none>" and header.strip("_- "):  # an infobox's items without a name are no facts
            words.setdefault(header, []).append(word)
    return {header: " ".join(value) for header, value in words.items()}


def _box_rows(text: str, name: str) -> Iterator[Row]:
    for number, line in enumerate(_lines(text), 1):
        if line.strip():
            place = f"{name}, line {number}"
            record = _box_record(line.rstrip(), place)
            yield Row(place, record, clean(record, place), ",")


# JSON


def _json_rows(text: str, name: str, warn: _Warn) -> Iterator[Row]:
    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats([key for key, _ in items], place)
        return dict(items)

    # Numbers stay as they were written: 1.80 is not 1.8.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=unique)
    visible = re.compile(r"[^\s\ufeff]")
    start, end, line = 0, 0, 1
    number, in_list = 0, False  # a list is read one record at a time, as it may fill the file
    while found := visible.search(text, end):
        is_first = end == 0
        line += text.count("\n", start, found.start())
        start, end = found.span()
        place = f"{name}, line {line}"
        if found[0] in (",]" if in_list else "["):
            in_list = found[0] != "]"
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_one_line = text.startswith('{"', start) and not in_list  # JSON Lines: the fault is on this line
            where = place if is_one_line else f"{name}, line {error.lineno}"
            raise InputError(f"{where}: not valid JSON: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels") from None
        records = [value] if in_list else _records_in(value, name, is_first and not visible.search(text, end))
        if records is None:
            yield _row(place, value, warn)
        for record in records or []:
            number += 1
            yield _row(f"{name}, record {number}", record, warn)
    if in_list:
        raise InputError(f"{name}, line {line}: not valid JSON: the list is not closed")


def _records_in(value: Any, name: str, is_whole_file: bool) -> list[Any] | None:
    """The records of an object that holds many tables, or None if it is one table."""
    if not (isinstance(value, dict) and value):
        return None
    lists, parts = dict(_lists_of_records(value)), list(value.values())
    if len(value) == 1 and value.keys() == lists.keys():  # {"people": [...]}
        return parts[0]
    if not is_whole_file:
        return None
    is_named = any(attribute_name(key) in ("name", "title") for key in value)
    usual = [key for key in lists if key in ("data", "rows")]
    if usual or lists and not is_named:  # {"count": 4, "data": [...]}
        key, *others = usual or lists
        if others:
            raise InputError(f"{name}: both {key!r} and {others[0]!r} hold records. Save one list of them")
        note(f"{name}: the tables are taken to be the records of {key!r}. If the whole is one table, put it in [ ]")
        return lists[key]
    if all(isinstance(part, list) for part in parts):
        header, rows = value.get("columns"), value.get("data")
        if header and rows and all(isinstance(row, list) and len(row) == len(header) for row in rows):
            _refuse_repeats(list(map(str, header)), name)  # pandas' orient="split"
            return [dict(zip(map(str, header), row, strict=True)) for row in rows]
        if len(set(map(len, parts))) == 1:  # a list for each column
            return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if all(isinstance(part, dict) for part in parts):
        labels = dict.fromkeys(label for part in parts for label in part)
        if all(map(str.isdigit, labels)):  # pandas' default: {"name": {"0": "Ann Lee", ...}, ...}
            return [{header: column.get(label) for header, column in value.items()} for label in labels]
        if all(map(str.isdigit, value)):  # {"0": {"name": "Ann Lee", ...}, ...}
            return parts
        if len(parts) > 1 and all(part.keys() == labels.keys() for part in parts):
            raise InputError(f"{name}: its keys could be rows or columns. Save a list of records, even of one")
    return None


def _lists_of_records(value: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    for key, inner in value.items():
        if isinstance(inner, dict) and depth < MAX_NESTING:
            yield from _lists_of_records(inner, depth + 1)
        elif isinstance(inner, list) and any(isinstance(item, dict) for item in inner):
            yield key, inner


# CSV and its relatives

_RULE = r"[ |+:]*[-=][-=|+: ]*"  # the line under the header of a Markdown table
# The rule follows the first bar outside quotes. "-|-" is rather a row with nothing in it.
_MARKDOWN = re.compile(rf'(?:[^|"]|"[^|"]*")*\|.*\n(?=.*[|+])(?=.*(--|==|:|\|.*-.*\|)){_RULE}\n')
_ONE_COLUMN = "\x1f"  # a separator that no text holds


def _csv_rows(text: str, name: str, warn: _Warn) -> Iterator[Row]:
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    is_markdown = _MARKDOWN.match(text[:10_000])
    if is_markdown:
        separator, rows = "|", _markdown_cells(text, name)
    else:
        separator = _separator(text[:1_000_000])
        rows = _cells(text, separator, name, _quoting(text, separator, name))
    top = list(islice(rows, 50))
    if not top:
        return
    start = 0 if is_markdown else _header_index(top)
    titles, (line, header), below = top[:start], top[start], top[start + 1 :]
    if titles:
        note(f"{name}: the header is taken to be line {line}, and what stands above it a title")
    _check_header(header, below, f"{name}, line {line}")
    attributes = _attributes(header)
    for (line_above, above), (line, cells) in pairwise(chain(top[start:], rows)):
        place = f"{name}, line {line}"
        if _attributes(cells) == attributes:  # a second export, joined to the first
            header = cells
        elif not any(cells == title for _, title in titles):
            next_line = line_above + "".join(above).count("\n") + 1
            if line > next_line and not is_markdown:
                warn(f"{name}, line {next_line}", "an empty row is skipped, and gets no sentence")
            yield _row(place, _csv_record(header, cells, separator, place, warn), warn, separator)


def _csv_record(header: list[str], cells: list[str], separator: str, place: str, warn: _Warn) -> Record:
    for cell in cells:
        if "\n" in cell and cell.count(separator) >= len(header) - 1:
            doubt = "a quote opens a cell that takes in the lines below. If they are rows, remove the quote"
            if separator == "\t":  # a real cell may hold commas, but hardly tabs
                raise InputError(f"{place}: {doubt}")
            warn(place, doubt)
    if any(cells[len(header) :]):
        raise InputError(
            f"{place} has {len(cells)} cells and the header has {len(header)}. "
            f"Put quotes around a value that holds {separator!r}"
        )
    if any(header[len(cells) :]):
        warn(place, "fewer cells than the header, so the last are taken as empty")
    record = {}
    for column, (title, cell) in enumerate(zip(header, chain(cells, repeat("")), strict=False), 1):
        if title or column == 1 and cell.isdigit():  # pandas numbers its rows there
            record[title] = cell
        elif cell:
            raise InputError(f"{place}: column {column} holds {cell[:40]!r} but has no name in the header")
    return record


def _cells(
    text: str, separator: str, name: str, quoting: Any = csv.QUOTE_MINIMAL, strict: bool = True
) -> Iterator[_Cells]:
    padding = re.compile(f'(?<!")" +(?=[{separator}\n]|$)')  # after a closing quote
    lines = (padding.sub('"', line) for line in _lines(text))
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            cause = "a quote is not closed, or text follows it"
            if "limit" in str(error):
                cause = f"a cell is longer than the limit of {MAX_CELL:,} characters"
            raise InputError(f"{name}, line {line}: {cause}") from None


def _markdown_cells(text: str, name: str) -> Iterator[_Cells]:
    lines = ((number, line.strip()) for number, line in enumerate(_lines(text), 1) if "|" in line)
    header: list[str] = []
    above = header
    for number, line in lines:
        inside = line.removeprefix("|").removesuffix("|")
        cells = [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inside)]
        is_rule = re.fullmatch(_RULE, line) and (above == header or "---" in line)  # elsewhere | - | - | is a row
        if not is_rule:
            yield number, cells
        elif above != header:
            raise InputError(f"{name}, line {number}: a second table with other columns. Give it a file of its own")
        header, above = header or cells, cells


def _quoting(text: str, separator: str, name: str) -> int:
    """Many programs put tabs or bars between cells and quote nothing, so that a quote is just text."""
    try:
        if separator in "\t|" and '"' in text:
            for _ in _cells(text, separator, name):
                pass
    except InputError as error:
        note(f"warning: {error}, so quotes are read as text")
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _separator(sample: str) -> str:
    """The one that explains the first rows best: it splits most, evenly, and into many cells."""
    # "height, m" and "1,68" may split evenly too, so a tie goes to the separator that is not punctuation.
    bare = re.sub(r'"[^"]*"|, |(?<=\d),(?=\d)', "", sample[:10_000])

    def fit(separator: str) -> tuple[bool, float, int, int]:
        rows = list(islice(_cells(sample, separator, "", strict=False), 50))
        if not rows:
            return False, 0, 0, 0
        start = _header_index(rows)
        widths = [len(cells) for _, cells in rows[start:]]
        most_split = sum(width > 1 for width in widths) > max(1, len(widths) / 2)
        splits = widths[0] > 1 and (start == 0 or most_split)
        return splits, widths.count(widths[0]) / len(rows), bare.count(separator), widths[0]

    best = max("\t,;|", key=fit)
    return best if fit(best)[0] else _ONE_COLUMN


def _header_index(rows: list[_Cells]) -> int:
    """Skip titles: rows of one cell, or rows narrower than the next with an empty line between."""
    for i, ((line, cells), (next_line, below)) in enumerate(pairwise([*rows[:10], (0, [""])])):
        width, next_width = len(_attributes(cells)), len(_attributes(below))
        is_apart = next_line > line + 1 and width < next_width
        heads_row_numbers = not cells[0] and below[0].isdigit()
        if (width > 1 or heads_row_numbers) and not is_apart:
            return i
    return 0


def _check_header(header: list[str], rows: list[_Cells], place: str) -> None:
    """A first row is data if one of its cells is a date or a number, shaped like most of those below it."""
    names_a_column = {"name", "title", "id"} & set(_attributes(header))
    for column, title in enumerate(header):
        if not names_a_column and re.match(r"[$€£]?\d|\w+ \d+, \d{4}", title):
            below = [cell for _, cells in rows if cells != header for cell in cells[column : column + 1] if cell]
            alike = [cell for cell in below if _shape(cell) == _shape(title)]
            if len(alike) > len(below) / 2:
                raise InputError(
                    f"{place}: the header is missing, as {title[:40]!r} is a value like those below it. "
                    'Add a first row that names the columns, one of them "name"'
                )
    _refuse_repeats(header, place)


def _shape(cell: str) -> str:
    """Both 14 May 1971 and 2 October 1988 are "9 a Y". A year is apart, as it may head a column of other numbers."""
    for pattern, mark in (r"[^\W\d]+", "a"), (r"\b(1[89]|20)\d\d\b", "Y"), (r"\d[\d.,]*", "9"):
        cell = re.sub(pattern, mark, cell)
    return cell


def _attributes(cells: list[str]) -> list[str]:
    return sorted(attribute_name(cell) for cell in cells if cell)
