"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from typing import Any

from own_tables import data_sets
from own_tables.records import MAX_NESTING, Placed, refuse_repeats
from plumbing.console import InputError
from plumbing.files import attribute_name

_VISIBLE = re.compile(r"[^\s\ufeff]")
_USUAL_LISTS = "data", "rows", "items", "records", "results", "entries"  # where a server's reply has its records
_ABOUT_THE_REPLY = (  # and what it has beside them
    r"\b(count|total|pages?|pagination|paging|limit|offset|skip|more|next|prev|previous|cursor|links|meta|metadata)\b"
    r"|^(object|schema|ok|status|success|message|errors?|title)$"
)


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
    if isinstance(whole, dict) and not data_sets.table_key(whole):
        whole = _list_in_reply(whole, name) or _by_columns(whole, name)
    if not isinstance(whole, list):
        return found
    placed = []
    for number, record in enumerate(whole, 1):
        is_under_number = isinstance(record, dict) and list(record) == [str(number)]  # as WebNLG has it
        placed.append((f"{name}, record {number}", record[str(number)] if is_under_number else record))
    return placed


def _list_in_reply(whole: dict[str, Any], name: str) -> Any:
    """The records of {"total": 4, "data": [...]}, or None if the object is a table that has a list among its facts."""
    content = {key: whole[key] for key in whole if not re.search(_ABOUT_THE_REPLY, attribute_name(key))}
    for key, value in content.items():
        if isinstance(value, dict) and len(content) == 1:  # {"data": {"items": [...]}}
            return _list_in_reply(value, name)
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            if len(content) == 1 and (key in _USUAL_LISTS or "title" not in whole):
                return value
            if key in _USUAL_LISTS or "name" not in map(attribute_name, whole):
                raise InputError(
                    f"{name}: may hold its tables in {key!r}. Save that list alone, or put one table in [ ]"
                )
    return None


def _by_columns(whole: dict[str, Any], name: str) -> Any:
    """The records of the layouts that pandas writes, or None. Row labels go under no header, as in its CSV."""
    parts = list(whole.values())
    if all(isinstance(part, list) for part in parts):
        header, rows = whole.get("columns"), whole.get("data")
        if header and rows and all(isinstance(row, list) and len(row) == len(header) for row in rows):
            refuse_repeats(map(str, header), name)  # orient="split"
            labels = iter(whole.get("index", []))
            return [{"": next(labels, None)} | dict(zip(map(str, header), row, strict=True)) for row in rows]
        if len(set(map(len, parts))) == 1:  # a list for each column
            return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    elif all(isinstance(part, dict) for part in parts):
        inner = Counter(label for part in parts for label in part)
        if all(map(str.isdigit, inner)):  # its default: {"name": {"0": "Ann Lee", ...}, ...}
            return [{"": label} | {header: whole[header].get(label) for header in whole} for label in inner]
        if all(map(str.isdigit, whole)):  # {"0": {"name": "Ann Lee", ...}, ...}
            return [{"": label} | record for label, record in whole.items()]
        if max(inner.values()) > 1:  # two of the objects have the same key
            raise InputError(f"{name}: its keys could be rows or columns. Save a list of records, even of one")
    return None
