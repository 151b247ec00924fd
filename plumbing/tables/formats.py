"""Telling a file's format by its content, and taking from its records what the program that saved them added."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plumbing.console import InputError, note
from plumbing.files import file_name, read_text
from plumbing.tables import box_file, csv_file, json_file, shapes
from plumbing.tables.markup import plain
from plumbing.tables.records import Record, Warn, flatten, lines

# What programs write in an empty cell. Letter case counts, as Nan and Null are names.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "None", "\\N"}
_ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1")  # the headers that pandas and R give them
_NOT_OURS = {  # how such a file starts
    "HTML": r"(?i:<(!doctype|!--|html|head|meta|style|body|div|h\d|p|table|tr)\b|MIME-Version:)",
    "XML or HTML": r"<\?xml|<\w[^>\n]*>\s*<",
    "YAML": r"(---\n)?- +[\w ]+: ",
    "LaTeX": r"\\(begin|documentclass)",
    "RTF": r"\{\\rtf",
    "PDF": "%PDF",
}


def read(path: str | Path) -> Iterator[tuple[str, Any, Any, str]]:
    """For each record: its place, the record as it was written, its facts alone, and the file's separator."""
    name, text, suffix = file_name(path), read_text(path), Path(path).suffix.lower()
    first_place: dict[str, str] = {}
    times: Counter[str] = Counter()

    def warn(place: str, doubt: str) -> None:
        first_place.setdefault(doubt, place)
        times[doubt] += 1

    if re.match(r"\s*```", text):  # pasted with its code fence
        text = re.sub(r"(?m)^ *```.*", "", text)
    for other, start in _NOT_OURS.items():
        if re.match(rf"\s*(?:{start})", text):
            raise InputError(f"{name}: is {other}, which is not read. Save the table as CSV UTF-8")
    if suffix == ".box" or re.match(r"\s*[^\s:,;\"]*(_1:|:<none>)", text):
        for number, line in enumerate(lines(text), 1):
            if line.strip():
                record = box_file.record(line, f"{name}, line {number}")
                yield f"{name}, line {number}", record, record, ","
        return
    records: Iterator[tuple[str, Any, str]]
    if suffix in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*([\[\]{]|null)|null\n)", text):
        records = ((place, {} if record is None else record, ",") for place, record in json_file.records(text, name))
    else:
        records = csv_file.records(text, name, warn)
    for place, record, separator in records:
        facts = record
        if isinstance(record, dict):
            record = shapes.unpack(record, place, warn)
            facts = _facts(record, place, warn)
        yield place, record, facts, separator
    for doubt, place in first_place.items():
        more = f" (and {times[doubt] - 1} more)" if times[doubt] > 1 else ""
        note(f"warning: {place}{more}: {doubt}")


def _facts(record: Record, place: str, warn: Warn) -> Record:
    facts: dict[str, list[str]] = {}
    for header, cell in record.items():
        text = cell.strip() if isinstance(cell, str) else ""
        numbers_rows = text.isdigit() and (not header or _ROW_NUMBERS.fullmatch(header))
        if text in _MISSING:
            warn(place, f"{text} is read as an empty cell. If it is a value, spell it another way")
        elif not numbers_rows:
            for name, part in flatten(cell, place, header, 1):
                facts.setdefault(name, []).append(plain(part))
    return facts
