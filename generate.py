"""Describe new tables with a trained run: one line for each table, in order.

python generate.py RUN people.csv
python generate.py RUN people.csv --out described.csv
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from experiment import checkpoint, describing, flags
from experiment.run import Reviewed, Run
from plumbing import hardware
from plumbing.console import InputError as InputError
from plumbing.console import command, printable
from plumbing.tables.rows import Record, clean_all, read_rows


@dataclass(frozen=True)
class Describer:
    """A run that is loaded once and asked many times."""

    run: Run

    def describe(self, records: Sequence[Record]) -> list[str]:
        """One sentence for each record, in order."""
        return describing.sentences(self.run, clean_all(records))

    def review(self, records: Sequence[Record]) -> list[Reviewed]:
        """Each sentence with its check, as in the sheet."""
        return describing.reviews(self.run, clean_all(records))

    def check(self, record: Record, sentence: str) -> str:
        """Why a sentence about the record is doubtful, whoever wrote it, or ""."""
        return describing.check(self.run, clean_all([record])[0], sentence)


def load(
    folder: str | Path,
    device: str = "auto",
    variant: str | Path | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Describer:
    """A run that was trained with --variant opens only if you name that file, which is then executed.

    `ignore` and `keep` list columns, as the flags do.
    """
    run = checkpoint.load(folder, hardware.choose_device(device), [variant] if variant else [])
    run.source = replace(run.source, ignored=[*run.source.ignored, *ignore], kept=[*run.source.kept, *keep])
    return Describer(run)


def describe(
    folder: str | Path, tables: Sequence[Record], device: str = "auto", variant: str | Path | None = None
) -> list[str]:
    """describe("runs/mine", [{"Name": "Ann Lee", "Birth Date": "3 May 1971"}]) gives a list of sentences."""
    cleaned = clean_all(tables)  # bad input is refused before the model loads
    return load(folder, device, variant).describe(cleaned)


def main(argv: Sequence[str] | None = None) -> None:
    with command():
        args = flags.of_generate(__doc__, argv)
        rows = read_rows(args.tables, args.encoding, args.na)  # bad input is refused before the model loads
        tables = [row.table for row in rows]
        run = load(args.run, args.device, args.variant, args.ignore, args.keep).run
        if args.force is not None:
            run = run.forced(args.force)

        if args.explain:
            describing.show_traces(run, tables, args.out)
        elif args.out:
            describing.write_sheet(args.out, run, rows)
        else:
            for sentence in describing.sentences(run, tables):
                print(printable(sentence))


if __name__ == "__main__":
    main()
