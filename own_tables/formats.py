"""Finding the records of a file, whose content tells its format, or of a Python object."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from own_tables import csv_file, data_sets, json_file, markdown_file
from own_tables.records import Input, Placed, Record, flatten, refuse_repeats
from plumbing import box_file
from plumbing.console import InputError
from plumbing.files import file_name, read_text

_BOX_START = r"\s*[^\s:,;\"]*(_1:|:<none>)"
_JSON_START = r"\s*(\{|\[\s*([\[\]{]|null)|null\n)"
_NOT_READ = {  # how such a file starts
    "HTML": r"(?i:<(!doctype|!--|html|head|meta|style|body|div|h\d|p|table|tr)\b|MIME-Version:)",
    "XML or HTML": r"<\?xml|<\w[^>\n]*>\s*<",
    "YAML": r"(---\n)?- +[\w ]+: ",
    "LaTeX": r"\\(begin|documentclass)",
    "RTF": r"\{\\rtf",
    "PDF": "%PDF",
}


def read(path: str | Path, encoding: str) -> Input:
    name = file_name(path)
    text = read_text(path, encoding)
    if re.match(r"\s*```", text):  # pasted with its code fence
        text = re.sub(r"(?m)^ *```.*", "", text)
    for other, start in _NOT_READ.items():
        if re.match(rf"\s*(?:{start})", text):
            raise InputError(f"{name}: is {other}, which is not read. Save the table as CSV UTF-8")

    if name.endswith(".box") or re.match(_BOX_START, text):
        lines = [(f"{name}, line {number}", line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        given = _laid_flat(name, "box", [(place, box_file.record(line, place)) for place, line in lines])
    elif name.endswith((".json", ".jsonl")) or re.match(_JSON_START, text):
        given = _laid_flat(name, "json", json_file.records(text, name))
    elif rows := markdown_file.rows(text, name):
        given = _laid_flat(name, "markdown", csv_file.records(rows, "|", name))
    else:
        text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
        separator = csv_file.separator_of(text[:100_000])
        records = csv_file.records(csv_file.rows(text, separator, name), separator, name)
        given = _laid_flat(name, "csv", records, separator)
    if not any(cells for _, cells in given.records):
        raise InputError(f"{name}: holds no tables")
    return given


def from_python(records: Any) -> Input:
    """A list of records, or a pandas DataFrame."""
    format = "python"
    if hasattr(records, "iterrows"):
        format, records = "frame", _frame_records(records)
    if isinstance(records, Mapping | str) or not isinstance(records, Iterable):
        raise InputError('expected a list of tables, as in [{"name": "Ann Lee"}]')
    return _laid_flat("the tables", format, [(f"table {number}", record) for number, record in enumerate(records, 1)])


def _frame_records(frame: Any) -> list[Record]:
    refuse_repeats(map(str, frame.columns), "the DataFrame")
    has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"  # as after set_index("name")
    if has_labels and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    frame = frame.convert_dtypes()  # or one empty cell would turn a column's 1971 into 1971.0
    columns = [frame[header].array for header in frame]  # to_dict would make a float32 1.1 into 1.10000002…
    return [dict(zip(frame, row, strict=True)) for row in zip(*columns, strict=True)]


def _laid_flat(name: str, format: str, records: list[Placed], separator: str = ",") -> Input:
    flat = [(place, list(flatten(data_sets.unpack(record, place), place))) for place, record in records]
    return Input(name, format, flat, separator)
