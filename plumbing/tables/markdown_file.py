"""A Markdown table, and the like that databases print."""

import re
from collections.abc import Iterator

from plumbing.console import InputError
from plumbing.tables.markup import plain_markdown
from plumbing.tables.records import Warn, lines

_RULE = r"[ |+:]*[-=][-=|+: ]*"  # the line under the header
_ABOVE = r'(?:[^|"\n]|"[^|"]*")*\n|[^|"\n]*\|.*\n(?=\n)'  # a line with no bar outside quotes, or a title set apart
_IS_RULE = rf"(?=.*[|+])(?=.*(--|==|:|\|.*-.*\|)){_RULE}\n"  # "-|-" is rather a row with nothing in it
_TABLE = re.compile(rf'(?P<above>(?:{_ABOVE})*)(?:[^|"\n]|"[^|"]*")*\|.*\n{_IS_RULE}')


def header_line(text: str) -> int:
    """Its number, or 0 if this is no Markdown table."""
    found = _TABLE.match(text[:10_000])
    return found["above"].count("\n") + 1 if found else 0


def rows(text: str, name: str, warn: Warn) -> Iterator[tuple[int, list[str]]]:
    start = last = header_line(text)
    header: list[str] = []
    above, is_boxed = header, False
    for number, line in enumerate(map(str.strip, lines(text)), 1):
        if number < start or "|" not in line:
            continue
        is_boxed = is_boxed or line.startswith("|")
        if not line.startswith("|") and is_boxed + (number > last + 1) + line.endswith(".") >= 2:
            warn(f"{name}, line {number}", "this is taken for a note, and not a row")  # by two signs of the three
            continue
        inside = line.removeprefix("|").removesuffix("|")
        cells = [plain_markdown(cell) for cell in re.split(r"(?<!\\)\|", inside)]
        is_rule = re.fullmatch(_RULE, line) and (above == header or "---" in line)  # elsewhere | - | - | is a row
        if not is_rule:
            yield number, cells
        elif above != header:
            raise InputError(f"{name}, line {number}: a second table with other columns. Give it a file of its own")
        header, above, last = header or cells, cells, number
