"""Files of sentences alone: one a line, CSV, or JSON."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

from own_tables import csv_file, json_file
from plumbing.console import InputError
from plumbing.files import read_text, tidy

_Lines = list[list[str]]  # for each line of a file, its sentences
_ENDS = ".", "!", "?"
_JSON = re.compile(r"""\[\s*([\[{]\s*)?("|'.*',)|\{\s*["']|("([^"\\\n]|\\.)*"\s*)+\Z""")  # or lines of strings
_ID_OR_INPUT = re.compile(r"^[!-~]+$|\w\[.*\]| \| |_1:|^\{|[^\W\d] ?[:=].+[^\W\d] ?[:=]")


def read(path: str | Path, encoding: str = "") -> list[str]:
    """One sentence for each line, which may be empty."""
    lines = _lines(path, encoding)
    for number, cells in enumerate(lines, 1):
        if len(cells) > 1:
            raise InputError(f"{path}, line {number}: has several columns, or |||. Save its one sentence alone")
    return ["".join(cells) for cells in lines]


def read_aligned(systems: Sequence[str], references: Sequence[str], encoding: str = "") -> tuple[_Lines, _Lines]:
    """The sentences of each system, and the references of each sentence."""
    written = [read(path, encoding) for path in systems]
    gold = [_in_lines(_lines(path, encoding), len(written[0])) for path in references]
    files: list[tuple[str, Sequence[Any]]] = list(zip([*systems, *references], [*written, *gold], strict=True))
    size = max((n for _, lines in files for n, line in enumerate(lines, 1) if line), default=0)  # without empty ends
    if not size:
        raise InputError(f"{systems[0]}: holds no sentences")
    longest, most = max(files, key=lambda file: len(file[1]))
    for path, lines in files:
        if len(lines) < size:
            raise InputError(f"{path} has {len(lines)} lines and {longest} has {len(most)}: they must be equal")
    joined = [[text for lines in gold for text in lines[i]] for i in range(size)]
    if [] in joined:
        raise InputError(f"{references[0]}, line {joined.index([]) + 1}: the reference is empty")
    _refuse_other_columns(references, gold)
    return [lines[:size] for lines in written], joined


def _in_lines(lines: _Lines, count: int) -> _Lines:
    """A line for each of `count` sentences. Blocks with empty lines between, as in the E2E challenge, become lines."""
    blocks = [sum(block, []) for is_filled, block in groupby(lines, bool) if is_filled]
    return blocks if any(lines[count:]) and 1 < len(blocks) <= count else lines


def _refuse_other_columns(paths: Sequence[str], files: list[_Lines]) -> None:
    """An id would be a short reference, which ends the brevity penalty, and an input one that has all the facts."""
    columns = [
        (path, number, [cell for cell in cells if cell])
        for path, lines in zip(paths, files, strict=True)
        for number, cells in enumerate(zip_longest(*lines), 1)
    ]
    lengths = [fmean(map(len, cells)) for _, _, cells in columns]
    ended = [fmean(cell.endswith(_ENDS) for cell in cells) for _, _, cells in columns]
    for (path, number, cells), length, ends in zip(columns, lengths, ended, strict=True):
        is_coded = fmean(bool(_ID_OR_INPUT.search(cell)) for cell in cells) > 0.5
        is_unlike = ends == 0 and (length < max(lengths) / 2 or len(columns) > len(paths) and max(ended) > 0.9)
        if len(columns) > 1 and len(cells) > len(columns[0][2]) / 2 and (is_coded or is_unlike):  # not a few extras
            raise InputError(f"{path}: column {number} holds ids or inputs, such as {cells[0][:40]!r}. Delete it")


def _lines(path: str | Path, encoding: str) -> _Lines:
    text, suffix = read_text(path, encoding), Path(path).suffix.lower()
    if re.match(r"1[.):]? .*\n2[.):]? .*\n3[.):]? ", text):
        raise InputError(f"{path}: its lines are numbered, and the numbers would count as words. Delete them")
    if suffix in (".csv", ".tsv"):
        rows = _from_csv(text, str(path))
    elif suffix in (".json", ".jsonl") or _JSON.match(text.strip()):
        rows = _from_json(text, str(path))
    else:
        rows = [line.split("\t") for line in text.removesuffix("\n").split("\n") if text]
    return [[part for cell in cells for part in map(tidy, cell.split("|||")) if part] for cells in rows]


def _from_csv(text: str, name: str) -> _Lines:
    bare = re.sub(r'"[^"]*"', lambda cell: '"' + "\n" * cell[0].count("\n"), text)  # with quoted cells emptied
    is_tabbed = "\t" in bare or name.lower().endswith(".tsv")
    separator = "\t" if is_tabbed else max(",;", key=lambda mark: len(re.findall(f'{mark}(?! [^"]|\\d)', bare)))
    if not is_tabbed and (prose := re.search(rf'{separator} +[^"\s]|\d{separator}\d', bare)):
        line = bare.count("\n", 0, prose.start()) + 1
        raise InputError(f"{name}, line {line}: a {separator!r} may end a cell or not. Put quotes around each sentence")
    rows = [cells for _, cells in csv_file.rows(text, separator, name)]
    if rows and any(rows[0]) and all(len(cell.split()) < 4 and not cell.endswith(_ENDS) for cell in rows[0]):
        raise InputError(f"{name}, line 1: is the header of a CSV file. Save its sentences alone")
    return rows


def _from_json(text: str, name: str) -> _Lines:
    items = [_unwrapped(value) for _, value in json_file.values(text, name)]
    if len(items) == 1 and isinstance(items[0], list) and not name.lower().endswith(".jsonl"):
        items = [_unwrapped(item) for item in items[0]]
    rows = [list(map(_unwrapped, item)) if isinstance(item, list) else [item] for item in items]
    for number, cells in enumerate(rows, 1):
        if not all(isinstance(cell, str) and not cell.isdigit() for cell in cells):
            raise InputError(f'{name}, item {number}: this JSON is no sentence. Save a list, as in ["One.", "Two."]')
    return rows


def _unwrapped(item: Any) -> Any:
    """{"text": "…"} has only one thing to mean."""
    while isinstance(item, dict) and len(item) == 1:
        (item,) = item.values()
    return item
