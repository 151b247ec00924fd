"""A windowed encoder (the setting `window`), which is truncated recurrence: the same LSTM in fewer steps.

The paper's encoder reads a table one token after another, and a GPU idles between the steps. Here each token
sees only the last few tokens of its own value, so all can step at once.

    before  a table of 150 tokens takes 150 steps
    after   it takes 6

Shapes are those of model.py.
"""

import torch
from torch import Tensor

from data import Batch
from model import FieldGatedEncoder


class WindowedEncoder(FieldGatedEncoder):
    """It equals the paper's encoder, started afresh for each token on the last `window` tokens of its own value."""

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
