"""Train a grid of systems, and keep a record of each run's scores in results/.

python scripts/reproduce.py --data DIR                  # what docs/results.md shows
python scripts/reproduce.py --data DIR --unpaired FILE  # and its runs with sentences that have no tables
python scripts/reproduce.py --data DIR --caution 0      # and those with the dial at 0
python scripts/reproduce.py --data DIR --mechanisms     # and its comparison of copy mechanisms
python scripts/reproduce.py --domains books songs       # or a grid of your own

Finished cells are skipped, so it can be stopped and started again. The default recipe changes with the
run format, so its cells are trained again if their record is of an older format.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import gpt2_loader
import train
from experiment import checkpoint, corpus, decoding, practice, published, recipes, scoring
from experiment.corpus import Corpus
from plumbing import hardware
from plumbing.console import InputError, command, note, positive
from plumbing.files import read_json, read_lines, write_text

Record = dict[str, Any]
RUNS, COMPARISON = ROOT / "results" / "runs.jsonl", ROOT / "results" / "mechanisms.jsonl"
FULL, NO_COPY_LOSS = "switch-gpt2", "no-copy-loss"
SYSTEMS = (FULL, NO_COPY_LOSS, *(model for model in recipes.MODELS if model not in (FULL, "pivot")))
VARIANTS = "copynet", "sentinel", "coverage", "no_fields"  # in examples/variants
MECHANISMS = "switch", "no_switch", *VARIANTS
# The basic recipe has no rules or prices, and with these no hints. Its beams stay, as a greedy LSTM loops.
_BARE = "coverage=false", "ask_generator=false", "generator_weight=0", "batch_size=4"
_SCORES = "bleu", "bleu_interval", "multi_bleu", "rouge_4", "parent", "facts", "gold_facts", "split_size"


# ---- Which cells ----


class Cell(NamedTuple):
    domain: str
    model: str
    copy_weight: float
    recipe: str
    shots: int
    seed: int
    mechanism: str = ""  # only in the comparison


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


def _shown(args: argparse.Namespace) -> list[Cell]:
    """The cells of docs/results.md."""
    if args.caution is not None:
        humans = grid(["humans"], [FULL], [200], range(3)) + grid(["humans"], [FULL], [50])
        return humans + grid(["songs"], [FULL], [200])
    if args.unpaired:
        return grid(["humans", "wikibio"], ["pivot"], [50, 200]) + grid(["humans"], [FULL], [50])
    return [
        *grid(systems=[FULL], shots=[200, 50], seeds=range(3)),
        *grid(systems=[FULL, "gpt2"]),
        *grid(systems=["template"], shots=[50, 200]),
        *grid(["books", "songs"], [FULL, "gpt2", "switch-lstm", "template"], shots=[50, 200]),
        *grid(systems=[FULL, "gpt2", NO_COPY_LOSS], shots=[200], seeds=range(3), recipe="basic"),
        *grid(recipe="basic"),
        *grid(["wikibio"], [FULL], recipe="basic"),
        *grid(systems=[FULL, NO_COPY_LOSS], shots=[200], recipe="paper"),
    ]


def _comparison(args: argparse.Namespace) -> list[Cell]:
    """Each mechanism under each generator. The paper's switch comes first, as the others are held against it."""
    usual = {"switch-lstm": ([50, 200], [0, 1, 2]), FULL: ([50], [0])}
    cells = []
    for system in args.systems or usual:
        if system not in usual:
            raise InputError(f"--mechanisms takes the --systems {' and '.join(usual)}, and not {system}")
        shots, seeds = usual[system]
        for cell in grid(args.domains or ["humans"], [system], args.shots or shots, args.seeds or seeds, "basic"):
            for name in ["switch", *(args.mechanisms or MECHANISMS)]:
                changes: Record = {"model": system.removeprefix("switch-"), "copy_weight": 0.0}
                cells.append(cell._replace(mechanism=name, **changes if name == "no_switch" else {}))
    return cells


