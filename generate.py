"""Describe new tables with a trained run: one line for each table, in order.

python generate.py RUN people.csv
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import checkpoint
import explain
import hardware
from console import command, printable
from run import Run, warn_of_cut
from tables import Record, Table, attribute_name, clean_all, read_tables


@dataclass(frozen=True)
class Describer:
    """A run that is loaded once and asked many times."""

    run: Run

    def describe(self, records: Sequence[Record]) -> list[str]:
        """One sentence for each record, in order."""
        return self.run.describe(_prepare(self.run, clean_all(records)))


def load(folder: str | Path, device: str = "auto") -> Describer:
    return Describer(checkpoint.load(folder, hardware.choose_device(device)))


def describe(folder: str | Path, tables: Sequence[Record], device: str = "auto") -> list[str]:
    """describe("runs/mine", [{"Name": "Ann Lee", "Birth Date": "3 May 1971"}]) gives a list of sentences."""
    cleaned = clean_all(tables)  # bad input is refused before the model loads
    return load(folder, device).describe(cleaned)


def _prepare(run: Run, tables: list[Table]) -> list[Table]:
    """A file of pairs may be given too: its sentences are not part of the tables."""
    column = attribute_name(run.source.text_column)
    tables = [{name: value for name, value in table.items() if name != column} for table in tables]
    run.warn_of_unseen(tables)
    return tables


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", help="a folder written by train.py")
    parser.add_argument("tables", metavar="TABLES", nargs="?", default="-", help="CSV, TSV, JSON, JSON Lines or .box "
                        "(default: standard input)")  # fmt: skip
    parser.add_argument("--explain", action="store_true", help="show for each token what the switch did")
    parser.add_argument("--force", type=float, metavar="P", help="hold p_copy at P: 0 only generates, 1 only copies")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    args = parser.parse_args(argv)
    with command():
        device, tables = hardware.choose_device(args.device), read_tables(args.tables)
        run = checkpoint.load(args.run, device)
        tables = _prepare(run, tables)
        if args.explain:
            for table in tables:
                print(explain.trace(run, table, force=args.force), end="\n\n")
            warn_of_cut(sum(run.encode(table).cut for table in tables), len(tables))
        else:
            print(*map(printable, run.describe(tables, args.force)), sep="\n")


if __name__ == "__main__":
    main()
