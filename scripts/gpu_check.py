"""Check that a GPU computes what the CPU does, and measure its speed and memory.

python scripts/gpu_check.py --out results/gpu.json    # a few minutes, with no network and no data
python scripts/gpu_check.py --page results/gpu.json   # put that record into docs/speed.md

It runs on practice data, with GPT-2 small if that has been downloaded, and otherwise with random
weights of the same size. A check that fails is recorded with its cause, and the next one runs.
"""

import argparse
import copy
import gc
import importlib.metadata
import importlib.util
import json
import platform
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import torch
from tiktoken import Encoding
from torch import Tensor

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "scripts")]

import benchmark
import gpt2_loader
import reproduce
import tiny
import train
from data import MAX_CONTEXT, MAX_SENTENCE, Batch, Pair, collate
from experiment import checkpoint, corpus, recipes, systems
from experiment.run import Run
from gpt2 import GPT2, GPT2Config
from model import CopyModel, generator_loss, loss_terms
from plumbing import hardware
from plumbing.console import InputError, command, note
from plumbing.download import cache_folder
from plumbing.files import read_json, read_text, write_text
from search import beam_search

_SYSTEMS = "switch-gpt2", "gpt2", "switch-scratch", "switch-lstm", "lstm", "lstm-original", "pivot"
_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_CPU = torch.device("cpu")
_Figures = dict[str, Any]  # a check writes them as it goes, so that one that fails still has them


@dataclass
class _Setup:
    """What all the checks share."""

    device: torch.device
    tiny: bool
    folder: Path | None  # of GPT-2's weights
    data: corpus.Corpus

    @cached_property
    def _loaded(self) -> tuple[GPT2, Encoding]:
        if self.folder:
            return gpt2_loader.load(self.folder)
        torch.manual_seed(0)
        small = tiny.tokenizer()
        if self.tiny:
            return GPT2(GPT2Config(small.n_vocab, n_positions=512, n_embd=16, n_layer=2, n_head=2)), small
        tokens = small.decode_tokens_bytes(range(small.n_vocab - 1))
        unused = [b"\xff%d" % i for i in range(GPT2Config.vocab_size - small.n_vocab)]  # no UTF-8 text has that byte
        return GPT2(GPT2Config()), gpt2_loader.make_tokenizer(tokens + unused)

    def gpt2(self) -> tuple[GPT2, Encoding]:
        gpt2, tokenizer = self._loaded
        return copy.deepcopy(gpt2), tokenizer

    def new_run(self, system: str, pairs: Sequence[Pair], recipe: str = "default", **changes: Any) -> Run:
        settings = replace(recipes.choose(system, recipe), **changes)
        if self.tiny:
            settings = replace(settings, hidden=16)
        return systems.new_run(settings, pairs, *self.gpt2())


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


# ---- Each system in each precision, against float32 on the CPU ----


def _tolerance(system: str, device: torch.device) -> float:
    """The relative error allowed."""
    dtype = hardware.precision(device)
    if dtype == torch.float32 and device.type == "cuda" and ("lstm" in system or system == "pivot"):
        dtype = torch.float16  # cuDNN's LSTM multiplies in TF32, which has the same 10 bits
    if dtype == torch.float32:
        return 1e-3  # only the order of sums differs, but one is over 50,257 words whose logits are near -100
    # A gradient passes some 250 roundings, down and up again. Errors of either sign add as the square root.
    return 16 * torch.finfo(dtype).eps


def _compute(model: CopyModel, batch: Batch) -> dict[str, Tensor]:
    """log P of the right words, in one pass and token by token, and the gradient of the loss."""
    device, right = batch.table.device, batch.targets[..., None]
    with hardware.mixed_precision(device):
        output = model.train()(batch)  # cuDNN's LSTM has no backward pass in eval mode
    words, copied = loss_terms(output, batch)
    loss = words + copied + generator_loss(output, batch)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    # Scaled, or in float16 the smallest would round to zero.
    gradients = torch.autograd.grad(16 * loss, weights, materialize_grads=True)  # Pivot's tagger gets none

    with torch.no_grad(), hardware.mixed_precision(device):
        state = model.eval().start(batch, room=batch.inputs.size(1))
        stepped = torch.cat([model.step(tokens, state).distribution() for tokens in batch.inputs.split(1, 1)], 1)
    results = {
        "forward": output.log_p(right)[batch.target_mask],
        "decoding": stepped.gather(-1, right)[batch.target_mask],
        "gradient": torch.cat([gradient.flatten() for gradient in gradients]),
    }
    return {name: result.detach().cpu() for name, result in results.items()}


