"""The training loop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import torch
from tiktoken import Encoding
from torch import Tensor

import hardware
import style
import systems
from console import InputError, note, progress
from corpus import Pair
from data import MAX_CONTEXT, MAX_SENTENCE, Example, collate
from gpt2 import GPT2
from model import CopyModel, generator_loss, loss_terms
from recipes import Settings
from run import Run, Source, warn_of_cut

_AT_ONCE = 8  # examples in memory; a larger batch accumulates their gradients


class Losses(NamedTuple):
    """The paper's two terms, for each token of one batch."""

    words: Tensor  # -log P(w_t)
    copy: Tensor  # 1 - p_copy at matched tokens, before λ


def new_run(
    settings: Settings, pairs: Sequence[Pair], gpt2: GPT2, tokenizer: Encoding, source: Source | None = None
) -> Run:
    """An untrained run. It takes `gpt2` over, so training changes it."""
    if gpt2.config.n_positions < (needed := MAX_CONTEXT + MAX_SENTENCE + 10):
        raise InputError(f"this GPT-2 has {gpt2.config.n_positions} positions, and a table and sentence need {needed}")
    torch.manual_seed(settings.seed)
    how = style.learn(pairs, settings.skip, settings.recase)
    model = None if settings.model == "template" else systems.build(settings, gpt2)
    run = Run(settings, source or Source(shots=len(pairs)), how, tokenizer, gpt2.config, model)
    lengths = sorted(len(run.encode({}, sentence).sentence) for _, sentence in pairs)
    run.settings = replace(settings, usual_length=lengths[len(lengths) * 3 // 4])  # the upper quartile
    return run


def steps(model: CopyModel, examples: Sequence[Example], settings: Settings) -> Iterator[Losses]:
    """Train, pausing after each update so that the caller can look."""
    device = model.generator.wte.weight.device
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    groups = [
        {"params": [w for name, w in weights.items() if ".gpt2." in name], "lr": settings.learning_rate},
        {"params": [w for name, w in weights.items() if ".gpt2." not in name], "lr": settings.new_learning_rate},
    ]
    optimizer = torch.optim.Adam(groups, fused=True)
    total = count_steps(len(examples), settings)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: _rate(i, total) if settings.schedule else 1)
    # In float16, and only there, small gradients would round to zero unless the loss is scaled up.
    scaler = torch.amp.GradScaler(device.type, enabled=hardware.precision(device) == torch.float16)

    for chosen in batches(examples, settings):
        model.train()
        tokens = sum(len(example.sentence) for example in chosen)
        sums = torch.zeros(2, device=device)
        for i in range(0, len(chosen), _AT_ONCE):
            batch = collate(chosen[i : i + _AT_ONCE]).to(device)
            with hardware.mixed_precision(device):
                output = model(batch)
            words, copy = loss_terms(output, batch)
            loss = words + settings.copy_weight * copy
            if settings.generator_weight:
                loss = loss + settings.generator_weight * generator_loss(output, batch)
            scaler.scale(loss / tokens).backward()
            sums += torch.stack([words, copy]).detach()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=True)
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        optimizer.zero_grad()
        yield Losses(*sums / tokens)
    model.eval()


def count_steps(examples: int, settings: Settings) -> int:
    return settings.epochs * math.ceil(examples / settings.batch_size)


def _rate(step: int, total: int) -> float:
    """Up for a tenth of the steps, then down to zero."""
    return min((step + 1) / (0.1 * total), (total - step) / (0.9 * total), 1)


def batches(examples: Sequence[Example], settings: Settings) -> Iterator[list[Example]]:
    random = Random(settings.seed)
    for _ in range(settings.epochs):
        shuffled = random.sample(examples, len(examples))
        for i in range(0, len(shuffled), settings.batch_size):
            yield shuffled[i : i + settings.batch_size]


def fit(run: Run, pairs: Sequence[Pair]) -> None:
    """Train a run on its pairs, showing progress."""
    if run.network is None:
        return
    examples = [run.encode(*pair) for pair in pairs]
    warn_of_cut(sum(example.cut for example in examples), len(examples))
    if long := sum(len(example.sentence) == MAX_SENTENCE for example in examples):
        note(f"warning: {long} of {len(examples)} sentences reach the limit of {MAX_SENTENCE} tokens, and end there")
    total, recent = count_steps(len(examples), run.settings), []
    show = progress("training", total)
    for done, losses in enumerate(steps(run.model, examples, run.settings), 1):
        recent.append(torch.stack(losses))
        if done % 5 == 0 or done == total:  # reading a number makes the host wait for a GPU
            words, copy = torch.stack(recent[-20:]).mean(0).tolist()
            show(done, f"word loss {words:.3f}" + f"  copy loss {copy:.3f}" * run.settings.has_switch)
