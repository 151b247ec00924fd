"""Names that programs import from here. The training loop is in train.py."""

from systems import new_run
from train import Losses, batches, count_steps, fit, steps

__all__ = ["Losses", "batches", "count_steps", "fit", "new_run", "steps"]
