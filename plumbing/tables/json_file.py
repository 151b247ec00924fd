"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from plumbing.console import InputError, note
from plumbing.tables.records import MAX_NESTING, attribute_name, has_name, refuse_repeats


def records(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """Each record with its place."""

    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats((key for key, _ in items), place)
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
        many = [value] if in_list else _records_in(value, name, is_first and not visible.search(text, end))
        if many is None:
            yield place, value
        for record in many or []:
            number += 1
            if isinstance(record, dict) and len(record) == 1 and isinstance(record.get(str(number)), dict):
                record = record[str(number)]  # WebNLG numbers its entries
            yield f"{name}, record {number}", record
    if in_list:
        raise InputError(f"{name}, line {line}: not valid JSON: the list is not closed")


def _records_in(value: Any, name: str, is_whole_file: bool) -> list[Any] | None:
    """The records of an object that holds many tables, or None if it is one table."""
    if not (isinstance(value, dict) and value) or re.search("triple.?s", " ".join(value)):
        return None
    lists, parts = dict(_lists_of_records(value)), list(value.values())
    if len(value) == 1 and value.keys() == lists.keys():  # {"people": [...]}
        return parts[0]
    if not is_whole_file:
        return None
    # Beside a list of things that have names and more, a title is the list's.
    has_things = any(len(items) > 1 and _is_thing(items[0]) for items in lists.values())
    is_named = "name" in map(attribute_name, value) or has_name(value) and not has_things
    usual = [key for key in lists if key in ("data", "rows", "items", "records", "results", "entries")]
    if usual or lists and not is_named:  # {"count": 4, "data": [...]}
        key, *others = usual or lists
        if others:
            raise InputError(f"{name}: both {key!r} and {others[0]!r} hold records. Save one list of them")
        note(f"{name}: the tables are taken to be the records of {key!r}. If the whole is one table, put it in [ ]")
        return lists[key]
    for key in lists:
        note(f"warning: {name}: is taken for one table. If the records of {key!r} are the tables, save that list alone")
    if all(isinstance(part, list) for part in parts):
        header, rows = value.get("columns"), value.get("data")
        if header and rows and all(isinstance(row, list) and len(row) == len(header) for row in rows):
            refuse_repeats(map(str, header), name)  # pandas' orient="split"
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


def _is_thing(item: Any) -> bool:
    return isinstance(item, dict) and len(item) > 1 and has_name(item)


def _lists_of_records(value: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    for key, inner in value.items():
        if isinstance(inner, dict) and depth < MAX_NESTING:
            yield from _lists_of_records(inner, depth + 1)
        elif isinstance(inner, list) and any(isinstance(item, dict) for item in inner):
            yield key, inner
