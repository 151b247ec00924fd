"""Describing a user's rows: how a run reads them, what they are warned of, and what they get back."""

from pathlib import Path

from additions.constraints import Constraints
from data import Pair, Table
from experiment import batches, decoding, explain
from experiment.corpus import Source
from experiment.run import Run
from own_tables import check, columns, rows
from own_tables.check import Reviewed
from own_tables.records import Input
from plumbing import files, trace_page
from plumbing.console import note


def read_tables(run: Run, given: Input, flags: Source) -> list[Table]:
    """One table for each record. A file of pairs may be given too: its sentences are not facts."""
    reading = columns.choose(given, flags, run)
    tables = [row.table for row in rows.read(given, reading)]
    columns.refuse_unseen(given, tables, reading.kept)
    if {} in tables:
        note(f"warning: {tables.count({})} of {len(tables)} tables are empty, and get no sentence")
    warn_of_unseen(run, tables)
    return tables


def sentences(run: Run, tables: list[Table]) -> list[str]:
    """A table with no facts keeps its place and gets no sentence: the model could only invent one."""
    written = iter(decoding.describe(run, [table for table in tables if table]))
    return [next(written) if table else "" for table in tables]


def reviews(run: Run, tables: list[Table]) -> list[Reviewed]:
    filled = [table for table in tables if table]
    reviewed = iter(check.review(run, filled, decoding.write(run, filled)))
    return [next(reviewed) if table else Reviewed("", check.EMPTY_ROW) for table in tables]


def show_traces(run: Run, tables: list[Table], out: Path | None) -> None:
    """In the terminal, or as a page."""
    if out:
        traces = [explain.trace(run, table) for table in tables if table]
        files.write_text(out, trace_page.page(traces), overwrite=False)
        note(f"Wrote {out}")
    else:
        for table in tables:
            print(explain.trace(run, table) if table else "", end="\n\n")
    batches.warn_of_cut(sum(batches.encode(run, table).cut for table in tables if table), len(tables))


def warn_of_unseen(run: Run, tables: list[Table]) -> None:
    """Name the attributes that are likely to be missing from the sentences."""
    normaliser = run.normaliser
    names = {name for table in tables for name in normaliser.table(table)}
    warnings = {
        "training never saw these attributes, so they may be ignored or misused": names - set(normaliser.attributes),
        "the training sentences hardly quote these attributes, so they are not read": names & set(normaliser.skipped),
        "the training sentences hardly quote these attributes, so they are cut to three words": (
            names & set(normaliser.shortened)
        ),
    }
    for warning, found in warnings.items():
        if found:
            note(f"warning: {warning}: {', '.join(sorted(found))[:300]}")


def warn_of_own_pairs(run: Run, pairs: list[Pair]) -> None:
    """Tell a user of columns that the recipe does not read, and if the constraints forbid writing as they do."""
    warn_of_unseen(run, [table for table, _ in pairs])
    for first, second in run.statistics.alike:
        note(
            f"warning: {first!r} and {second!r} hold like values. The model copies and does not compare, so if a "
            "sentence depends on which is which, work that out in a column: see docs/own-tables.md"
        )
    forbidden = []
    for pair in pairs:
        table, sentence = batches.normalise(run, *pair)
        if Constraints(table, run.normaliser.free, run.tokenizer).broken_by(sentence):
            forbidden.append(pair.sentence)
    if run.settings.constrain and len(forbidden) > 0.05 * len(pairs):
        note(
            f"warning: the constraints would forbid {len(forbidden)} of your {len(pairs)} sentences, which have a "
            "number that their row lacks, say something twice, or contradict a yes or a no. "
            f'One is "{forbidden[0][:300]}"'
        )