def _errors(got: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, float]:
    """Root mean squares, all relative: a small difference in log P is the relative error of P."""

    def size(x: Tensor) -> float:
        return x.square().mean().sqrt().item()

    errors = {name: size(got[name] - expected[name]) for name in expected}
    errors["gradient"] /= size(expected["gradient"])
    return errors


class _System:
    """One system, with what the CPU computes for it."""

    def __init__(self, setup: _Setup, name: str) -> None:
        self.setup, self.name = setup, name
        self.pairs = setup.data.train[: 2 if setup.tiny else 4]

    @cached_property
    def _reference(self) -> tuple[Run, Batch, dict[str, Tensor]]:
        run = self.setup.new_run(self.name, self.pairs, dropout=0.0, epochs=8 if self.setup.tiny else 20)
        for weight in run.model.parameters():
            if not weight.any():  # a layer left at zero would hide all that lies before it
                torch.nn.init.normal_(weight, std=0.02)
        batch = collate([run.encode(*pair) for pair in self.pairs])
        with patch.object(hardware, "precision", lambda device: torch.float32):
            return run, batch, _compute(run.model, batch)

    def check(self, figures: _Figures) -> None:
        run, batch, expected = self._reference
        device = self.setup.device
        model, batch = copy.deepcopy(run.model).to(device), batch.to(device)
        errors = _errors(_compute(model, batch), expected)
        tolerance = _tolerance(self.name, device)
        figures |= {"errors": errors, "tolerance": tolerance}
        for name, error in errors.items():
            _require(error <= tolerance, f"{name} differs from the CPU's by {error:.1e}, over {tolerance:.1e}")

        run = replace(run, network=model)
        curve = [words for words, _ in train.fit(run, self.pairs)]  # for Pivot, both stages
        figures["word_loss"] = [curve[0], curve[-1]]
        with patch("run.beam_search", partial(beam_search, max_tokens=8)):  # with its rules, prices and veto
            run.describe([table for table, _ in self.pairs])
        _require(curve[-1] < curve[0], "training did not lower the loss")


# ---- The default run, its largest batches, and its speed ----


