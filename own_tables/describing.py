"""Describing a user's rows: which columns are read, what they are warned of, and the sheet or page that they get."""

import re
from collections.abc import Sequence
from pathlib import Path

from additions.constraints import Constraints
from data import Pair, Table
from experiment import batches, decoding, explain
from experiment.run import Run
from own_tables import check, columns
from own_tables.check import Reviewed
from plumbing import files, trace_page
from plumbing.console import note


def sentences(run: Run, tables: list[Table]) -> list[str]:
    """A table with no facts keeps its place and gets no sentence: the model could only invent one."""
    tables = _prepare(run, tables)
    written = iter(decoding.describe(run, [table for table in tables if table]))
    return [next(written) if table else "" for table in tables]


def reviews(run: Run, tables: list[Table]) -> list[Reviewed]:
    tables = _prepare(run, tables)
    filled = [table for table in tables if table]
    reviewed = iter(check.review(run, filled, decoding.write(run, filled)))
    return [next(reviewed) if table else Reviewed("", "the row is empty") for table in tables]


def check_sentence(run: Run, table: Table, sentence: str) -> str:
    (table,) = _prepare(run, [table])
    if not table:
        return "the row is empty"
    return "; ".join(check.doubts(run, table, run.normaliser.reference(" ".join(sentence.split()))))


def to_score(run: Run, tables: list[Table]) -> list[Table]:
    """The tables of a file of pairs. In a comparison they were read as the other run reads them."""
    tables = [columns.without(table, run.source.ignored) for table in tables]
    warn_of_unseen(run, tables)
    return tables


def _prepare(run: Run, tables: list[Table]) -> list[Table]:
    tables = _facts_alone(run, tables)
    if {} in tables:
        note(f"warning: {tables.count({})} of {len(tables)} tables are empty, and get no sentence")
    known = set(map(columns.key, run.normaliser.attributes))
    header = {columns.key(name) for table in tables for name in table}
    if header and not header & known:
        note("warning: training saw none of these columns. Is the header missing, or is this the wrong run?")
    warn_of_unseen(run, tables)
    return tables


def _facts_alone(run: Run, tables: list[Table]) -> list[Table]:
    """A file of pairs may be given too, or a sheet that was written before: its sentences are not facts."""
    tables = [columns.without(table, [run.source.text_column, *run.source.ignored]) for table in tables]
    facts = run.normaliser.attributes + run.source.kept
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
    names = list(dict.fromkeys(name for table in tables for name in run.normaliser.table(table)))
    if unseen := [name for name in names if name not in run.normaliser.attributes]:
        note(f"warning: training never saw these attributes, so they may be ignored or misused: {_some(unseen)}")
    for rare, fate in (run.normaliser.skipped, "are not read"), (run.normaliser.shortened, "are cut to three words"):
        if found := [name for name in names if name in rare]:
            note(f"warning: the training sentences hardly quote these attributes, so they {fate}: {_some(found)}")


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:8])
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


def warn_of_own_pairs(run: Run, pairs: Sequence[Pair]) -> None:
    """Tell a user of columns that the recipe does not read, and if the rules forbid writing as they do."""
    warn_of_unseen(run, [table for table, _ in pairs])
    for a, b in run.statistics.alike:
        note(
            f"warning: {a!r} and {b!r} hold like values. The model copies and does not compare, so if a sentence "
            "depends on which is which, work that out in a column: see docs/own-tables.md"
        )
    forbidden = []
    for pair in pairs:
        table, sentence = batches.normalise(run, *pair)
        if Constraints(table, run.normaliser.free, run.tokenizer).broken_by(sentence):
            forbidden.append(pair.sentence)
    if run.settings.constrain and len(forbidden) > 0.05 * len(pairs):
        note(
            f"warning: the rules would forbid {len(forbidden)} of your {len(pairs)} sentences, which have a number "
            f'that their row lacks, say something twice, or contradict a yes or a no. One is "{forbidden[0][:300]}"'
        )


def show_traces(run: Run, tables: list[Table], out: Path | None) -> None:
    """In the terminal, or as a page."""
    tables = _prepare(run, tables)
    if out:
        traces = [explain.trace(run, table) for table in tables if table]
        files.write_text(out, trace_page.page(traces), overwrite=False)
        note(f"Wrote {out}")
    else:
        for table in tables:
            print(explain.trace(run, table) if table else "", end="\n\n")
    cut = [table for table in tables if table and batches.encode(run, table).cut]
    batches.warn_of_cut(len(cut), len(tables))
