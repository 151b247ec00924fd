"""CSV and its relatives: any separator, titles, padding, and exports joined end to end."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice, pairwise, zip_longest
from statistics import median_low
from typing import Any

from own_tables import formulas
from own_tables.records import Placed, Record, refuse_repeats, warn
from plumbing.console import InputError
from plumbing.files import MAX_FILE_BYTES, attribute_name

Cells = tuple[int, list[str]]  # the line on which a row starts, and its cells
_ONE_COLUMN = "\x1f"  # a separator that no text holds
_VALUE = r"[$€£]?\d[\d.,/-]*( [km]?[gmW])?|\d+ \w+ \d{4}|\w+ \d+, \d{4}"  # a number, a price, a measure or a date
_YEAR = r"(1[89]|20)\d\d"


def rows(text: str, separator: str, name: str) -> list[Cells]:
    """Every row, the empty ones too."""
    try:
        return list(_split(text, separator, name, strict=True))
    except InputError:
        if separator not in "\t|":
            raise
        # Many programs put tabs or bars between cells and quote nothing, so that a quote is just text.
        return list(_split(text, separator, name, quoting=csv.QUOTE_NONE))


def _split(text: str, separator: str, name: str, **dialect: Any) -> Iterator[Cells]:
    padding = f'(?m)^\ufeff|(?<=[^"]") +(?=[{separator}\n]|$)'  # a joined file's mark, or spaces after a closing quote
    lines = StringIO(re.sub(padding, "", text))
    csv.field_size_limit(MAX_FILE_BYTES)  # an ignored cell may be of any length
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
    line = 1
    try:
        for row in reader:
            yield line, [formulas.from_text(cell.strip(), separator) for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{name}, line {line}: a quote is not closed, or text follows it") from None


def separator_of(sample: str) -> str:
    """The one that explains the first rows best: it splits most of them, evenly, and into many cells."""
    # "height, m" and "1,68" may split evenly too, so a tie goes to the separator that is not punctuation.
    bare = re.sub(r'"[^"]*"|, |(?<=\d),(?=\d)', "", sample)

    def fit(separator: str) -> tuple[bool, float, int, int]:
        top = [row for row in islice(_split(sample, separator, ""), 50) if any(row[1])] or [(1, [""])]
        widths = [len(cells) for _, cells in top[_header_index(top) :]]
        splits = widths[0] > 1 or median_low(widths) > 1
        evenness = widths.count(widths[0]) / len(top)
        return splits, evenness, bare.count(separator), widths[0]

    best = max("\t,;|", key=fit)
    return best if fit(best)[0] else _ONE_COLUMN


def records(every_row: list[Cells], separator: str, name: str) -> list[Placed]:
    """The rows below the header, as records."""
    filled = [(line, cells) for line, cells in every_row if any(cells)]
    if not filled:
        return []
    start = _header_index(filled)
    (header_line, header), *below = filled[start:]
    _check_header(header, below[0][1] if below else [], f"{name}, line {header_line}")
    titles = [cells for _, cells in filled[:start]]
    warn([f"{name}, line {line}" for line, _ in filled[:start]], "a title above the header is skipped")

    found, short = [], []
    columns = _attributes(header)
    for line, cells in below:
        place, names = f"{name}, line {line}", _attributes(cells)
        if sorted(names) == sorted(columns):  # a second export, joined to the first
            header = cells
        elif names[0] == columns[0]:
            raise InputError(f"{place}: starts as the header does, and has other columns. Give each table its own file")
        elif cells not in titles:
            found.append((place, _record(header, cells, separator, place)))
            if any(header[len(cells) :]):
                short.append(place)
    empty = [f"{name}, line {n}" for n, cells in every_row if not any(cells) and header_line < n < filled[-1][0]]
    warn(empty, "an empty row is skipped, and gets no sentence")
    warn(short, "fewer cells than the header, so the last are empty")
    return found


def _record(header: list[str], cells: list[str], separator: str, place: str) -> Record:
    lines = separator.join(cells).replace(", ", "").split("\n")  # without the commas of prose
    each_is_a_row = all(line.count(separator) == len(header) - 1 for line in lines)
    if len(lines) > 1 and len(header) > 1 and each_is_a_row:
        raise InputError(f"{place}: a quote opens a cell that takes in rows. Remove it, or put the cell on one line")
    if any(cells[len(header) :]):
        raise InputError(
            f"{place} has {len(cells)} cells and the header has {len(header)}. "
            f"Put quotes around a value that holds {separator!r}, or an empty line under a title"
        )
    record = {}
    for column, (title, cell) in enumerate(zip_longest(header, cells, fillvalue=""), 1):
        if title or column == 1:  # pandas numbers its rows in a first column without a name
            record[title] = cell
        elif cell:
            raise InputError(f"{place}: column {column} holds {cell[:40]!r} but has no name. Name it in the header")
    return record


def _header_index(filled: list[Cells]) -> int:
    """The first row, unless it is plainly a title. A row with a cell too many must not pass for a header."""
    top = filled[:10]
    widths = [len(_attributes(cells)) for _, cells in top]
    for i, ((_, cells), (_, below)) in enumerate(pairwise(top)):
        is_widest_yet = min(widths[i], len(below)) > max(widths[:i], default=0)
        if is_widest_yet and {"name", "title"}.intersection(_attributes(cells)):
            return i
    for i, ((line, cells), (next_line, below)) in enumerate(pairwise(top)):
        is_set_apart = next_line > line + 1 and widths[i] < widths[i + 1]
        is_one_cell = widths[i] == 1 and cells[0] and (len(cells) > 1 or len(below) != 2)  # not over "Lee, Ann"
        if not (is_set_apart or is_one_cell):
            return i
    return 0


def _check_header(header: list[str], first: list[str], place: str) -> None:
    """A first row is data if a cell is a date or a number. A year may head a column, but not one of years."""
    for title, below in zip(header, first, strict=False):
        is_value = re.fullmatch(_YEAR, below) if re.fullmatch(_YEAR, title) else re.fullmatch(_VALUE, title)
        if is_value and {"name", "title", "id"}.isdisjoint(_attributes(header)):
            raise InputError(
                f"{place}: the header is missing, as {title!r} is a value. Add one. "
                "If this line is the header, rename its column of names to 'name'"
            )
    refuse_repeats(header, place)


def _attributes(cells: list[str]) -> list[str]:
    return [attribute_name(cell) for cell in cells if cell]
