"""Watching the training loop: its progress, its losses, and whether they are still finite."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from data import Example, collate
from experiment.run import Run
from model import Losses
from plumbing import hardware
from plumbing.console import InputError, note, progress

VALID_PAIRS = 50  # the most that the validation loss is taken over
_LOOK_EVERY = 20  # updates. To read a number, the host must wait for the GPU


class Update(NamedTuple):
    losses: Losses  # for each token of its batch
    norm: Tensor  # of the gradient, before clipping
    scale: Tensor  # by which the loss was multiplied, in float16


def watch(updates: Iterator[Update], total: int, run: Run, valid: Sequence[Example] = ()) -> dict[str, list[float]]:
    """Runs the loop to its end. Returns both losses of each update, and the word loss on `valid` after each epoch."""
    show, details = progress("training", total), ""
    curves: dict[str, list[float]] = {"words": [], "copy": [], "valid": []}
    unread = []
    for number, update in enumerate(updates, 1):
        unread.append(torch.stack([*update.losses, update.norm, update.scale]))
        if number % _LOOK_EVERY == 0 or number == total:
            recent = torch.stack(unread).cpu()
            for loss, words, copy, norm, scale in recent.tolist():
                curves["words"].append(words)
                curves["copy"].append(copy)
                _stop_unless_finite(loss, norm, scale, f"update {len(curves['words'])} of {total}")
            _, words, copy, _, _ = recent.mean(0).tolist()
            details, unread = (
                f"word loss {words:.3f}" + (f"  copy loss {copy:.3f}" if run.settings.copy_weight else ""),
                [],
            )
        show(number, details)
        if valid and number % (total // run.settings.epochs) == 0:
            curves["valid"].append(word_loss(run, valid))
            note(f"  epoch {len(curves['valid'])}: word loss {curves['valid'][-1]:.3f} on {len(valid)} unseen pairs")
    return curves


@torch.no_grad()
def word_loss(run: Run, examples: Sequence[Example]) -> float:
    """The mean of -log P(w_t). With no dropout it draws no random number, and so leaves training as it was."""
    model, total = run.model.eval(), torch.zeros((), device=run.device)
    for i in range(0, len(examples), 8):
        batch = collate(examples[i : i + 8]).to(run.device)
        with hardware.mixed_precision(run.device):
            output = model(batch)
        total += model.loss(output, batch).words
    return total.item() / sum(len(example.sentence) for example in examples)


def _stop_unless_finite(loss: float, norm: float, scale: float, place: str) -> None:
    """A gradient may overflow only because the loss was scaled up: the scaler then skips the step and scales less."""
    if not math.isfinite(loss) or not math.isfinite(norm) and scale <= 1:
        culprit = "gradient" if math.isfinite(loss) else "loss"
        raise InputError(
            f"training stopped at {place}: the {culprit} is not finite, and nothing was saved. "
            "Lower --copy-weight or the learning rates, or in 16 bits set FEWSHOT_NLG_FLOAT32=1"
        )
