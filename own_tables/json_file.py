"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from own_tables import data_sets
from own_tables.records import MAX_NESTING, Placed, refuse_repeats
from plumbing.console import InputError
from plumbing.files import attribute_name

_VISIBLE = re.compile(r"[^\s\ufeff]")
_LISTS = "data", "rows", "items", "records", "results", "entries"  # where a reply has its records
_BESIDE = "count total page next previous links meta schema ok status success title".split()  # and what else it has


def values(text: str, name: str) -> list[Placed]:
    """The file's one value, or one for each line."""

    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats((key for key, _ in items), f"{name}, from line {line}")
        return dict(items)

    # Numbers stay as they were written: 1.80 is not 1.8.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=unique)
    found, start, end, line = [], 0, 0, 1
    while visible := _VISIBLE.search(text, end):
        line += text.count("\n", start, visible.start())
        start = visible.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = line if text.startswith('{"', start) else error.lineno  # in JSON Lines, it is on this line
            raise InputError(f"{name}, line {line}: not valid JSON: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise InputError(f"{name}, line {line}: nested deeper than the limit of {MAX_NESTING} levels") from None
        found.append((f"{name}, line {line}", value))
    return found


def records(text: str, name: str) -> list[Placed]:
    found = values(text, name)
    whole = found[0][1] if len(found) == 1 else None
    many = _records_in(whole, name) if whole and isinstance(whole, dict) else whole
    if not isinstance(many, list):
        return found
    return [  # WebNLG puts each record under its number
        (f"{name}, record {n}", record[str(n)] if isinstance(record, dict) and [*record] == [str(n)] else record)
        for n, record in enumerate(many, 1)
    ]


def _records_in(whole: dict[str, Any], name: str) -> list[Any] | None:
    """The records of a file that is one object, or None if that is one table. Row labels go under no header."""
    if data_sets.table_key(whole):
        return None
    for key in _lists_of_records(whole):
        if whole.keys() - _BESIDE == {key} and (key in _LISTS or "title" not in whole):  # {"count": 4, "data": [...]}
            return whole[key]
        if key in _LISTS or "name" not in map(attribute_name, whole):
            raise InputError(f"{name}: may be one table, or hold them in {key!r}. Put it in [ ], or save that list")
    parts = list(whole.values())
    if all(isinstance(part, list) for part in parts):
        header, rows = whole.get("columns"), whole.get("data")
        if header and rows and all(isinstance(row, list) and len(row) == len(header) for row in rows):
            refuse_repeats(map(str, header), name)  # pandas' orient="split"
            labels = iter(whole.get("index", []))
            return [{"": next(labels, None)} | dict(zip(map(str, header), row, strict=True)) for row in rows]
        if len(set(map(len, parts))) == 1:  # a list for each column
            return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    if all(isinstance(part, dict) for part in parts):
        inner = dict.fromkeys(label for part in parts for label in part)
        if all(map(str.isdigit, inner)):  # pandas' default: {"name": {"0": "Ann Lee", ...}, ...}
            return [{"": label} | {header: whole[header].get(label) for header in whole} for label in inner]
        if all(map(str.isdigit, whole)):  # {"0": {"name": "Ann Lee", ...}, ...}
            return [{"": label} | record for label, record in whole.items()]
        if len(parts) > 1 and all(part.keys() == inner.keys() for part in parts):
            raise InputError(f"{name}: its keys could be rows or columns. Save a list of records, even of one")
    return None


def _lists_of_records(value: dict[str, Any], depth: int = 0) -> Iterator[str]:
    for key, inner in value.items():
        if isinstance(inner, dict) and depth < MAX_NESTING:
            yield from _lists_of_records(inner, depth + 1)
        elif isinstance(inner, list) and any(isinstance(item, dict) for item in inner) and key not in _BESIDE:
            yield key
