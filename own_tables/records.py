"""What all the formats share: a record, however it is nested, becomes a flat list of cells."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from plumbing.console import InputError, note
from plumbing.files import attribute_name

Record = Mapping[str, Any]  # a table as a user writes it: any headers, numbers, None
Placed = tuple[str, Any]  # a record, after its place for messages: "people.csv, line 3"

MAX_CELL = 100_000  # characters
MAX_NESTING = 10
_NAME_KEY = r"(.* )?(name|key|attribute|property|field|slot|label|header|trait type)"
_VALUE_KEY = r"(.* )?(values?|val|options?)"


class Cell(NamedTuple):
    """{"size": {"width": 5}} has one cell, with the header "size width" and the path ("size", "size width")."""

    header: str
    text: str
    path: tuple[str, ...]  # --ignore may name any of these headers
    group: str = ""  # if the cell belongs with others in one item of a list, that list's header


class Input(NamedTuple):
    """A file, or records from Python, before any cell is looked at."""

    name: str  # for messages
    format: str  # csv, markdown, json, box, frame (a DataFrame) or python
    records: list[tuple[str, list[Cell]]]  # each after its place
    separator: str  # of a CSV file


def flatten(record: Record, place: str, prefix: str = "", parents: tuple[str, ...] = ()) -> Iterator[Cell]:
    """The record's cells. Nested keys are joined with spaces, and the items of a list repeat its header."""
    if len(parents) > MAX_NESTING:
        raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")
    for key, value in record.items():
        header = f"{prefix} {key}".strip()
        path = (*parents, header)
        if isinstance(value, Mapping):
            yield from flatten(value, place, header, path)
        elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:  # or a numpy array
            for item in value if len(value) else [None]:  # an empty list is an empty cell
                if facts := _named_value(item):
                    is_taken = any(name in record for name in facts)
                    yield from flatten(facts, place, header if is_taken else prefix, path)
                    continue
                cells = list(flatten({key: item}, place, prefix, path))
                is_group = len(cells) > 1 and (len(value) > 1 or isinstance(item, Mapping))
                for cell in cells:
                    yield cell._replace(group=header) if is_group else cell
        else:
            yield Cell(header, _text(value), path)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    is_missing = value is None or type(value).__name__ == "NAType" or value != value  # NaN differs from itself
    return "" if is_missing else str(value)


def _named_value(item: Any) -> Record:
    """{"name": "size", "value": 5, "unit": "cm"} gives {"size": 5, "size unit": "cm"}. Other items give nothing."""
    if not isinstance(item, Mapping):
        return {}
    name_key = _find_key(item, _NAME_KEY) or _find_key(item, "type")
    value_key = _find_key(item, _VALUE_KEY)
    if not (name_key and value_key and isinstance(item[name_key], str)):
        return {}
    name = item[name_key]
    details = {f"{name} {key}": item[key] for key in item if key not in (name_key, value_key)}
    return {name: item[value_key]} | details


def _find_key(item: Record, pattern: str) -> str:
    return next((key for key in item if re.fullmatch(pattern, attribute_name(str(key)))), "")


def refuse_repeats(headers: Iterable[str], place: str) -> None:
    seen = set()
    for attribute in filter(None, map(attribute_name, headers)):
        if attribute in seen:
            raise InputError(f"{place}: the attribute {attribute[:40]!r} appears twice")
        seen.add(attribute)


def warn(places: list[str], what: str) -> None:
    """One line, however many places there are."""
    if places:
        more = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
        note(f"warning: {places[0]}{more}: {what}")