def _default_run(setup: _Setup, figures: _Figures) -> None:
    """Train and describe as train.py does, with silence, prices and the veto. Then open the run on the CPU."""
    pairs = setup.data.train[: 4 if setup.tiny else 200]
    tables = [case.table for case in setup.data.test]
    run = setup.new_run("switch-gpt2", pairs, epochs=8 if setup.tiny else recipes.choose().epochs)
    run.model.to(setup.device)
    curve: list[tuple[float, float]] = []
    figures["train_seconds"] = benchmark._timed(lambda: curve.extend(train.fit(run, pairs)), setup.device)
    losses = [words for words, _ in curve]
    first, last = losses[0], fmean(losses[-5:])
    figures |= {"updates": len(curve), "word_loss": [first, last], "tables": len(tables)}
    figures["describe_seconds"] = benchmark._timed(lambda: run.describe(tables), setup.device)
    figures["peak_gb"] = benchmark._peak_gb(setup.device)
    _require(last < (first if setup.tiny else 0.75 * first), "training did not lower the loss enough")

    with tempfile.TemporaryDirectory() as folder:
        checkpoint.save(run, Path(folder, "run"))
        opened = checkpoint.load(Path(folder, "run"), _CPU)
    saved = opened.model.state_dict()
    for key, weight in run.model.state_dict().items():
        _require(torch.equal(weight.cpu(), saved[key]), f"{key} changed on its way to the CPU")
    with patch.object(hardware, "precision", lambda device: torch.float32):
        here, there = run.describe(tables[:8]), opened.describe(tables[:8])
    differing = [pair for pair in zip(here, there, strict=True) if pair[0] != pair[1]]
    figures |= {"sample": here[0], "sentences_that_differ": differing}
    # Rounding may decide a near tie between two beams, but hardly twice in eight tables.
    _require(len(differing) <= len(here) // 8, "in float32, the CPU writes other sentences")


def _largest_batches(setup: _Setup, figures: _Figures) -> None:
    """The most memory that a run takes: the paper's recipe, with every table and sentence at its limit."""
    pair = Pair({"name": "ka " * MAX_CONTEXT}, "lo " * MAX_SENTENCE)
    pairs = [pair] * (1 if setup.tiny else 2 * train._AT_ONCE)
    run = setup.new_run("switch-gpt2", pairs, "paper", epochs=2)
    run.model.to(setup.device)
    train.fit(run, pairs)
    figures["train_peak_gb"] = benchmark._peak_gb(setup.device)
    run.describe([pair.table] * (1 if setup.tiny else benchmark._DECODE_BATCH))
    figures["peak_gb"] = benchmark._peak_gb(setup.device)


def _speed(setup: _Setup, contender: str, figures: _Figures) -> None:
    """As benchmark.py measures it: the median of three rounds, after one that has met every shape."""
    steps, rounds = (1, 1) if setup.tiny else (50, 3)
    source = str(setup.folder) if setup.folder else None
    entry = benchmark._enter(contender, setup.data, *setup.gpt2(), source, setup.device)
    for task in benchmark._TASKS:
        timings = [benchmark._time(entry, task, steps) for _ in range(1 + rounds)][1:]
        figures[task] = {
            "per_second": median(timing["per_second"] for timing in timings),
            "tokens": timings[0]["tokens"],
            "operations": benchmark._count(entry, task),
        }
    figures["peak_gb"] = benchmark._peak_gb(setup.device)


# ---- The record ----


def _attempt(name: str, precision: str, check: Callable[[_Figures], None], device: torch.device) -> dict[str, Any]:
    result: dict[str, Any] = {"name": name, "precision": precision, "failure": None}
    start = time.monotonic()
    try:
        gc.collect()  # the last check's model must not count towards this one's peak
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
        with patch.object(hardware, "precision", lambda device: _PRECISIONS[precision]):
            check(result)
        torch.get_device_module(device).synchronize()  # a GPU reports its errors late
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        result["failure"] = f"{type(error).__name__}: {error}"
        result["where"] = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    result["seconds"] = time.monotonic() - start
    note(f"{name}, {precision}: {result['failure'] or 'passed'} ({result['seconds']:.1f} s)")
    return json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.3g}"))


