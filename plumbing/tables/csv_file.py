"""CSV and its relatives: any separator, titles, padding, and exports joined end to end."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, repeat
from typing import Any

from plumbing import sheet
from plumbing.console import InputError, note
from plumbing.tables import markdown_file
from plumbing.tables.records import MAX_CELL, Record, Warn, attribute_name, has_name, lines, refuse_repeats

_Cells = tuple[int, list[str]]  # the line on which a row starts, and its cells
_ONE_COLUMN = "\x1f"  # a separator that no text holds


def records(text: str, name: str, warn: Warn) -> Iterator[tuple[str, Record, str]]:
    """Each record with its place and the separator."""
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    is_markdown = markdown_file.header_line(text) > 0
    if is_markdown:
        separator, rows = "|", markdown_file.rows(text, name, warn)
    else:
        separator = _separator(text[:1_000_000])
        rows = _cells(text, separator, name, _quoting(text, separator, name))
    top = list(islice(rows, 50))
    if not top:
        return
    start = 0 if is_markdown else _header_index(top)
    titles, (line, header), below = top[:start], top[start], top[start + 1 :]
    if titles:
        note(f"{name}: the header is taken to be line {line}, and what stands above it a title")
    _check_header(header, below, f"{name}, line {line}")
    attributes = _attributes(header)
    for (line_above, above), (line, cells) in pairwise(chain(top[start:], rows)):
        place = f"{name}, line {line}"
        if _attributes(cells) == attributes:  # a second export, joined to the first
            header = cells
        elif not any(cells == title for _, title in titles):
            next_line = line_above + "".join(above).count("\n") + 1
            if line > next_line and not is_markdown:
                warn(f"{name}, line {next_line}", "an empty row is skipped, and gets no sentence")
            yield place, _record(header, cells, separator, place, warn), separator


def _record(header: list[str], cells: list[str], separator: str, place: str, warn: Warn) -> Record:
    for cell in cells:
        if "\n" in cell and cell.count(separator) >= len(header) - 1:
            doubt = "a quote opens a cell that takes in the lines below. If they are rows, remove the quote"
            if separator == "\t":  # a real cell may hold commas, but hardly tabs
                raise InputError(f"{place}: {doubt}")
            warn(place, doubt)
    if any(cells[len(header) :]):
        raise InputError(
            f"{place} has {len(cells)} cells and the header has {len(header)}. "
            f"Put quotes around a value that holds {separator!r}"
        )
    if any(header[len(cells) :]):
        warn(place, "fewer cells than the header, so the last are taken as empty")
    record = {}
    for column, (title, cell) in enumerate(zip(header, chain(cells, repeat("")), strict=False), 1):
        if title or column == 1 and cell.isdigit():  # pandas numbers its rows there
            record[title] = cell
        elif cell:
            advice = ". If attributes run down that column, the table is on its side: transpose it" * (column == 1)
            raise InputError(f"{place}: column {column} holds {cell[:40]!r} but has no name in the header{advice}")
    return record


def _cells(
    text: str, separator: str, name: str, quoting: Any = csv.QUOTE_MINIMAL, strict: bool = True
) -> Iterator[_Cells]:
    padding = re.compile(f'(?<!")" +(?=[{separator}\n]|$)')  # after a closing quote
    unpadded = (padding.sub('"', line) for line in lines(text))
    reader = csv.reader(unpadded, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := [sheet.from_text(cell.strip(), separator) for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            cause = "a quote is not closed, or text follows it"
            if "limit" in str(error):
                cause = f"a cell is longer than the limit of {MAX_CELL:,} characters"
            raise InputError(f"{name}, line {line}: {cause}") from None


def _quoting(text: str, separator: str, name: str) -> int:
    """Many programs put tabs or bars between cells and quote nothing, so that a quote is just text."""
    try:
        if separator in "\t|" and '"' in text:
            for _ in _cells(text, separator, name):
                pass
    except InputError as error:
        note(f"warning: {error}, so quotes are read as text")
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _separator(sample: str) -> str:
    """The one that explains the first rows best: it splits most, evenly, and into many cells."""
    # "height, m" and "1,68" may split evenly too, so a tie goes to the separator that is not punctuation.
    bare = re.sub(r'"[^"]*"|, |(?<=\d),(?=\d)', "", sample[:10_000])

    def fit(separator: str) -> tuple[bool, float, int, int]:
        rows = list(islice(_cells(sample, separator, "", strict=False), 50))
        if not rows:
            return False, 0, 0, 0
        start = _header_index(rows)
        widths = [len(cells) for _, cells in rows[start:]]
        most_split = sum(width > 1 for width in widths) > max(1, len(widths) / 2)
        splits = widths[0] > 1 and (start == 0 or most_split)
        return splits, widths.count(widths[0]) / len(rows), bare.count(separator), widths[0]

    best = max("\t,;|", key=fit)
    return best if fit(best)[0] else _ONE_COLUMN


def _header_index(rows: list[_Cells]) -> int:
    """Skip titles: rows above a wider one that is plainly a header, rows of one cell, or narrower rows set apart."""
    for i, (_, cells) in enumerate(rows[1:10], 1):
        if _is_under_title(_attributes(cells), [_attributes(above) for _, above in rows[:i]]):
            return i
    for i, ((line, cells), (next_line, below)) in enumerate(pairwise([*rows[:10], (0, [""])])):
        width, next_width = len(_attributes(cells)), len(_attributes(below))
        is_apart = next_line > line + 1 and width < next_width
        heads_row_numbers = not cells[0] and below[0].isdigit()
        if (width > 1 or heads_row_numbers) and not is_apart:
            return i
    return 0


def _is_under_title(cells: list[str], above: list[list[str]]) -> bool:
    """As "name, colour" is under "Spring list, 2026". A row with a cell too many must not pass for a header."""
    titles = [cell for row in above for cell in row]
    wider_by = len(cells) - max(map(len, above))
    is_dated = re.search(r"\d{4}", " ".join(titles)) and not re.search(r"\b\d", " ".join(cells))
    is_dated = bool(is_dated and not has_name(titles))
    return wider_by > 0 and (has_name(cells) or is_dated) or wider_by == 0 and has_name(cells) and is_dated


def _check_header(header: list[str], rows: list[_Cells], place: str) -> None:
    """A first row is data if one of its cells is a date or a number, shaped like most of those below it."""
    names_a_column = has_name(header) or "id" in _attributes(header)
    for column, title in enumerate(header):
        if not names_a_column and re.match(r"[$€£]?\d|\w+ \d+, \d{4}", title):
            below = [cell for _, cells in rows if cells != header for cell in cells[column : column + 1] if cell]
            alike = [cell for cell in below if _shape(cell) == _shape(title)]
            if len(alike) > len(below) / 2:
                raise InputError(
                    f"{place}: the header is missing, as {title[:40]!r} is a value like those below it. "
                    'Add a first row that names the columns, one of them "name"'
                )
    refuse_repeats(header, place)


def _shape(cell: str) -> str:
    """Both 14 May 1971 and 2 October 1988 are "9 a Y". A year is apart, as it may head a column of other numbers."""
    for pattern, mark in (r"[^\W\d]+", "a"), (r"\b(1[89]|20)\d\d\b", "Y"), (r"\d[\d.,]*", "9"):
        cell = re.sub(pattern, mark, cell)
    return cell


def _attributes(cells: list[str]) -> list[str]:
    return sorted(attribute_name(cell) for cell in cells if cell)
