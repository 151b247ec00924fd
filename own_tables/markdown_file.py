"""A Markdown table, and the like that databases print."""

import re
from collections.abc import Iterator

from own_tables.markup import plain_markdown
from plumbing.console import InputError

_RULE = r"[ |+:]*[-=][-=|+: ]*"  # the line under the header
_ABOVE = r'(?:[^|"\n]|"[^|"]*")*\n|[^|"\n]*\|.*\n(?=\n)'  # a line with no bar outside quotes, or a title set apart
_IS_RULE = rf"(?=.*[|+])(?=.*(--|==|:|\|.*-.*\|)){_RULE}\n"  # "-|-" is rather a row with nothing in it
_TABLE = re.compile(rf'(?P<above>(?:{_ABOVE})*)(?:[^|"\n]|"[^|"]*")*\|.*\n{_IS_RULE}')


def header_line(text: str) -> int:
    """Its number, or 0 if this is no Markdown table."""
    found = _TABLE.match(text[:10_000])
    return found["above"].count("\n") + 1 if found else 0


def rows(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows, each after its line number. A line without a bar is no part of the table."""
    start, lines = header_line(text), [line.strip() for line in text.split("\n")]
    header: list[str] = []
    above = header
    for number, line in enumerate(lines[start - 1 :], start):
        place = f"{name}, line {number}"
        if "|" not in line:
            continue
        if header and not line.startswith("|") and (lines[start - 1].startswith("|") or not lines[number - 2]):
            raise InputError(f"{place}: may be a row or a note. Delete a note, or start every row with a bar")
        inside = line.removeprefix("|").removesuffix("|")
        cells = [plain_markdown(cell, place) for cell in re.split(r"(?<!\\)\|", inside)]
        is_rule = re.fullmatch(_RULE, line) and (above == header or "---" in line)  # elsewhere | - | - | is a row
        if not is_rule:
            yield number, cells
        elif above != header:
            raise InputError(f"{place}: a second table with other columns. Give it a file of its own")
        header, above = header or cells, cells