def _check_all(setup: _Setup, out: Path) -> dict[str, Any]:
    has_transformers = importlib.util.find_spec("transformers") is not None
    record: dict[str, Any] = {
        "hardware": hardware.summary(setup.device),
        "commit": reproduce._commit(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "transformers": importlib.metadata.version("transformers") if has_transformers else None,
        "weights": "tiny" if setup.tiny else "GPT-2's" if setup.folder else "random",
        "finished": False,
        "checks": [],
    }

    def save() -> None:
        write_text(out, json.dumps(record, indent=1) + "\n")

    def attempt(name: str, precision: str, check: Callable[[_Figures], None]) -> None:
        record["checks"].append(_attempt(name, precision, check, setup.device))
        save()  # a run that is stopped keeps what it found

    save()
    for name in _SYSTEMS:
        system = _System(setup, name)
        for precision in _PRECISIONS:
            attempt(name, precision, system.check)
    for precision in _PRECISIONS:
        attempt("default run", precision, partial(_default_run, setup))
        attempt("largest batches", precision, partial(_largest_batches, setup))
        attempt("ours", precision, partial(_speed, setup, "ours"))
    if has_transformers:
        usual = str(hardware.precision(setup.device)).removeprefix("torch.")
        for contender in benchmark._CONTENDERS[1:]:
            attempt(contender, usual, partial(_speed, setup, contender))
    record["finished"] = True
    save()
    return record


def _cells(check: dict[str, Any]) -> dict[str, str]:
    """A check's rows of the table, each with its figure."""
    name = check["name"]
    if check["failure"]:
        return {f"{name}: see the record": "**failed**"}
    if name in _SYSTEMS:
        share = max(check["errors"].values()) / check["tolerance"]
        return {"Largest error of any system, as a share of that allowed": f"{share:.3f}"}
    if name == "default run":
        return {
            f"Default run: seconds for {check['updates']} updates": f"{check['train_seconds']:.1f}",
            f"Default run: seconds for {check['tables']} tables": f"{check['describe_seconds']:.1f}",
            "Default run: word loss, first and last": "{:.2f}, {:.2f}".format(*check["word_loss"]),
            "Default run: peak GB": f"{check['peak_gb']:.1f}",
        }
    if name == "largest batches":
        return {"`--recipe paper`, longest input: peak GB": f"{check['peak_gb']:.1f}"}
    name = name.replace("_", ", ")
    work = {"train": "examples trained", "decode": "tables decoded", "search": "tables searched"}
    rates = {
        f"Benchmark, {name}: {work[task]} each second": f"{check[task]['per_second']:.0f}"
        for task in work
        if task in check
    }
    return rates | {f"Benchmark, {name}: peak GB": f"{check['peak_gb']:.1f}"}


def _table(record: dict[str, Any]) -> str:
    rows: dict[str, dict[str, str]] = {}
    for check in record["checks"]:
        for label, cell in _cells(check).items():
            row = rows.setdefault(label, {})
            row[check["precision"]] = max(cell, row.get(check["precision"], ""))  # only the systems share a row
    passed = [check for check in record["checks"] if not check["failure"]]
    versions = f"Python {record['python']}, PyTorch {record['torch']}"
    if "commit" in record:
        versions = f"commit {record['commit']}; {versions}"
    if record["transformers"]:
        versions += f", transformers {record['transformers']}"
    device = record["hardware"].rsplit(", ", 1)[0]  # without its usual precision
    lines = [
        f"{device}; {versions}; {record['weights']} weights. {len(passed)} of {len(record['checks'])} checks passed."
    ]
    if not record["finished"]:
        lines.append("It was stopped before the last check.")
    body = [[label, *(cells.get(precision, "") for precision in _PRECISIONS)] for label, cells in rows.items()]
    return "\n".join([*lines, "", reproduce.markdown_table(["", *_PRECISIONS], body)])


def _fill(page: str, path: Path) -> str:
    """The page, with the table of the record at `path` between its two marks."""
    try:
        table = _table(read_json(path))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: not a record of gpu_check.py ({error!r})") from None
    block = f"<!-- table: gpu -->\n{table}\n<!-- end -->"
    return re.sub("<!-- table: gpu -->.*?<!-- end -->", lambda match: block, page, flags=re.DOTALL)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", help="default: cuda")
    parser.add_argument("--tiny", action="store_true", help="a tiny model and a few steps, to test this script")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu.json"), metavar="FILE", help="(runs/gpu.json)")
    parser.add_argument("--page", type=Path, metavar="FILE", help="check nothing, and put this record into the docs")
    args = parser.parse_args(argv)
    with command():
        if args.page:
            page = ROOT / "docs" / "speed.md"
            write_text(page, _fill(read_text(page), args.page))
            return
        device, data = hardware.choose_device(args.device), corpus.from_practice("humans")
        folder = cache_folder() / "models" / gpt2_loader.DEFAULT.replace("/", "--")
        if args.tiny:
            setup = _Setup(device, True, None, replace(data, test=data.test[:1]))
        else:
            setup = _Setup(device, False, folder if (folder / "model.safetensors").is_file() else None, data)
        record = _check_all(setup, args.out)
        print(_table(record))
        failed = [f"{check['name']} in {check['precision']}" for check in record["checks"] if check["failure"]]
        if failed:
            raise InputError(f"{args.out} has the cause of each check that failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
