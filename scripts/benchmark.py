"""Time this project against transformers' GPT2LMHeadModel, alternating between the two.

python scripts/benchmark.py --data DIR [--json]

Both get the same pairs, batch sizes, threads and precision. transformers runs twice: as it is
ordinarily used, on whole tables with every layer fine-tuned, and "matched", on our shorter
input with our frozen layers. Decoding is timed twice: greedy, and with the default's beams,
where ours also applies its rules, prices and veto.
Each contender lives in a process of its own, for its peak memory.
"""

import argparse
import cProfile
import json
import multiprocessing
import pstats
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from tiktoken import Encoding
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import data
import gpt2_loader
import train
from data import Example
from experiment import checkpoint, corpus, recipes, systems
from experiment.run import Run
from gpt2 import GPT2, GPT2Config
from plumbing import hardware
from plumbing.console import command, note, positive
from search import beam_search

_CONTENDERS = "ours", "transformers", "transformers_matched"
_TASKS = {"train": "examples", "decode": "tables", "search": "tables"}
_DECODE_BATCH = 64
_NEW_TOKENS = 32  # about a sentence. Fixed, so that no one gains by writing less
Timing = dict[str, float]


def _timed(work: Callable[[], Any], device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    start = time.perf_counter()
    work()
    torch.get_device_module(device).synchronize()
    return time.perf_counter() - start


class _Operations(TorchDispatchMode):
    """Lists the operations that PyTorch dispatches, views aside. On a GPU each starts a kernel or two."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not operation.is_view and operation != torch.ops.aten._unsafe_view.default:
            self.names.append(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


def _operations(work: Callable[[], Any]) -> list[str]:
    with _Operations() as operations:
        work()
    return operations.names


class _Reads(TorchFunctionMode):
    """Notes where a GPU would make the host wait: to read a value, or a shape that depends on values."""

    READS = {"item", "tolist", "cpu", "numpy", "nonzero", "masked_select", "__bool__", "__int__", "__float__"}

    def __init__(self) -> None:
        super().__init__()
        self.passes = 0  # backward, so far
        self.after: set[int] = set()  # how many had been made at each read

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        by_mask = function.__name__ == "__getitem__" and getattr(args[1], "dtype", None) == torch.bool
        if by_mask or function.__name__ in self.READS:
            self.after.add(self.passes)
        self.passes += function.__name__ == "backward"
        return function(*args, **(kwargs or {}))


def _waits(work: Callable[[], Any]) -> list[int]:
    """The training updates, counted from 1, in which the host waits. Reads with no backward pass between are one."""
    with _Reads() as reads:
        work()
    return sorted(reads.after)


def _peak_gb(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    import resource  # which Windows lacks

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


class _Ours:
    def __init__(self, run: Run, examples: list[Example], device: torch.device) -> None:
        self.run, self.model, self.device = run, run.model.to(device), device
        self.end, self.frozen = run.tokenizer.eot_token, run.settings.frozen_layers
        self._steps = train.steps(self.model, examples, replace(run.settings, epochs=1000))

    def train_step(self) -> None:
        next(self._steps)

    def decode(self, examples: list[Example], tokens: int = _NEW_TOKENS) -> None:
        beam_search(self.model.eval(), data.collate(examples).to(self.device), end=-1, max_tokens=tokens)

    def search(self, examples: list[Example], tokens: int = _NEW_TOKENS) -> None:
        """The default's own decoding, but that no beam ends early."""

        def endless(model: Any, batch: Any, end: int, beams: int, **options: Any) -> Any:
            return beam_search(model, batch, -1, beams, **options, max_tokens=tokens)

        with patch("run.beam_search", endless):
            self.run.decode(examples)


class _Transformers:
    """Mixed precision, fused AdamW, a frozen embedding, no dropout, batches padded to their longest."""

    def __init__(self, run: Run, examples: list[Example], device: torch.device, source: str | None) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        options, make = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}, transformers.GPT2LMHeadModel
        if source:
            self.model = make.from_pretrained(gpt2_loader.locate(source), **options).to(device)
        else:
            self.model = make(transformers.GPT2Config(**vars(run.sizes), **options)).to(device)
        body, self.device = self.model.transformer, device
        self.end, self.frozen = run.tokenizer.eot_token, run.settings.frozen_layers
        body.wte.requires_grad_(False)
        if self.frozen:
            torch.nn.ModuleList([body.wpe, body.h[: self.frozen]]).requires_grad_(False)
        self.search = partial(self.decode, beams=run.settings.beams)
        self._weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, lr=1e-4, fused=True)
        self._scaler = torch.amp.GradScaler(device.type, enabled=hardware.precision(device) == torch.float16)
        self._batches = train.batches(examples, replace(run.settings, epochs=1000))  # the same as ours

    def _pad(self, rows: list[list[int]], value: int, side: str) -> torch.Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side).to(self.device)

    def train_step(self) -> None:
        batch = next(self._batches)
        ids = self._pad([e.context + e.sentence for e in batch], self.end, "right")
        labels = self._pad([[-100] * len(e.context) + e.sentence for e in batch], -100, "right")
        with hardware.mixed_precision(self.device):  # padding on the right needs no mask
            loss = self.model.train()(ids, labels=labels, use_cache=False).loss
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()

    def decode(self, examples: list[Example], tokens: int = _NEW_TOKENS, beams: int = 1) -> None:
        ids = self._pad([e.context for e in examples], -1, "left")
        self.model.requires_grad_(True)  # autocast keeps its cast copies only of such weights
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": self.end}
        self.model.eval().generate(
            ids.clamp(min=0), attention_mask=ids >= 0, do_sample=False, num_beams=beams, **lengths
        )
        trained = set(self._weights)
        for weight in self.model.parameters():
            weight.requires_grad_(weight in trained)


