"""Train a grid of systems, and keep a record of each run's scores in results/runs.jsonl.

python scripts/reproduce.py --data DIR                  # what docs/results.md shows
python scripts/reproduce.py --data DIR --unpaired FILE  # and its runs with sentences that have no tables
python scripts/reproduce.py --domains books songs       # or a grid of your own

Finished cells are skipped, so it can be stopped and started again. The default recipe changes with the
run format, so its cells are trained again if their record is of an older format.

With --keep DIR, a run is kept as DIR/DOMAIN-SHOTS-SEED, and one that is there already is not trained again.
It is decoded with today's settings, into latest-predictions.txt. Add --again after a change to the decoding.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from records import RUNS, Record, add_record, commit, gpt2_name, matching, read_records  # puts the root on the path

# isort: split

import gpt2_loader
import reuse
from experiment import checkpoint, corpus, decoding, practice, published, recipes, scoring
from experiment.corpus import Corpus
from experiment.run import Run
from plumbing import hardware
from plumbing.console import command, note, positive, printable
from plumbing.files import write_text

FULL, NO_COPY_LOSS = "switch-gpt2", "no-copy-loss"
SYSTEMS = (FULL, NO_COPY_LOSS, *(model for model in recipes.MODELS if model not in (FULL, "pivot")))
_SCORES = "bleu", "bleu_interval", "multi_bleu", "rouge_4", "parent", "facts", "gold_facts", "split_size"


# ---- Which cells ----


class Cell(NamedTuple):
    domain: str
    model: str
    copy_weight: float
    recipe: str
    shots: int
    seed: int

    def folder_name(self, args: argparse.Namespace) -> str:
        """Such as humans-200-0, and then whatever is not the default: humans-200-0-gpt2-basic."""
        parts = [self.domain, str(self.shots), str(self.seed)]
        if self.model != FULL:
            parts.append(self.model)
        if self.copy_weight != recipes.choose(self.model).copy_weight:
            parts.append(NO_COPY_LOSS)
        if self.recipe != "default":
            parts.append(self.recipe)
        if args.caution is not None:
            parts.append(f"caution-{args.caution:g}")
        if args.unpaired:
            parts.append("unpaired")
        return "-".join(parts)


def grid(
    domains: Sequence[str] = ("humans",),
    systems: Sequence[str] = SYSTEMS,
    shots: Sequence[int] = published.SHOTS,
    seeds: Sequence[int] = (0,),
    recipe: str = "default",
) -> list[Cell]:
    cells = []
    for domain, seed, count, system in product(domains, seeds, shots, systems):
        model = FULL if system == NO_COPY_LOSS else system
        weight = 0.0 if system == NO_COPY_LOSS else recipes.choose(model).copy_weight
        cells.append(Cell(domain, model, weight, recipe, count, seed))
    return cells


def _shown(has_unpaired: bool) -> list[Cell]:
    """The cells of docs/results.md."""
    if has_unpaired:
        return grid(["humans", "wikibio"], ["pivot"], [50, 200]) + grid(["humans"], [FULL], [50])
    return [
        *grid(systems=["template"], shots=[200]),
        *grid(systems=[FULL], shots=[200, 50], seeds=range(3)),
        *grid(systems=[FULL], shots=[500], seeds=range(2)),
        *grid(["books", "songs"], ["template", FULL], shots=[200]),
        *grid(systems=[FULL, "gpt2", NO_COPY_LOSS], shots=[200], seeds=range(3), recipe="basic"),
        *grid(recipe="basic"),
        *grid(["wikibio"], [FULL], recipe="basic"),
        *grid(systems=[FULL, NO_COPY_LOSS], shots=[200], recipe="paper"),
        *grid(["books", "songs"], ["switch-lstm"], shots=[200]),
    ]


def _description(cell: Cell, data: Corpus, args: argparse.Namespace) -> Record:
    """All that tells this cell's record from another's, but for its unpaired sentences."""
    described = cell._asdict() | {"caution": args.caution, "gpt2": gpt2_name(args.gpt2), "data_hash": data.hash()}
    described["test_size"] = len(data.test[: args.test_size])
    if args.epochs and cell.model != "template":
        described["epochs"] = args.epochs
    return described


# ---- Their records ----


def is_outdated(record: Record) -> bool:
    return record["recipe"] == "default" and record["format"] < checkpoint.FORMAT


def _records_of(described: Record, args: argparse.Namespace) -> list[Record]:
    keys = *Cell._fields, "format", "caution", "unpaired", "gpt2", "data_hash", "test_size"
    records = matching(read_records(args.results, keys), described)
    return [record for record in records if bool(record["unpaired"]) == bool(args.unpaired)]


def _is_finished(described: Record, args: argparse.Namespace) -> bool:
    return any(not is_outdated(record) for record in _records_of(described, args))


# ---- Running them ----


def _flags(cell: Cell, args: argparse.Namespace) -> list[str]:
    """The cell as flags of train.py, which refuses a setting that its model has no use for."""
    flags = {"domain": cell.domain, "model": cell.model, "recipe": cell.recipe, "shots": cell.shots}
    flags |= {"data": args.data, "gpt2": args.gpt2, "device": args.device}
    if cell.model != "template":
        flags |= {"seed": cell.seed, "epochs": args.epochs, "caution": args.caution, "unpaired": args.unpaired}
    if cell.model in recipes.ACTS_ON["copy_weight"]:
        flags["copy-weight"] = cell.copy_weight
    return reuse.as_flags(flags)


def measure(
    folder: Path, flags: Sequence[str], data: Corpus, size: int, split: str = "test"
) -> tuple[Run, list[str], Record]:
    """The run of these flags of train.py, its sentences for the split's first tables, and their scores.

    Times are CPU seconds.
    """
    run = reuse.trained(folder, flags)
    start = time.process_time()
    sentences = decoding.describe(run, [case.table for case in data.cases(split)[:size]])
    seconds = time.process_time() - start
    write_text(folder / "latest-predictions.txt", "".join(printable(sentence) + "\n" for sentence in sentences))

    scores = scoring.score(run, data, split, sentences)
    record: Record = {"format": checkpoint.FORMAT, "epochs": run.settings.epochs, "unpaired": run.source.unpaired}
    record |= {key: scores[key] for key in _SCORES}
    record |= {"training_seconds": reuse.training_seconds(folder), "decoding_seconds": seconds}
    device = run.device if run.network else hardware.choose_device("cpu")
    return run, sentences, record | {"hardware": hardware.summary(device)}


def _run_one(cell: Cell, data: Corpus, args: argparse.Namespace) -> Record:
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / cell.folder_name(args)
        run, _, record = measure(folder, _flags(cell, args), data, args.test_size)
        if cell.domain == "humans" and cell.shots <= 100:  # the subject of the paper's Table 2 is our 155th pair
            record["table_2"] = decoding.describe(run, [practice.TABLE_2])[0]
    return record


def _run_all(cells: Sequence[Cell], args: argparse.Namespace) -> None:
    corpora = {name: corpus.find(name, args.data, practise=False) for name in {cell.domain for cell in cells}}
    left = {}
    for cell in cells:
        corpora[cell.domain].shots(cell.shots)  # refuses now what it would refuse in an hour
        described = _description(cell, corpora[cell.domain], args)
        if args.again or not _is_finished(described, args):
            left[cell] = described

    code = commit()
    for number, (cell, described) in enumerate(left.items(), 1):
        note(f"[{number}/{len(left)}] {cell.folder_name(args)}")
        record = described | _run_one(cell, corpora[cell.domain], args) | {"commit": code}
        add_record(args.results, record, in_place_of=_records_of(described, args))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--domains", nargs="+", help="default: humans")
    parser.add_argument("--systems", nargs="+", choices=[*SYSTEMS, "pivot"], help="default: all but pivot")
    parser.add_argument("--shots", nargs="+", type=positive, help="default: 50 100 200 500")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 0")
    parser.add_argument("--recipe", choices=recipes.RECIPES)
    parser.add_argument("--results", type=Path, metavar="FILE", help="(results/runs.jsonl)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs there (500 MB each), and reuse them")
    parser.add_argument("--again", action="store_true", help="record the finished cells again too")
    passed = parser.add_argument_group("passed on to train.py")
    passed.add_argument("--data", metavar="DIR")
    passed.add_argument("--unpaired", metavar="FILE")
    passed.add_argument("--caution", type=float, metavar="C")
    passed.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT)
    passed.add_argument("--device", default="auto")
    passed.add_argument("--epochs", type=positive, metavar="N")
    passed.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N")
    args = parser.parse_args(argv)
    if args.epochs and not args.results:
        parser.error("--epochs makes other systems than those of the results page: name a --results file")
    args.results = args.results or RUNS

    with command():
        chosen = {key: vars(args)[key] for key in ("domains", "systems", "shots", "seeds", "recipe") if vars(args)[key]}
        _run_all(grid(**chosen) if chosen else _shown(bool(args.unpaired)), args)
        note(f"Every cell is in {args.results}. scripts/report.py writes the tables and plots")


if __name__ == "__main__":
    main()
