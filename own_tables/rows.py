"""How a user's record becomes a table. docs/own-tables.md lists the files that can be read."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from own_tables import formats
from own_tables.data_sets import unpack
from own_tables.markup import plain
from own_tables.records import MAX_ATTRIBUTES, Record, flatten, refuse_repeats, warn
from plumbing.console import InputError
from plumbing.files import attribute_name, file_name, tidy

Table = dict[str, str]  # attribute -> value, in order, without empty values
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)*|\.\.\.1")


class Row(NamedTuple):
    """A table, and how its file had it."""

    place: str  # for messages
    record: Record  # as it was written
    facts: dict[str, list[str]]  # for each attribute its cell, or the items of its list
    separator: str = ","  # of a CSV file

    @property
    def table(self) -> Table:
        return {attribute: ", ".join(values) for attribute, values in self.facts.items()}


def read_rows(path: str | Path, encoding: str = "", na: str = "") -> list[Row]:
    """The rows of a file. An empty record keeps its place."""
    format, found, separator = formats.read(path, encoding)
    records = [(place, unpack({} if record is None else record, place)) for place, record in found]
    numbering = _row_numbers([record for _, record in records])
    rows, emptied = [], []
    for place, record in records:
        cells = []
        for header, cell in flatten(record, place):
            if formats.marks_empty(cell.strip(), format, na, place):
                emptied.append((place, cell))
            elif header not in numbering:
                cells.append((header, plain(cell, place) if format in ("csv", "json") else cell))
        rows.append(Row(place, record, _facts(cells, place), separator))
    marks = ", ".join(dict.fromkeys(cell for _, cell in emptied))
    warn([place for place, _ in emptied], f"read as an empty cell: {marks}")
    if not any(row.facts for row in rows):
        raise InputError(f"{file_name(path)}: holds no tables")
    return rows


def _row_numbers(records: list[Record]) -> list[str]:
    """The unnamed columns in which pandas or R has counted the rows. Other numbers, such as years, may be facts."""
    counts = [{str(number) for number in range(first, first + len(records))} for first in (0, 1)]
    unnamed = [header for record in records[:1] for header in record if _UNNAMED.fullmatch(str(header))]
    return [header for header in unnamed if {str(record.get(header)) for record in records} in counts]


def clean_all(records: Iterable[Record]) -> list[Table]:
    """Tables from Python: a list of records, or a pandas DataFrame."""
    if hasattr(records, "iterrows"):
        records = _frame_records(records)
    if isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        raise InputError('expected a list of tables, as in [{"name": "Ann Lee"}]')
    return [clean(record, f"table {number}") for number, record in enumerate(records, 1)]


def _frame_records(frame: Any) -> list[Record]:
    refuse_repeats(map(str, frame.columns), "the DataFrame")
    has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"  # as after set_index("name")
    if has_labels and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    frame = frame.convert_dtypes()  # or one empty cell would turn a column's 1971 into 1971.0
    columns = {header: list(frame[header].array) for header in frame}  # to_dict makes a float32 1.1 1.10000002…
    numbering = _row_numbers(frame.to_dict("records"))
    return [{header: columns[header][i] for header in columns if header not in numbering} for i in range(len(frame))]


def clean(record: Record, place: str) -> Table:
    """Any record as a table of tidy text. Lists are joined, and nested records flattened."""
    return Row(place, record, _facts(flatten(unpack(record, place), place), place)).table


def _facts(cells: Iterable[tuple[str, str]], place: str) -> dict[str, list[str]]:
    facts: dict[str, list[str]] = {}
    for header, cell in cells:
        if re.search("[\ud800-\udfff]", header + cell):
            raise InputError(f"{place}: {header!r} holds half of a Unicode character")
        if (value := tidy(cell)) and value not in formats.ERRORS:  # which a DataFrame keeps
            if not attribute_name(header):
                raise InputError(f"{place}: {value[:40]!r} is in a column that has no name. Name it, or delete it")
            facts.setdefault(attribute_name(header), []).append(value)
    if len(facts) > MAX_ATTRIBUTES:
        raise InputError(f"{place}: more than the limit of {MAX_ATTRIBUTES:,} attributes")
    return facts
