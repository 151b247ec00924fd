"""Describing a user's rows: which columns are read, what they are warned of, and the sheet or page that they get."""

import re
from collections.abc import Container, Sequence
from itertools import count
from pathlib import Path

from additions.constraints import Rules
from data import Pair, Table
from experiment import explain
from experiment.run import Reviewed, Run, warn_of_cut
from plumbing import files
from plumbing.console import note, printable
from plumbing.tables import columns
from plumbing.tables.records import attribute_name, flatten
from plumbing.tables.rows import Row


def sentences(run: Run, tables: list[Table]) -> list[str]:
    """A table with no facts keeps its place and gets no sentence: the model could only invent one."""
    tables = _prepare(run, tables)
    written = iter(run.describe([table for table in tables if table]))
    return [next(written) if table else "" for table in tables]


def reviews(run: Run, tables: list[Table]) -> list[Reviewed]:
    tables = _prepare(run, tables)
    reviewed = iter(run.review([table for table in tables if table]))
    return [next(reviewed) if table else Reviewed("", "the row is empty") for table in tables]


def check(run: Run, table: Table, sentence: str) -> str:
    (table,) = _prepare(run, [table])
    return run.check(table, run.style.reference(" ".join(sentence.split()))) if table else "the row is empty"


def _prepare(run: Run, tables: list[Table]) -> list[Table]:
    tables = _facts_alone(run, tables)
    if {} in tables:
        note(f"warning: {tables.count({})} of {len(tables)} tables are empty, and get no sentence")
    known = set(map(columns.key, run.style.attributes))
    header = {columns.key(name) for table in tables for name in table}
    first_column = {columns.key(value) for table in tables for value in list(table.values())[:1]}
    if header - known and len(first_column & known) >= max(len(header & known), 1):
        note("warning: the table seems to be on its side, as attributes run down its first column. Transpose it")
    elif header and not header & known:
        note("warning: training saw none of these columns. Is the header missing, or is this the wrong run?")
    warn_of_unseen(run, tables)
    return tables


def _facts_alone(run: Run, tables: list[Table]) -> list[Table]:
    """A file of pairs may be given too, or a sheet that was written before: its sentences are not facts."""
    tables = [columns.without(table, [run.source.text_column, *run.source.ignored]) for table in tables]
    facts = run.style.attributes + run.source.kept
    new = list(columns.without({name: "" for table in tables for name in table}, facts))
    ours = [name for name in new if re.fullmatch(r"sentence( \d+)?", name)]
    if ours:
        ours += [name for name in new if re.fullmatch(r"check( \d+)?", name)]
    if "text" in new and any("text" in table and columns.retells("text", table) for table in tables):
        ours.append("text")
    if ours:
        note(f"These columns hold sentences or their checks, and are not read: {', '.join(ours)}")
    tables = [columns.without(table, ours) for table in tables]
    columns.ask_of_sentences([(table, "") for table in tables], facts, "the tables")
    return tables


def warn_of_unseen(run: Run, tables: Sequence[Table]) -> None:
    """Name the attributes that are likely to be missing from the sentences."""
    names = list(dict.fromkeys(name for table in tables for name in run.style.table(table)))
    if unseen := [name for name in names if name not in run.style.attributes]:
        note(f"warning: training never saw these attributes, so they may be ignored or misused: {_some(unseen)}")
    for rare, fate in (run.style.skipped, "are not read"), (run.style.shortened, "are cut to three words"):
        if found := [name for name in names if name in rare]:
            note(f"warning: the training sentences hardly quote these attributes, so they {fate}: {_some(found)}")


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:8])
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


def warn_of_own_pairs(run: Run, pairs: Sequence[Pair]) -> None:
    """Tell a user of columns that the recipe does not read, and if the rules forbid writing as they do."""
    warn_of_unseen(run, [table for table, _ in pairs])
    for a, b in run.habits.alike:
        note(
            f"warning: {a!r} and {b!r} hold like values. The model copies and does not compare, so if a sentence "
            "depends on which is which, work that out in a column: see docs/own-tables.md"
        )
    forbidden = []
    for pair, (table, sentence) in zip(pairs, map(run.as_read, pairs), strict=True):
        if not Rules(table, run.style.free, run.tokenizer).kept_by(sentence):
            forbidden.append(pair.sentence)
    if run.settings.constrain and len(forbidden) > 0.05 * len(pairs):
        note(
            f"warning: the rules would forbid {len(forbidden)} of your {len(pairs)} sentences, which have a number "
            f'that their row lacks, say something twice, or contradict a yes or a no. One is "{forbidden[0][:300]}"'
        )


def write_sheet(path: Path, run: Run, rows: Sequence[Row]) -> None:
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
    reviewed = reviews(run, [row.table for row in rows])
    for cells, review in zip(written, reviewed, strict=True):
        lines.append([*(cells.get(title, "") for title in titles), *map(printable, review)])

    separator = ";" if rows[0].separator == ";" else ","  # as their spreadsheet expects
    files.write_csv(path, lines, "\t" if path.suffix.lower() == ".tsv" else separator)
    doubtful = len([review for review in reviewed if review.check])
    note(f"Wrote {path}: {doubtful} of {len(rows)} rows are doubtful, and the column {added[1]!r} says why")


def _new_title(title: str, taken: Container[str]) -> str:
    """A user's own column `check` stays, and ours becomes `check 2`."""
    numbered = (f"{title} {n}" for n in count(2))
    return next(name for name in numbered if name not in taken) if title in taken else title


def show_traces(run: Run, tables: list[Table], out: Path | None) -> None:
    """In the terminal, or as a page."""
    tables = _prepare(run, tables)
    if out:
        traces = [explain.trace(run, table) for table in tables if table]
        files.write_text(out, explain.page(traces), overwrite=False)
        note(f"Wrote {out}")
    else:
        for table in tables:
            print(explain.trace(run, table) if table else "", end="\n\n")
    cut = [table for table in tables if table and run.encode(table).cut]
    warn_of_cut(len(cut), len(tables))
