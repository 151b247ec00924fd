"""The training loop's log: it shows progress, keeps the losses, and stops a run whose numbers are no longer finite."""

import math
from statistics import fmean

from plumbing.console import InputError, note, progress

Curves = dict[str, list[float]]  # as losses.json has them: "words" and "copy" for each update, "valid" for each epoch
_RECENT = 20  # the updates whose mean loss the progress line shows


class LossLog:
    def __init__(self, updates: int, has_copy_loss: bool) -> None:
        self.curves: Curves = {"words": [], "copy": [], "valid": []}
        self._updates = updates
        self._has_copy_loss = has_copy_loss
        self._show = progress("training", updates)

    def add_update(self, losses: list[float], gradient_norm: float, loss_scale: float) -> None:
        """`losses` holds the three of model.Losses, for each token of the batch."""
        total, words, copy = losses
        self.curves["words"].append(words)
        self.curves["copy"].append(copy)
        done = len(self.curves["words"])

        # In float16 a gradient may overflow only because the loss was scaled up. The scaler then skips the step.
        is_gradient_lost = not math.isfinite(gradient_norm) and loss_scale <= 1
        if not math.isfinite(total) or is_gradient_lost:
            culprit = "gradient" if math.isfinite(total) else "loss"
            raise InputError(
                f"training stopped at update {done} of {self._updates}: the {culprit} is not finite, and nothing was "
                "saved. Lower --copy-weight or the learning rates, or in 16 bits set FEWSHOT_NLG_FLOAT32=1"
            )

        details = f"word loss {fmean(self.curves['words'][-_RECENT:]):.3f}"
        if self._has_copy_loss:
            details += f"  copy loss {fmean(self.curves['copy'][-_RECENT:]):.3f}"
        self._show(done, details)

    def add_epoch(self, word_loss: float, pairs: int) -> None:
        self.curves["valid"].append(word_loss)
        note(f"  epoch {len(self.curves['valid'])}: word loss {word_loss:.3f} on {pairs} unseen pairs")

    @property
    def epochs_since_best(self) -> int:
        """How many epochs have passed since the validation loss was lowest."""
        valid = self.curves["valid"]
        return len(valid) - 1 - valid.index(min(valid))
