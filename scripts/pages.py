"""Tables in the docs. Only what stands between <!-- table: NAME --> and <!-- end --> is ever replaced."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from plumbing.console import InputError
from plumbing.files import read_text


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = ([str(text).replace("|", "\\|") for text in row] for row in [header, ["---"] * len(header), *rows])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def fill(page: Path, tables: dict[str, str]) -> str:
    """The page's text, with each table in its place."""

    def block(match: re.Match[str]) -> str:
        if match[1] not in tables:
            raise InputError(f"{page}: there is no table {match[1]!r}")
        return f"<!-- table: {match[1]} -->\n{tables[match[1]]}\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", block, read_text(page), flags=re.DOTALL)