def _description(cell: Cell, data: Corpus, args: argparse.Namespace) -> Record:
    """All that tells this cell's record from another's, but for its unpaired sentences."""
    gpt2 = Path(args.gpt2).resolve().name if Path(args.gpt2).is_dir() else args.gpt2  # never a local path
    described = cell._asdict() | {"caution": args.caution, "gpt2": gpt2, "data_hash": data.hash()}
    described["test_size"] = len(data.test[: args.test_size])
    if cell.mechanism:  # every mechanism gets the same number of updates
        described["epochs"] = 4 if "gpt2" in cell.model else math.ceil(6 * math.sqrt(200 / cell.shots))
    if args.epochs:
        described["epochs"] = args.epochs
    return described


# ---- The records ----


def read_records(path: Path) -> list[Record]:
    records = []
    for number, line in enumerate(read_lines(path) if path.exists() else [], 1):
        if not line:
            continue
        try:
            records.append(json.loads(line))
        except json.JSONDecodeError:
            raise InputError(f"{path}, line {number}: not valid JSON") from None
        for key in (*Cell._fields, "format", "caution", "unpaired", "gpt2", "data_hash", "test_size"):
            if not isinstance(records[-1], dict) or key not in records[-1]:
                raise InputError(f"{path}, line {number}: not the record of a run, as it lacks {key!r}")
    return records


def is_outdated(record: Record) -> bool:
    return record["recipe"] == "default" and record["format"] < checkpoint.FORMAT


def _is_of(record: Record, described: Record, args: argparse.Namespace) -> bool:
    return described.items() <= record.items() and bool(record["unpaired"]) == bool(args.unpaired)


def commit() -> str:
    """Of the code that is running."""
    asked = ["rev-parse", "--short", "HEAD"], ["diff", "--name-only", "HEAD", "--", "*.py", ":!tests", ":!notebooks"]
    try:
        name, changed = (subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip() for words in asked)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"{name}-modified" if changed else name


# ---- Running them ----


def _train(described: Record, folder: Path, args: argparse.Namespace) -> Record:
    """Calls train.py itself, and returns the run's record."""
    mechanism = described["mechanism"]
    flags = {key: described.get(key) for key in ("domain", "model", "copy_weight", "recipe", "shots", "seed", "epochs")}
    flags |= {key: vars(args)[key] for key in ("data", "gpt2", "device", "test_size", "unpaired", "caution")}
    argv = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items() if value is not None]
    if mechanism:
        argv += [f"--set={change}" for change in _BARE]
    if mechanism in VARIANTS:
        argv.append(f"--variant={ROOT / 'examples' / 'variants' / mechanism}.py")

    start = time.monotonic()
    # The validation loss takes time, changes no weight and is in no record, so only a run that is kept has it.
    train.main([*argv, f"--out={folder}"], valid_size=50 if args.keep else 0)
    seconds = round(time.monotonic() - start)

    scores, run = read_json(folder / "scores.json"), checkpoint.read(folder)
    record = described | {"format": checkpoint.FORMAT, "epochs": run.settings.epochs, "unpaired": run.source.unpaired}
    record |= {key: scores[key] for key in _SCORES}
    record |= {"seconds": seconds, "hardware": hardware.summary(hardware.choose_device(args.device))}
    if record["domain"] == "humans" and record["shots"] <= 100 and not mechanism:  # its subject is our 155th pair
        record["table_2"] = decoding.describe(checkpoint.load(folder), [practice.TABLE_2])[0]
    return record


def _switch_file(described: Record) -> Path:
    """Where the sentences of the paper's switch wait for the other mechanisms. A record holds none."""
    shared = [described[key] for key in ("shots", "seed", "epochs", "gpt2", "data_hash", "test_size")]
    name = "-".join(map(str, [described["model"].removeprefix("switch-"), *shared]))
    return Path("runs", "mechanisms", name.replace("/", "-") + ".txt")


def _against_switch(folder: Path, switch_file: Path, data: Corpus) -> Record:
    """The difference in BLEU, and its paired 95% interval."""
    ours, theirs = read_lines(folder / "predictions.txt"), read_lines(switch_file)
    cases = scoring.normalised(checkpoint.read(folder), data.test[: len(ours)])
    return scoring.compare(ours, theirs, [case.references for case in cases], "switch")


