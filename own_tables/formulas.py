"""Cells that a spreadsheet takes for text, whatever it splits them at, and the way back."""

import re


def as_text(cell: str, separator: str) -> str:
    """A spreadsheet would run =A1 or -2 cm as a formula, unless an apostrophe comes first. -2 is only a number."""
    cell = cell.replace("\0", "")
    if separator == "\t":  # many programs split such a file at every tab, quoted or not
        cell = cell.replace("\t", " ")
    return _formula(separator, "").sub("'", cell)


def from_text(cell: str, separator: str) -> str:
    return _formula(separator, "'").sub("", cell) if "'" in cell else cell


def _formula(separator: str, mark: str) -> re.Pattern[str]:
    """Where one could start. A spreadsheet that expects another separator also starts a cell after that one."""
    others = ",;\t\n".replace(separator, "")
    number = rf"[+-][\d.,]*%?(?:$|[{others}])"
    return re.compile(rf"""(?:^|(?<=[{others}])){mark}(?!{number})(?=(?:['"]|[^\S{others}])*[=+\-@＝＋－＠])""")
