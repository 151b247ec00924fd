"""The training loop's log: it shows progress, keeps the losses, and stops a run whose numbers are no longer finite."""

import math

import torch
from torch import Tensor

from plumbing.console import InputError, note, progress

Curves = dict[str, list[float]]  # as losses.json has them: "words" and "copy" for each update, "valid" for each epoch
_READ_EVERY = 20  # updates. To read a number, the host must wait for the GPU


class LossLog:
    def __init__(self, updates: int, has_copy_loss: bool) -> None:
        self.curves: Curves = {"words": [], "copy": [], "valid": []}
        self._total, self._has_copy_loss = updates, has_copy_loss
        self._unread: list[Tensor] = []  # a row of five numbers for each recent update, still on the device
        self._show, self._details = progress("training", updates), ""

    def add_update(self, losses: Tensor, gradient_norm: Tensor, scaler: torch.amp.GradScaler) -> None:
        """`losses` holds the three of model.Losses, for each token of the batch."""
        loss_scale = scaler.scale(torch.ones_like(gradient_norm))
        self._unread.append(torch.stack([*losses, gradient_norm, loss_scale]))
        done = len(self.curves["words"]) + len(self._unread)
        if done % _READ_EVERY == 0 or done == self._total:
            self._read()
        self._show(done, self._details)

    def add_epoch(self, word_loss: float, pairs: int) -> None:
        self._read()
        self.curves["valid"].append(word_loss)
        note(f"  epoch {len(self.curves['valid'])}: word loss {word_loss:.3f} on {pairs} unseen pairs")

    @property
    def epochs_since_best(self) -> int:
        """How many epochs have passed since the validation loss was lowest."""
        valid = self.curves["valid"]
        return len(valid) - 1 - valid.index(min(valid))

    def _read(self) -> None:
        if not self._unread:
            return
        recent = torch.stack(self._unread).cpu()
        self._unread = []
        for total, words, copy, norm, loss_scale in recent.tolist():
            self.curves["words"].append(words)
            self.curves["copy"].append(copy)
            if not math.isfinite(total):
                self._stop("loss")
            # In float16 a gradient may overflow only because the loss was scaled up. The scaler then skips the step.
            if not math.isfinite(norm) and loss_scale <= 1:
                self._stop("gradient")

        _, words, copy, _, _ = recent.mean(0).tolist()
        self._details = f"word loss {words:.3f}"
        if self._has_copy_loss:
            self._details += f"  copy loss {copy:.3f}"

    def _stop(self, culprit: str) -> None:
        raise InputError(
            f"training stopped at update {len(self.curves['words'])} of {self._total}: "
            f"the {culprit} is not finite, and nothing was saved. "
            "Lower --copy-weight or the learning rates, or in 16 bits set FEWSHOT_NLG_FLOAT32=1"
        )
