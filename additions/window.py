"""A quicker table encoder. Shapes are those of model.py."""

import torch
from torch import Tensor

from data import Batch
from model import FieldGatedEncoder


class WindowedEncoder(FieldGatedEncoder):
    """It equals the paper's encoder, started afresh for each token on the last `window` tokens of its own value.

    So all tokens can step at once, and a GPU starts `window` rounds of operations, however long the table.
    """

    def __init__(self, D: int, H: int, window: int) -> None:
        super().__init__(D, H)
        self.window = window

    def states(self, words: Tensor, fields: Tensor, batch: Batch) -> Tensor:
        goes_on = batch.position[..., :1] > 1  # (B, S, 1) False at a value's first token
        h = cell = torch.zeros_like(fields)  # (B, S, H)
        for _ in range(self.window):
            h, cell = (state.roll(1, 1) * goes_on for state in (h, cell))  # each takes its left neighbour's
            h, cell = self.step(words, fields, h, cell)
        return h
