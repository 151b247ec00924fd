"""Telling a file's format by its content, and what the program that saved it put in empty cells."""

import re
from pathlib import Path

from own_tables import csv_file, json_file, markdown_file
from own_tables.records import Placed
from plumbing import box_file
from plumbing.console import InputError
from plumbing.files import file_name, read_text

ERRORS = {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
# Letter case counts, as Nan and Null are names.
_MISSING = {"N/A", "n/a", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "\\N"}
_EITHER = {"NA", "None"}  # R's and Python's words for nothing, but also Namibia, and a warranty
_NOT_OURS = {  # how such a file starts
    "HTML": r"(?i:<(!doctype|!--|html|head|meta|style|body|div|h\d|p|table|tr)\b|MIME-Version:)",
    "XML or HTML": r"<\?xml|<\w[^>\n]*>\s*<",
    "YAML": r"(---\n)?- +[\w ]+: ",
    "LaTeX": r"\\(begin|documentclass)",
    "RTF": r"\{\\rtf",
    "PDF": "%PDF",
}


def read(path: str | Path, encoding: str) -> tuple[str, list[Placed], str]:
    """The file's format, its records, and its separator."""
    name, text, suffix = file_name(path), read_text(path, encoding), Path(path).suffix.lower()
    if re.match(r"\s*```", text):  # pasted with its code fence
        text = re.sub(r"(?m)^ *```.*", "", text)
    for other, start in _NOT_OURS.items():
        if re.match(rf"\s*(?:{start})", text):
            raise InputError(f"{name}: is {other}, which is not read. Save the table as CSV UTF-8")
    if suffix == ".box" or re.match(r"\s*[^\s:,;\"]*(_1:|:<none>)", text):
        lines = [(f"{name}, line {number}", line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        return "box", [(place, box_file.record(line, place)) for place, line in lines], ","
    if suffix in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*([\[\]{]|null)|null\n)", text):
        return "json", json_file.records(text, name), ","
    if markdown_file.header_line(text):
        return "markdown", csv_file.records(list(markdown_file.rows(text, name)), "|", name), ","
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    separator = csv_file.separator_of(text[:100_000])
    return "csv", csv_file.records(csv_file.rows(text, separator, name), separator, name), separator


def marks_empty(cell: str, format: str, na: str, place: str) -> bool:
    """JSON has null and .box has <none>, so there every word is a value. `na` is "empty", "value", or "" to ask."""
    if format in ("json", "box") or cell not in _MISSING | _EITHER:
        return cell in ERRORS
    if cell in _EITHER and not na:
        raise InputError(f"{place}: {cell} may be a value or mark an empty cell. Give --na value or --na empty")
    return cell in _MISSING or na == "empty"