def _unfinished(wanted: list[Record], args: argparse.Namespace) -> list[Record]:
    """Those without a record, and any switch whose sentences they need and are gone."""
    records = [record for record in read_records(args.results) if not is_outdated(record)]
    left = [each for each in wanted if not any(_is_of(record, each, args) for record in records)]
    lost = [_switch_file(each) for each in left if each["mechanism"] and not _switch_file(each).exists()]
    return [each for each in wanted if each in left or each["mechanism"] == "switch" and _switch_file(each) in lost]


def _run_all(cells: list[Cell], args: argparse.Namespace) -> None:
    corpora = {name: corpus.find(name, args.data, practise=False) for name in {cell.domain for cell in cells}}
    for cell in cells:
        corpora[cell.domain].shots(cell.shots)  # refuses now what it would refuse in an hour
    left, code = _unfinished([_description(cell, corpora[cell.domain], args) for cell in cells], args), commit()
    for number, described in enumerate(left, 1):
        name = "-".join(str(described[key]) for key in Cell._fields).rstrip("-")
        note(f"[{number}/{len(left)}] {name}")
        with TemporaryDirectory() as scratch:
            folder = checkpoint.first_free((args.keep or Path(scratch)) / name)
            record = _train(described, folder, args) | {"commit": code}
            if record["mechanism"] == "switch":
                write_text(_switch_file(described), (folder / "predictions.txt").read_text("utf-8"))
            elif record["mechanism"]:
                record["against"] = _against_switch(folder, _switch_file(described), corpora[record["domain"]])
        record = json.loads(json.dumps(record), parse_float=lambda text: round(float(text), 4))
        # Read again, as a second process may have added to it, and written whole, so that a stop leaves no half line.
        others = [old for old in read_records(args.results) if not _is_of(old, described, args)]
        write_text(args.results, "".join(json.dumps(each) + "\n" for each in [*others, record]))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--domains", nargs="+", help="default: humans")
    parser.add_argument("--systems", nargs="+", choices=[*SYSTEMS, "pivot"], help="default: all but pivot")
    parser.add_argument("--shots", nargs="+", type=positive, help="default: 50 100 200 500")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 0")
    parser.add_argument("--recipe", choices=recipes.RECIPES)
    parser.add_argument("--mechanisms", nargs="*", choices=MECHANISMS, help="compare these (all) with the switch")
    parser.add_argument("--results", type=Path, metavar="FILE", help="(results/runs.jsonl, or mechanisms.jsonl)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the run folders there (500 MB each)")
    passed = parser.add_argument_group("passed on to train.py")
    passed.add_argument("--data", metavar="DIR")
    passed.add_argument("--unpaired", metavar="FILE")
    passed.add_argument("--caution", type=float, metavar="C")
    passed.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT)
    passed.add_argument("--device", default="auto")
    passed.add_argument("--epochs", type=positive, metavar="N")
    passed.add_argument("--test-size", type=positive, metavar="N", help="(1000, or 100 with --mechanisms)")
    args = parser.parse_args(argv)
    compares = args.mechanisms is not None
    if args.epochs and not args.results:
        parser.error("--epochs makes other systems than those of the results page: name a --results file")
    if compares and (args.recipe or args.unpaired or args.caution is not None):
        parser.error("--mechanisms has its own settings, and takes no --recipe, --unpaired or --caution")
    args.results = args.results or (COMPARISON if compares else RUNS)
    args.test_size = args.test_size or (100 if compares else scoring.TEST_SIZE)

    with command():
        chosen = {key: vars(args)[key] for key in ("domains", "systems", "shots", "seeds", "recipe") if vars(args)[key]}
        cells = _comparison(args) if compares else grid(**chosen) if chosen else _shown(args)
        _run_all(list(dict.fromkeys(cells)), args)
        note(f"Every cell is in {args.results}. scripts/report.py writes the tables and plots")


if __name__ == "__main__":
    main()
