"""A Markdown table, and the like that databases print."""

import re

from own_tables.csv_file import Cells
from own_tables.markup import plain_markdown
from plumbing.console import InputError

_RULE = r"[ |+:]*[-=][-=|+: ]*"  # the line under the header
_ABOVE = r'(?:[^|"\n]|"[^|"]*")*\n|[^|"\n]*\|.*\n(?=\n)'  # a line with no bar outside quotes, or a title set apart
_IS_RULE = rf"(?=.*[|+])(?=.*(--|==|:|\|.*-.*\|)){_RULE}\n"  # "-|-" is rather a row with nothing in it
_TABLE = rf'(?P<above>(?:{_ABOVE})*)(?:[^|"\n]|"[^|"]*")*\|.*\n{_IS_RULE}'


def rows(text: str, name: str) -> list[Cells]:
    """The header and the rows, or nothing if this is no Markdown table. A line without a bar is no part of it."""
    table = re.match(_TABLE, text[:10_000])
    if not table:
        return []
    start = table["above"].count("\n")
    lines = [line.strip() for line in text.split("\n")]
    header = lines[start]
    found: list[Cells] = []
    for number, line in enumerate(lines[start:], start + 1):
        place, above = f"{name}, line {number}", lines[number - 2]
        if "|" not in line:
            continue
        if found and not line.startswith("|") and (header.startswith("|") or not above):
            raise InputError(f"{place}: may be a row or a note. Delete a note, or start every row with a bar")
        is_under_header = _cells(above) == _cells(header)
        is_rule = re.fullmatch(_RULE, line) and (is_under_header or "---" in line)  # elsewhere | - | - | is a row
        if is_rule and not is_under_header:
            raise InputError(f"{place}: a second table with other columns. Give it a file of its own")
        if line == header:
            found.append((number, [plain_markdown(cell, place) for cell in _cells(line)]))
        elif not is_rule:
            found.append((number, _cells(line)))
    return found


def _cells(line: str) -> list[str]:
    inside = line.removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", inside)]
