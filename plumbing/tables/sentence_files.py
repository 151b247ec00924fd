"""Files of sentences alone: one a line, or JSON."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from plumbing.console import InputError
from plumbing.files import read_lines

_BETWEEN = re.compile(r"\t|\|\|\|")  # the references of one line


def read(path: str | Path, several: bool = False) -> list[str]:
    """A line for each item. With `several`, an item of JSON may be a list, and tabs then stand between its parts."""
    lines, suffix = read_lines(path), Path(path).suffix.lower()
    first = next(filter(None, lines), "")
    if suffix == ".csv" and first and all(len(cell.split()) < 4 for cell in re.split("[,;]", first)):
        raise InputError(f"{path}, line 1: is the header of a CSV file. Save its sentences alone, one a line")
    text = "\n".join(lines).strip()
    is_json = suffix in (".json", ".jsonl") or re.match(r"""\[\s*([\[{]\s*)?("|'.*',)|\{\s*["']""", text)
    try:
        items = [json.loads(line) if line else "" for line in lines]
    except (ValueError, RecursionError):
        items = []
    is_quoted = items and all(isinstance(item, str) for item in items)  # JSON Lines of strings
    if not text or not (is_json or is_quoted):
        return lines
    if not items or text == first and suffix != ".jsonl":  # one value for the whole file
        try:
            whole = _unwrapped(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: is not valid JSON or JSON Lines ({error})") from None
        items = whole if isinstance(whole, list) else [whole]
    return [_line(_unwrapped(item), several, f"{path}, item {number}") for number, item in enumerate(items, 1)]


def _unwrapped(item: Any) -> Any:
    """{"text": "…"} has only one thing to mean."""
    while isinstance(item, dict) and len(item) == 1:
        (item,) = item.values()
    return item


def _line(item: Any, several: bool, place: str) -> str:
    parts = [_unwrapped(part) for part in item] if isinstance(item, list) else [item]
    if len(parts) > 1 and not several or not all(isinstance(part, str) for part in parts):
        raise InputError(f'{place}: this JSON is not one sentence. Save a list of them, as in ["One.", "Two."]')
    return "\t".join(" ".join(part.split()) for part in parts)


def read_aligned(systems: Sequence[str], references: Sequence[str]) -> tuple[list[list[str]], list[list[str]]]:
    """The sentences of each system, and the references of each sentence."""
    files = [(path, read(path)) for path in systems]
    files += [(path, _references(path, len(files[0][1]))) for path in references]
    size = max((n for _, lines in files for n, line in enumerate(lines, 1) if line), default=0)  # without empty ends
    if not size:
        raise InputError(f"{systems[0]}: holds no sentences")
    longest, most = max(files, key=lambda file: len(file[1]))
    for path, lines in files:
        if len(lines) < size:
            raise InputError(f"{path} has {len(lines)} lines and {longest} has {len(most)}: they must be equal")
    columns = [lines[:size] for _, lines in files]
    rows = zip(*columns[len(systems) :], strict=True)
    gold = [[text for line in row for text in _BETWEEN.split(line) if text.strip()] for row in rows]
    if [] in gold:
        raise InputError(f"{references[0]}, line {gold.index([]) + 1}: the reference is empty")
    return columns[: len(systems)], gold


def _references(path: str, count: int) -> list[str]:
    """A line for each of `count` sentences. Blocks with empty lines between, as in the E2E challenge, become lines."""
    lines = read(path, several=True)
    blocks = ["\t".join(block) for is_filled, block in groupby(lines, bool) if is_filled]
    is_too_long = any(lines[count:])
    return blocks if is_too_long and 1 < len(blocks) <= count else lines
