"""Reading tables: WikiBio's .box, CSV and its relatives, JSON and JSON Lines."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from console import InputError, note
from files import file_name, read_text

Table = dict[str, str]  # attribute -> value, in order, without empty values
Record = Mapping[str, Any]  # a table as a user writes it: any headers, numbers, None
_Row = tuple[int, list[str]]  # the line on which a row starts, and its cells

MAX_CELL = 100_000  # characters
MAX_ATTRIBUTES = 2_000
MAX_NESTING = 10


def read_tables(path: str | Path) -> list[Table]:
    return [table for _, table in read_records(path)]


def read_records(path: str | Path) -> list[tuple[str, Table]]:
    """Each table of a file, with its place for messages. The content tells the format."""
    name, text, suffix = file_name(path), read_text(path), Path(path).suffix.lower()
    if suffix == ".box" or re.match(r"\s*[^\s:,;\"]+(_1:|:<none>)", text):
        lines = ((f"{name}, line {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        records = [(place, parse_box(line, place)) for place, line in lines]
    else:
        is_json = suffix in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*[\[\]{])", text)
        rows = _json_records(text, name) if is_json else _csv_records(text, name)
        records = [(place, table) for place, row in rows if (table := clean(row, place))]
    if not records:
        raise InputError(f"{name}: holds no tables")
    return records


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
    elif isinstance(value, list | tuple):
        if len(value) > MAX_ATTRIBUTES:
            raise InputError(f"{place}: {header[:40]!r} has more than the limit of {MAX_ATTRIBUTES:,} items")
        for inner in value:
            yield from _flatten(inner, header, place, depth + 1)
    elif value is not None and value == value:  # NaN, pandas' empty cell, differs from itself
        yield header, json.dumps(value) if isinstance(value, bool) else str(value)


def parse_box(line: str, place: str) -> Table:
    """Tab-separated items: `birth_date_2:july` is word 2 of birth_date, and `image:<none>` is empty."""
    words: dict[str, list[str]] = {}
    for number, item in enumerate(line.split("\t"), 1):
        if not item.strip():
            continue
        label, colon, word = (part.strip() for part in item.partition(":"))  # the word may hold ":" too
        if not (label and colon) or re.search(r" \w+_\d+:", word):
            raise InputError(f"{place}, item {number}: {item[:40]!r} is not of the form attribute_1:word")
        if word != "<none>":
            words.setdefault(re.sub(r"(?<=.)_\d+$", "", label), []).append(word)
    return clean({attribute: " ".join(value) for attribute, value in words.items()}, place)


def _json_records(text: str, name: str) -> Iterator[tuple[str, Any]]:
    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats([key for key, _ in items], place)
        return dict(items)

    # Numbers stay as they were written: 1.80 is not 1.8.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=unique)
    end, counted, line, visible = 0, 0, 1, re.compile(r"\S")
    while start := visible.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        place = f"{name}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            if text.startswith('{"', start.start()):  # a record of JSON Lines fails on its own line
                raise InputError(f"{place}: not valid JSON: {error.msg.removesuffix(' at')}") from None
            raise InputError(f"{name}, line {error.lineno}: not valid JSON: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels") from None
        if isinstance(value, dict) and len(value) == 1:  # {"people": [{...}, {...}]}
            (inner,) = value.values()
            value = inner if inner and isinstance(inner, list) and isinstance(inner[0], dict) else value
        if isinstance(value, list):
            yield from ((f"{name}, record {n}", record) for n, record in enumerate(value, 1))
        else:
            yield place, value


def _csv_records(text: str, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    separator = max(",;\t|", key=lambda separator: _fit(text, separator))
    if not _fit(text, separator)[0]:
        separator = "\0"  # a single column
    rows = list(_rows(text, separator, name))
    if not rows:
        return
    start = _header_index(rows)
    line, header = rows[start]
    if start:
        note(f"{name}: the header is taken to be line {line}, and what stands above it a title")
    _refuse_repeats(header, f"{name}, line {line}")
    short = []
    for line, cells in rows[start + 1 :]:
        place = f"{name}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{place} has {len(cells)} cells and the header has {len(header)}. "
                f"Put quotes around a value that holds {separator!r}"
            )
        short += [line] * any(header[len(cells) :])
        for column, (title, cell) in enumerate(zip(header, cells, strict=False), 1):
            if cell and not title and not (column == 1 and cell.isdigit()):  # pandas numbers its rows there
                raise InputError(f"{place}: column {column} holds {cell[:40]!r} but has no name in the header")
        yield place, {title: cell for title, cell in zip(header, cells, strict=False) if title}
    if short:
        note(f"warning: {name}, line {short[0]}: fewer cells than the header, so the last are taken as empty "
             f"(such rows: {len(short)})")  # fmt: skip


def _rows(text: str, separator: str, name: str, strict: bool = True) -> Iterator[_Row]:
    text = re.sub(f'(?<!")" +(?=[{separator}\n]|$)', '"', text)  # padding after a closing quote
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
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


def _fit(text: str, separator: str) -> tuple[bool, float, int]:
    """How well a separator explains the first rows: it splits most, evenly, and into many cells."""
    rows = list(islice(_rows(text[:1_000_000], separator, "", strict=False), 50))
    if not rows:
        return False, 0, 0
    start = _header_index(rows)
    widths = [len(cells) for _, cells in rows[start:]]
    splits = widths[0] > 1 and (start == 0 or sum(width > 1 for width in widths) > max(1, len(widths) / 2))
    return splits, widths.count(widths[0]) / len(rows), widths[0]


def _header_index(rows: list[_Row]) -> int:
    """Skip titles: rows of one cell, or rows narrower than the next with an empty line between."""
    filled = [sum(map(bool, cells)) for _, cells in rows[:10]]
    for i, count in enumerate(filled):
        apart = i + 1 < len(filled) and rows[i + 1][0] > rows[i][0] + 1 and count < filled[i + 1]
        if count > 1 and not apart:
            return i
    return 0


def _refuse_repeats(headers: list[str], place: str) -> None:
    seen = set()
    for attribute in filter(None, map(attribute_name, headers)):
        if attribute in seen:
            raise InputError(f"{place}: the attribute {attribute[:40]!r} appears twice")
        seen.add(attribute)
