"""Train a run once, and decode it many times: a change to the decoding settings needs no new weights."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from io import StringIO
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import gpt2_loader
import train
from experiment import checkpoint, corpus, recipes
from experiment.recipes import Settings
from experiment.run import Run
from plumbing import hardware
from plumbing.console import InputError, positive
from plumbing.files import read_json, write_text

_TIME_FILE = "training-time.json"


def as_flags(values: dict[str, Any]) -> list[str]:
    """{"shots": 50, "data": None} gives ["--shots=50"]."""
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """What all the runs of one experiment share."""
    parser.add_argument("--shots", type=positive, default=200, metavar="N")
    parser.add_argument("--data", metavar="DIR", help="as for train.py")
    parser.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--keep", type=Path, default=Path("runs"), metavar="DIR", help="where the runs go (runs)")


def run_flags(args: argparse.Namespace) -> list[str]:
    """Those of them that train.py takes."""
    return as_flags({"shots": args.shots, "data": args.data, "gpt2": args.gpt2, "device": args.device})


def training_settings(settings: Settings) -> dict[str, Any]:
    """The settings that decide a run's weights."""
    values = asdict(settings)
    names = list(values)
    for name in names[names.index("beams") :]:  # Settings ends with those of decoding, and `beams` is their first
        del values[name]
    del values["recipe"]  # only a name
    return values | {"caution": settings.caution > 0}  # which also cleans the training sentences


def trained(folder: Path, flags: Sequence[str]) -> Run:
    """The run that train.py makes from these flags. If `folder` has its weights already, they are used."""
    if not (folder / "config.json").exists():
        _train(folder, flags)

    args = train.parse_flags(flags)
    saved = checkpoint.read(folder)
    settings = recipes.choose(args.model, args.recipe, args.shots, saved.sizes.n_layer, changes=args.changes)

    data = corpus.find(args.domain, args.data, practise=False)
    wanted = training_settings(settings) | {"shots": args.shots, "data": data.hash(), "unpaired": bool(args.unpaired)}
    source = saved.source
    found = training_settings(saved.settings)
    found |= {"shots": source.shots, "data": source.hash, "unpaired": bool(source.unpaired)}
    for name, value in wanted.items():
        if found[name] != value:
            raise InputError(f"{folder}: was trained with {name}={found[name]}, and {value} is wanted. Move it away")

    run = checkpoint.load(folder, hardware.choose_device(args.device), [args.variant] if args.variant else [])
    return replace(run, settings=settings)


def _train(folder: Path, flags: Sequence[str]) -> None:
    """Only the weights are wanted, so train.py is asked for no validation loss and its least test."""
    start = time.process_time()
    with redirect_stdout(StringIO()):
        train.main([*flags, "--test-size=1", f"--out={folder}"], valid_size=0)
    write_text(folder / _TIME_FILE, json.dumps({"cpu_seconds": time.process_time() - start}))
    for name in "scores.json", "predictions.txt":  # of that one table
        (folder / name).unlink()


def training_seconds(folder: Path) -> float | None:
    """The CPU time that training took, or None if the run was not trained by this file."""
    path = folder / _TIME_FILE
    return read_json(path)["cpu_seconds"] if path.exists() else None