class _Entry(NamedTuple):
    """A contender, and what it trains on and describes."""

    contender: _Ours | _Transformers
    run: Run
    examples: list[Example]
    tables: list[Example]


def _enter(
    name: str, found: corpus.Corpus, gpt2: GPT2, tokenizer: Encoding, source: str | None, device: torch.device
) -> _Entry:
    """transformers loads the weights of `gpt2` from `source`. Without one, it draws its own."""
    pairs, settings = found.train[:200], recipes.choose()
    if name == "transformers":
        settings = replace(settings, skip=False, recase=False, natural=False, shorten=False, frozen_layers=0)
    run = systems.new_run(settings, pairs, gpt2, tokenizer)
    examples = [run.encode(*pair) for pair in pairs]
    tables = [run.encode(case.table) for case in found.test]
    tables.sort(key=lambda example: len(example.context))
    if name == "ours":
        return _Entry(_Ours(run, examples, device), run, examples, tables)
    run.network = None
    return _Entry(_Transformers(run, examples, device, source), run, examples, tables)


@cache
def _entry(name: str, flags: str) -> _Entry:
    args = argparse.Namespace(**json.loads(flags))
    device, found = hardware.choose_device(args.device), corpus.find("humans", args.data)
    found = replace(found, test=found.test[: args.tables])
    if args.random:
        tokenizer = gpt2_loader.read_vocabulary(args.random)
        return _enter(name, found, GPT2(GPT2Config(vocab_size=tokenizer.n_vocab)), tokenizer, None, device)
    return _enter(name, found, *gpt2_loader.load(args.gpt2), args.gpt2, device)


def _measure(name: str, flags: str, task: str, steps: int) -> Timing:
    entry = _entry(name, flags)
    return _time(entry, task, steps) | {"operations": _count(entry, task)}


def _count(entry: _Entry, task: str) -> float:
    """The operations of one training step, or of one more token of decoding."""
    contender = entry.contender
    if task == "train":
        return len(_operations(contender.train_step))
    decode = contender.decode if task == "decode" else contender.search
    with hardware.mixed_precision(contender.device):
        decode(entry.tables[:2], 1)  # casts the weights
        short = _operations(lambda: decode(entry.tables[:2], 4))
        long = _operations(lambda: decode(entry.tables[:2], 8))
    return (len(long) - len(short)) / 4


def _time(entry: _Entry, task: str, steps: int) -> Timing:
    """One round of one contender. The GFLOPS are those of GPT-2's matrix products on real tokens."""
    contender, run, examples, tables = entry
    D, layers = run.sizes.n_embd, run.sizes.n_layer
    layer, head, device = 24 * D * D, 2 * D * run.sizes.vocab_size, contender.device
    used = examples if task == "train" else tables
    context = sum(len(e.context) for e in used) / len(used)
    if task == "train":
        count, sentence = steps * run.settings.batch_size, sum(len(e.sentence) for e in used) / len(used)
        seconds = sum(_timed(contender.train_step, device) for _ in range(steps))
        work = (context + sentence) * layer * (3 * layers - 2 * contender.frozen) + sentence * 2 * head
    else:
        count, sentence = len(tables), _NEW_TOKENS
        decode, beams = (contender.decode, 1) if task == "decode" else (contender.search, run.settings.beams)
        size = _DECODE_BATCH if task == "decode" else _DECODE_BATCH // 2

        def decode_all() -> None:
            with hardware.mixed_precision(device):
                for i in range(0, count, size):
                    decode(tables[i : i + size])

        seconds = _timed(decode_all, device)
        work = (context + beams * sentence) * layer * layers + beams * sentence * head
    rate = count / seconds
    return {"per_second": rate, "tokens": context + sentence, "gflops": rate * work / 1e9, "peak_gb": _peak_gb(device)}


def _matmul_gflops(device: torch.device) -> float:
    n = 8192 if device.type == "cuda" else 1024
    x = torch.randn(n, n, device=device, dtype=hardware.precision(device))
    return 2 * n**3 / min(_timed(lambda: x @ x, device) for _ in range(10)) / 1e9


