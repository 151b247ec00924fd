"""The spreadsheet that a user gets back: their rows, each with its sentence and its check."""

import csv
import io
from collections.abc import Container, Iterable, Sequence
from itertools import count
from pathlib import Path

from experiment.decoding import Sentence
from experiment.run import Run
from own_tables import check, formulas
from own_tables.check import Reviewed
from own_tables.pair_files import OwnCorpus
from own_tables.records import flatten
from own_tables.rows import Row
from plumbing.console import note, printable
from plumbing.files import attribute_name, write_text


def write_held_out(path: Path, run: Run, data: OwnCorpus, written: Sequence[Sentence]) -> None:
    """The held-out rows that train.py has scored. `written` is for the first test tables."""
    tables = [case.table for case in data.test[: len(written)]]
    reviewed = check.review(run, tables, written)
    scored = [(row, table) for row, table, _ in data.held_out if table in tables]
    write(path, [row for row, _ in scored], [reviewed[tables.index(table)] for _, table in scored])


def write(path: Path, rows: Sequence[Row], reviewed: Sequence[Reviewed]) -> None:
    """The user's rows as they were, with a sentence and a check beside each."""
    titles: dict[str, str] = {}  # for each attribute, its header as it is first spelled
    written: list[dict[str, str]] = [{} for _ in rows]
    for row, cells in zip(rows, written, strict=True):
        for header, cell in flatten(row.record, row.place):
            name = attribute_name(header)
            titles.setdefault(name, header)
            cells[name] = ", ".join(filter(None, [cells.get(name), cell]))  # the items of a list
    added = [_new_title("sentence", titles), _new_title("check", titles)]
    lines = [[*titles.values(), *added]]
    for cells, review in zip(written, reviewed, strict=True):
        lines.append([*(cells.get(title, "") for title in titles), *map(printable, review)])

    separator = ";" if rows[0].separator == ";" else ","  # as their spreadsheet expects
    _write_csv(path, lines, "\t" if path.suffix.lower() == ".tsv" else separator)
    doubtful = len([review for review in reviewed if review.check])
    note(f"Wrote {path}: {doubtful} of {len(rows)} rows are doubtful, and the column {added[1]!r} says why")


def _new_title(title: str, taken: Container[str]) -> str:
    """A user's own column `check` stays, and ours becomes `check 2`."""
    numbered = (f"{title} {n}" for n in count(2))
    return next(name for name in numbered if name not in taken) if title in taken else title


def _write_csv(path: Path, rows: Iterable[Sequence[str]], separator: str) -> None:
    """A new file for a spreadsheet. Excel needs the byte-order mark to take it for UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    for row in rows:
        writer.writerow([formulas.as_text(cell, separator) for cell in row])
    write_text(path, "\ufeff" + text.getvalue(), overwrite=False)
