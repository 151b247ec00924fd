"""What all the formats share: a record's headers, its limits, and how it is laid flat."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from plumbing.console import InputError

Record = Mapping[str, Any]  # a table as a user writes it: any headers, numbers, None
Warn = Callable[[str, str], None]  # takes a place and a doubt

MAX_CELL = 100_000  # characters
MAX_ATTRIBUTES = 2_000
MAX_NESTING = 10


def attribute_name(header: str) -> str:
    """ "Birth Date", "birth_date" and "BIRTH-DATE" are all "birth date"."""
    return " ".join(re.sub("[_-]", " ", unicodedata.normalize("NFC", header).lower()).split())


def has_name(headers: Iterable[str]) -> bool:
    return any(attribute_name(header) in ("name", "title") for header in headers)


def refuse_repeats(headers: Iterable[str], place: str) -> None:
    seen = set()
    for attribute in filter(None, map(attribute_name, headers)):
        if attribute in seen:
            raise InputError(f"{place}: the attribute {attribute[:40]!r} appears twice")
        seen.add(attribute)


def lines(text: str) -> Iterator[str]:
    """With their ends, and with no copy of the whole text. Joined files have byte-order marks inside."""
    return (line[0].removeprefix("\ufeff") for line in re.finditer(".*\n|.+", text))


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
    else:
        yield header, str(value)
