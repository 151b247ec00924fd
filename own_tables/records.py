"""What all the formats share: a record's headers, its limits, and how it is laid flat."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from plumbing.console import InputError, note
from plumbing.files import attribute_name

Record = Mapping[str, Any]  # a table as a user writes it: any headers, numbers, None
Placed = tuple[str, Any]  # a record, after its place for messages

MAX_CELL = 100_000  # characters
MAX_ATTRIBUTES = 2_000
MAX_NESTING = 10


def has_name(headers: Iterable[str]) -> bool:
    return any(attribute_name(header) in ("name", "title") for header in headers)


def refuse_repeats(headers: Iterable[str], place: str) -> None:
    seen = set()
    for attribute in filter(None, map(attribute_name, headers)):
        if attribute in seen:
            raise InputError(f"{place}: the attribute {attribute[:40]!r} appears twice")
        seen.add(attribute)


def warn(places: Sequence[str], what: str) -> None:
    """One line, however many places there are."""
    if places:
        more = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
        note(f"warning: {places[0]}{more}: {what}")


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0  # or a numpy array


def flatten(value: Any, place: str, header: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each cell as text, under its header. Nested keys are joined with spaces, and a list repeats its header."""
    if depth > MAX_NESTING:
        raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from flatten(inner, place, f"{header} {key}".strip(), depth + 1)
    elif is_list(value):
        if len(value) > MAX_ATTRIBUTES:
            raise InputError(f"{place}: {header[:40]!r} has more than the limit of {MAX_ATTRIBUTES:,} items")
        for inner in value:
            yield from flatten(inner, place, header, depth + 1)
    elif isinstance(value, bool):
        yield header, json.dumps(value)
    elif value is None or type(value).__name__ == "NAType" or value != value:  # NaN differs from itself
        yield header, ""
    elif max(len(header), len(str(value))) > MAX_CELL:
        raise InputError(f"{place}: {header[:40]!r} is longer than the limit of {MAX_CELL:,} characters")
    else:
        yield header, str(value)
