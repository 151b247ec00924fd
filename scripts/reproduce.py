"""Run a grid of domains, systems, shots and seeds, and add a record of each run to results/runs.jsonl.

python scripts/reproduce.py --data DIR                  # what docs/results.md shows
python scripts/reproduce.py --data DIR --unpaired FILE  # and its runs with sentences that have no tables
python scripts/reproduce.py --data DIR --caution 0      # and those with the dial at 0
python scripts/reproduce.py --domains books songs       # or a grid of your own

Finished cells are skipped, so it can be stopped and started again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import gpt2_loader
from experiment import checkpoint, corpus, practice, published, recipes, scoring
from plumbing import hardware
from plumbing.console import InputError, command, note, positive
from plumbing.files import read_json, read_lines, write_text

Record = dict[str, Any]
NO_COPY_LOSS = "no-copy-loss"
SYSTEMS = ("switch-gpt2", NO_COPY_LOSS, *(model for model in recipes.MODELS[1:] if model != "pivot"))
_PASSED = "data", "gpt2", "device", "epochs", "test_size", "unpaired", "caution"  # on to train.py


class Cell(NamedTuple):
    domain: str
    model: str
    copy_weight: float
    recipe: str
    shots: int
    seed: int


def grid(
    domains: Sequence[str] = ("humans",),
    systems: Sequence[str] = SYSTEMS,
    shots: Sequence[int] = published.SHOTS,
    seeds: Sequence[int] = (0,),
    recipe: str = "default",
) -> list[Cell]:
    cells = []
    for domain, seed, count, system in product(domains, seeds, shots, systems):
        model = "switch-gpt2" if system == NO_COPY_LOSS else system
        weight = 0.0 if system == NO_COPY_LOSS else recipes.choose(model).copy_weight
        cells.append(Cell(domain, model, weight, recipe, count, seed))
    return cells


def _published(unpaired: bool, dial: bool) -> list[Cell]:
    if dial:
        full = ["switch-gpt2"]
        return [*grid(["humans"], full, [200], range(3)), *grid(["humans"], full, [50]), *grid(["songs"], full, [200])]
    if unpaired:
        return [*grid(["humans", "wikibio"], ["pivot"], shots=[50, 200]), *grid(systems=["switch-gpt2"], shots=[50])]
    return [
        *grid(systems=["switch-gpt2"], shots=[200, 50], seeds=range(3)),
        *grid(systems=["switch-gpt2", "gpt2"]),
        *grid(systems=["template"], shots=[50, 200]),
        *grid(["books", "songs"], ["switch-gpt2", "gpt2", "switch-lstm", "template"], shots=[50, 200]),
        *grid(systems=("switch-gpt2", "gpt2", NO_COPY_LOSS), shots=[200], seeds=range(3), recipe="basic"),
        *grid(recipe="basic"),
        *grid(["wikibio"], ["switch-gpt2"], recipe="basic"),
        *grid(systems=["switch-gpt2", NO_COPY_LOSS], shots=[200], recipe="paper"),
    ]


def read_records(path: Path) -> list[Record]:
    records = []
    for number, line in enumerate(read_lines(path) if path.exists() else [], 1):
        try:
            records += [json.loads(line)] if line else []
        except json.JSONDecodeError:
            raise InputError(f"{path}, line {number}: not valid JSON") from None
        if line and not (isinstance(records[-1], dict) and {*Cell._fields, "data_hash", "test_size"} <= {*records[-1]}):
            raise InputError(f"{path}, line {number}: not the record of a run")
    return records


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = ([str(text).replace("|", "\\|") for text in row] for row in [header, ["---"] * len(header), *rows])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _commit() -> str:
    try:
        name, changed = (
            subprocess.run(["git", *args], cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()
            for args in (["rev-parse", "--short", "HEAD"], ["diff", "--name-only", "HEAD", "--", ":(glob)*.py"])
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"{name}-modified" if changed else name


def _name(gpt2: str) -> str:
    """A record names a folder without the path that leads to it."""
    return Path(gpt2).resolve().name if Path(gpt2).is_dir() else gpt2


def _run(cell: Cell, folder: Path, args: argparse.Namespace) -> Record:
    """train.py itself, in its own process, so that the time is what a user waits."""
    flags = cell._asdict() | {key: vars(args)[key] for key in _PASSED}
    argv = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items() if value is not None]
    commit, start = _commit(), time.monotonic()
    if subprocess.run([sys.executable, ROOT / "train.py", *argv, "--out", folder]).returncode:
        raise InputError(f"train.py {' '.join(argv)} failed. Earlier runs are recorded")
    seconds = round(time.monotonic() - start)
    scores, run = read_json(folder / "scores.json"), checkpoint.load(folder)
    kept = (
        "bleu",
        "bleu_interval",
        "multi_bleu",
        "rouge_4",
        "parent",
        "facts",
        "gold_facts",
        "data_hash",
        "test_size",
        "split_size",
    )
    record = cell._asdict() | {key: scores[key] for key in kept} | {"epochs": run.settings.epochs, "seconds": seconds}
    record |= {"hardware": hardware.summary(hardware.choose_device(args.device)), "commit": commit}
    record |= {"gpt2": _name(args.gpt2), "unpaired": run.source.unpaired}
    if args.caution is not None:
        record["caution"] = args.caution
    if cell.domain == "humans":
        record["table_2"] = run.describe([practice.TABLE_2])[0]
    return json.loads(json.dumps(record), parse_float=lambda text: round(float(text), 4))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--domains", nargs="+", help="default: humans")
    parser.add_argument("--systems", nargs="+", choices=[*SYSTEMS, "pivot"], help="default: all but pivot")
    parser.add_argument("--shots", nargs="+", type=positive, help="default: 50 100 200 500")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 0")
    parser.add_argument("--recipe", choices=recipes.RECIPES)
    parser.add_argument("--results", type=Path, default=ROOT / "results" / "runs.jsonl", metavar="FILE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the run folders there (500 MB each)")
    passed = parser.add_argument_group("passed on to train.py")
    passed.add_argument("--data", metavar="DIR")
    passed.add_argument("--unpaired", metavar="FILE")
    passed.add_argument("--caution", type=float, metavar="C")
    passed.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT)
    passed.add_argument("--device", default="auto")
    passed.add_argument("--epochs", type=positive, metavar="N")
    passed.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N")
    args = parser.parse_args(argv)
    if args.epochs and args.results == parser.get_default("results"):
        parser.error("--epochs makes other systems than those of the results page: name a --results file")
    chosen = {key: vars(args)[key] for key in ("domains", "systems", "shots", "seeds", "recipe") if vars(args)[key]}
    cells = list(dict.fromkeys(grid(**chosen) if chosen else _published(bool(args.unpaired), args.caution is not None)))

    with command():
        data = {domain: corpus.find(domain, args.data, practise=False) for domain in {cell.domain for cell in cells}}
        for cell in cells:
            data[cell.domain].shots(cell.shots)
        tests = {name: {"data_hash": d.hash(), "test_size": len(d.test[: args.test_size])} for name, d in data.items()}
        for number, cell in enumerate(cells, 1):
            wanted = cell._asdict() | tests[cell.domain] | ({"epochs": args.epochs} if args.epochs else {})
            finished = [old for old in read_records(args.results) if wanted.items() <= old.items()]
            finished = [old for old in finished if bool(old.get("unpaired")) == bool(args.unpaired)]
            finished = [old for old in finished if old.get("caution") == args.caution]
            if any(old.get("gpt2", _name(args.gpt2)) == _name(args.gpt2) for old in finished):
                continue
            name = "-".join(map(str, cell))
            note(f"[{number}/{len(cells)}] {name}")
            with tempfile.TemporaryDirectory() as scratch:
                record = _run(cell, checkpoint.first_free((args.keep or Path(scratch)) / name), args)
            # Written whole each time, so that a stop never leaves half a line.
            write_text(args.results, "".join(json.dumps(r) + "\n" for r in [*read_records(args.results), record]))
        note(f"All {len(cells)} cells are in {args.results}. scripts/report.py writes the page and the plot")


if __name__ == "__main__":
    main()
