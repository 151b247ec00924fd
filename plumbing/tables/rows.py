"""What a table is, and how a user's record becomes one. docs/own-tables.md lists the files that can be read."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from plumbing.console import InputError
from plumbing.files import file_name
from plumbing.tables import box_file, formats, shapes
from plumbing.tables.records import MAX_ATTRIBUTES, MAX_CELL, Record, attribute_name, flatten, refuse_repeats
from plumbing.tables.records import MAX_NESTING as MAX_NESTING

Table = dict[str, str]  # attribute -> value, in order, without empty values


class Row(NamedTuple):
    """A table, and how its file had it."""

    place: str  # for messages
    record: Record
    table: Table
    separator: str  # of a CSV file; otherwise a comma

    def cells(self) -> dict[str, str]:
        """The record as one row of a spreadsheet, with its own headers and spelling."""
        cells: dict[str, str] = {}
        for header, cell in flatten(self.record, self.place):
            cells[header] = ", ".join(filter(None, [cells.get(header), cell]))
        return cells


def read_tables(path: str | Path) -> list[Table]:
    return [row.table for row in read_rows(path)]


def read_records(path: str | Path) -> list[tuple[str, Table]]:
    """Each table of a file, with its place for messages."""
    return [(row.place, row.table) for row in read_rows(path)]


def read_rows(path: str | Path) -> Iterator[Row]:
    """The rows of a file, one at a time. An empty record keeps its place. The content tells the format."""
    is_filled = False
    for place, record, facts, separator in formats.read(path):
        table = clean(facts, place)
        is_filled = is_filled or bool(table)
        yield Row(place, record, table, separator)
    if not is_filled:
        raise InputError(f"{file_name(path)}: holds no tables")


def parse_box(line: str, place: str) -> Table:
    """One line of WikiBio's .box format."""
    return clean(box_file.record(line, place), place)


def is_sentence(text: str) -> bool:
    return len(text.split()) >= 4 and text.endswith((".", "!", "?"))


def clean_all(records: Iterable[Record]) -> list[Table]:
    """Tables from Python: a list of records, or a pandas DataFrame."""
    if hasattr(records, "iterrows"):
        records = _frame_records(records)
    if isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        raise InputError('expected a list of tables, as in [{"name": "Ann Lee"}]')
    tables = []
    for number, record in enumerate(records, 1):
        if isinstance(record, Mapping):
            record = shapes.unpack(record, f"table {number}", warn=lambda place, doubt: None)
        tables.append(clean(record, f"table {number}"))
    return tables


def _frame_records(frame: Any) -> list[Record]:
    refuse_repeats(map(str, frame.columns), "the DataFrame")
    if frame.index.name and frame.index.name not in frame.columns:  # as after set_index("name")
        frame = frame.reset_index()
    frame = frame.drop(columns="Unnamed: 0", errors="ignore")  # the row numbers of a CSV file that pandas saved
    return frame.convert_dtypes().to_dict("records")  # or one empty cell would turn a column's 1971 into 1971.0


def clean(record: Record, place: str) -> Table:
    """Any record as a table of tidy text. Lists are joined, and nested records flattened."""
    if not isinstance(record, Mapping):
        raise InputError(f'{place}: expected a record such as {{"name": "Ann Lee"}}, not {type(record).__name__}')
    table: Table = {}
    for header, cell in flatten(record, place):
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
