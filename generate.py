"""Describe new tables with a trained run: one line for each table, in order.

python generate.py RUN people.csv
python generate.py RUN people.csv --out described.csv
"""

import argparse
import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from plumbing.console import InputError, command, note, parse, printable, stop_quietly

if __name__ == "__main__":
    stop_quietly()

from experiment import checkpoint, explain
from experiment.run import Reviewed, Run, warn_of_cut
from plumbing import files, hardware
from plumbing.tables import columns
from plumbing.tables.rows import Record, Row, Table, attribute_name, clean_all, read_rows

_PART = 10_000_000  # characters of rows in memory at once


@dataclass(frozen=True)
class Describer:
    """A run that is loaded once and asked many times."""

    run: Run

    def describe(self, records: Sequence[Record]) -> list[str]:
        """One sentence for each record, in order."""
        return _sentences(self.run, clean_all(records))

    def review(self, records: Sequence[Record]) -> list[Reviewed]:
        """Each sentence with its check, as in the sheet."""
        return _reviews(self.run, clean_all(records))


def load(folder: str | Path, device: str = "auto") -> Describer:
    return Describer(checkpoint.load(folder, hardware.choose_device(device)))


def describe(folder: str | Path, tables: Sequence[Record], device: str = "auto") -> list[str]:
    """describe("runs/mine", [{"Name": "Ann Lee", "Birth Date": "3 May 1971"}]) gives a list of sentences."""
    cleaned = clean_all(tables)  # bad input is refused before the model loads
    return load(folder, device).describe(cleaned)


def _sentences(run: Run, tables: list[Table], force: float | None = None) -> list[str]:
    """A table with no facts keeps its place and gets no sentence: the model could only invent one."""
    tables = _prepare(run, tables)
    sentences = iter(run.describe([table for table in tables if table], force))
    return [next(sentences) if table else "" for table in tables]


def _reviews(run: Run, tables: list[Table], force: float | None = None) -> list[Reviewed]:
    tables = _prepare(run, tables)
    reviews = iter(run.review([table for table in tables if table], force))
    return [next(reviews) if table else Reviewed("", "the row is empty") for table in tables]


def _prepare(run: Run, tables: list[Table]) -> list[Table]:
    """A file of pairs may be given too, or one that was described before: its sentences are not facts."""
    tables = [columns.without(table, [attribute_name(run.source.text_column), *run.source.ignored]) for table in tables]
    examples = {name: table for table in reversed(tables) for name in table}
    unseen = [name for name in examples if name not in run.style.attributes]
    ours = [name for name in unseen if re.fullmatch(r"(text|sentence|check)s? ?\d*", name)]
    if gold := [name for name in unseen if name in ours or columns.holds_sentences(name, examples[name])]:
        note(f"These columns are taken for sentences or notes on them, and are not read: {', '.join(gold)}")
    tables = [columns.without(table, gold) for table in tables]
    if {} in tables:
        note(f"warning: {tables.count({})} of {len(tables)} tables are empty, and get no sentence")
    if advice := columns.on_its_side(tables, run.style.attributes):
        note(f"warning: {advice}")
    elif unseen and len(unseen) == len(examples):
        note("warning: training saw none of these columns. Is the header missing, or is this the wrong run?")
    run.warn_of_unseen(tables)
    return tables


class _Parts:
    """A file's rows, a part at a time. They wait on disk, as in memory they take ten times the file's size."""

    def __init__(self, path: str, scratch: IO[str]) -> None:
        self.scratch = scratch
        scratch.writelines(json.dumps(row) + "\n" for row in read_rows(path))

    def __iter__(self) -> Iterator[list[Row]]:
        self.scratch.seek(0)
        while lines := self.scratch.readlines(_PART):
            yield [Row(*json.loads(line)) for line in lines]


def write_sheet(path: Path, run: Run, parts: Iterable[list[Row]], force: float | None = None) -> None:
    """The user's rows as they were, with a sentence and a check beside each. `parts` is read twice."""
    titles: dict[str, str] = {}  # for each attribute, its header as it is first spelled
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    for part in parts:
        for row in part:
            for header in row.cells():
                titles.setdefault(attribute_name(header), header)
        if separator == "," and part[0].separator == ";":  # then their spreadsheet expects it
            separator = ";"
    added = [_new_title("sentence", titles), _new_title("check", titles)]
    total, doubtful = 0, 0

    def lines() -> Iterator[list[str]]:
        nonlocal total, doubtful
        yield [*titles.values(), *added]
        for part in parts:
            reviews = _reviews(run, [row.table for row in part], force)
            for row, (sentence, check) in zip(part, reviews, strict=True):
                total += 1
                if check:
                    doubtful += 1
                cells = {attribute_name(header): cell for header, cell in row.cells().items()}
                yield [*(cells.get(title, "") for title in titles), printable(sentence), printable(check)]

    files.write_csv(path, lines(), separator)
    note(f"Wrote {path}: {doubtful} of {total} rows are doubtful, and the column {added[1]!r} says why")


def _new_title(title: str, taken: Container[str]) -> str:
    """A user's own column `check` stays, and ours becomes `check 2`."""
    numbered = (f"{title} {n}" for n in count(2))
    return next(name for name in numbered if name not in taken) if title in taken else title


def _explain(run: Run, tables: list[Table], force: float | None, out: Path | None) -> None:
    tables = _prepare(run, tables)
    if out:
        traces = [explain.trace(run, table, force=force) for table in tables if table]
        files.write_text(out, explain.page(traces), overwrite=False)
        note(f"Wrote {out}")
    else:
        for table in tables:
            print(explain.trace(run, table, force=force) if table else "", end="\n\n")
    cut = [table for table in tables if table and run.encode(table).cut]
    warn_of_cut(len(cut), len(tables))


def _generate(args: argparse.Namespace, out: Path | None) -> None:
    # Whatever can be refused is refused before the model loads.
    device = hardware.choose_device(args.device)
    if out:
        if os.path.lexists(out):
            raise InputError(f"{out}: exists, and is never overwritten. Delete it, or choose another --out")
        files.writable_parent(out)
    with TemporaryFile("w+", encoding="ascii") as scratch:
        parts = _Parts(args.tables, scratch)
        run = checkpoint.load(args.run, device)
        if args.explain:
            _explain(run, [row.table for part in parts for row in part], args.force, out)
        elif out:
            write_sheet(out, run, parts, args.force)
        else:
            for part in parts:
                for sentence in _sentences(run, [row.table for row in part], args.force):
                    print(printable(sentence))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", help="a folder written by train.py")
    parser.add_argument("tables", metavar="TABLES", nargs="?", default="-", help="CSV, TSV, Markdown, JSON, JSON Lines "
                        "or .box (default: standard input)")  # fmt: skip
    parser.add_argument("--out", metavar="FILE", help="a new .csv or .tsv file for your rows, each with its sentence "
                        "and a check; with --explain, a new .html page")  # fmt: skip
    parser.add_argument("--explain", action="store_true", help="show for each token what the switch did")
    parser.add_argument("--force", type=float, metavar="P", help="hold p_copy at P: 0 only generates, 1 only copies")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    args = parse(parser, argv)
    out = Path(args.out) if args.out else None
    if out and out.suffix.lower() not in ((".html", ".htm") if args.explain else (".csv", ".tsv")):
        parser.error("--out takes a .csv or .tsv file, or with --explain an .html file")
    with command():
        _generate(args, out)


if __name__ == "__main__":
    main()