def _compare(args: argparse.Namespace, device: torch.device) -> dict[str, Any]:
    flags, spawn = json.dumps(vars(args), default=str), multiprocessing.get_context("spawn")
    result: dict[str, Any] = {"hardware": hardware.summary(device), "matmul_gflops": 0.0}
    result["data"] = corpus.find("humans", args.data).kind
    for task in _TASKS:
        names = [name for name in _CONTENDERS if name in args.against or name == "ours"]
        pools = {name: ProcessPoolExecutor(1, spawn) for name in names}
        rounds: dict[str, list[Timing]] = {name: [] for name in pools}
        if task == "train":  # the first steps allocate the optimiser's state
            for name, pool in pools.items():
                pool.submit(_measure, name, flags, task, 2).result()
        for number in range(1, args.rounds + 1):
            note(f"{task}: round {number} of {args.rounds}")
            for name, pool in pools.items():
                rounds[name].append(pool.submit(_measure, name, flags, task, args.steps).result())
                result["matmul_gflops"] = max(result["matmul_gflops"], _matmul_gflops(device))
        result[task] = {}
        for name, timings in rounds.items():
            pools[name].shutdown()
            row = result[task][name] = {key: median(timing[key] for timing in timings) for key in timings[0]}
            row["peak_gb"] = timings[-1]["peak_gb"]
        for name in names[1:]:
            key = f"{task}_speedup{name.removeprefix('transformers')}"
            ratios = [a["per_second"] / b["per_second"] for a, b in zip(rounds["ours"], rounds[name], strict=True)]
            result |= {key: median(ratios), f"{key}_range": [min(ratios), max(ratios)]}
    for row in (row for task in _TASKS for row in result[task].values()):
        row["matmul_share"] = row["gflops"] / result["matmul_gflops"]
    return result


def _scaling(args: argparse.Namespace, device: torch.device) -> dict[str, Any]:
    """A trained run describes some tables, and then the same ten times over."""
    run, found = checkpoint.load(args.scaling, device), corpus.find("humans", args.data)
    tables = [case.table for case in found.test[: args.tables]]
    run.describe(tables[:2])
    once, memory = _timed(lambda: run.describe(tables), device), _peak_gb(device)
    ratio = _timed(lambda: run.describe(tables * 10), device) / once
    return {"tables": len(tables), "seconds": once, "time_ratio": ratio, "peak_gb": [memory, _peak_gb(device)]}


def _counts(args: argparse.Namespace, device: torch.device) -> dict[str, float]:
    """What keeps a GPU waiting, and can be counted on any machine."""
    run, found = checkpoint.load(args.counts, device), corpus.find("humans", args.data)
    tables, profile = [case.table for case in found.test[: args.tables]], cProfile.Profile()
    profile.runcall(run.describe, tables)
    examples = [run.encode(*pair) for pair in found.train[: run.source.shots]]
    updates = train.steps(run.model, examples, replace(run.settings, epochs=1000))
    next(updates)  # which makes the optimiser's state
    operations: list[str] = []
    waits = _waits(lambda: operations.extend(_operations(lambda: list(islice(updates, 20)))))
    calls = pstats.Stats(profile).total_calls  # type: ignore[attr-defined]
    return {
        "calls_a_table": calls / len(tables),
        "operations_a_step": len(operations) / 20,
        "waits_a_step": len(waits) / 20,
    }


def _report(result: dict[str, Any]) -> str:
    lines = [f"{result['hardware']}; matrix products at {result['matmul_gflops']:.0f} GFLOPS; data: {result['data']}"]
    for task, unit in _TASKS.items():
        lines.append(f"\n{task:22}{unit + '/s':>11}  tokens each  peak GB  of matrix rate  operations a step")
        for name, row in result[task].items():
            cells = row["per_second"], row["tokens"], row["peak_gb"], row["matmul_share"], row["operations"]
            lines.append("  {:20}{:11.2f}{:13.0f}{:9.1f}{:16.0%}{:19.0f}".format(name, *cells))
        for name in list(result[task])[1:]:
            lines.append(f"  ours is {result[f'{task}_speedup' + name.removeprefix('transformers')]:.2f} x {name}")
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", metavar="DIR", help="as for train.py")
    parser.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT, help="as for train.py")
    parser.add_argument(
        "--random", type=Path, metavar="VOCAB", help="random weights, with this vocab.json: no download"
    )
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=positive, default=3, metavar="N")
    parser.add_argument("--steps", type=positive, default=5, metavar="N", help="training steps in a round")
    parser.add_argument("--tables", type=positive, default=300, metavar="N", help="tables decoded in a round")
    parser.add_argument("--scaling", metavar="RUN", help="instead, time a run on ten times as many tables, as JSON")
    parser.add_argument("--counts", metavar="RUN", help="instead, count a run's Python calls, operations and waits")
    parser.add_argument("--against", nargs="+", choices=_CONTENDERS[1:], default=_CONTENDERS[1:], help="default: both")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args(argv)
    with command():
        measure = _scaling if args.scaling else _counts if args.counts else _compare
        result = measure(args, hardware.choose_device(args.device))
        print(json.dumps(result) if args.json or measure is not _compare else _report(result))


if __name__ == "__main__":
    main()
