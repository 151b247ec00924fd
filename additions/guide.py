"""Hints that are added to the word attention's scores. They are not in the paper.

From 200 pairs, a new attention learns poorly where to point. docs/recipe.md gives what each
hint is worth, and `--recipe paper` does without them. Shapes are those of model.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from align import Progress
from generator import Generator


class Guide(nn.Module):
    def __init__(self, state_width: int, coverage: bool, ask_generator: bool) -> None:
        super().__init__()
        self.coverage, self.ask_generator = coverage, ask_generator
        self.W = nn.Parameter(torch.zeros(state_width, 2))
        self.b = nn.Parameter(torch.tensor([-2.0, 0.0]))

    def forward(self, s: Tensor, progress: Progress, table: Tensor, generator: Generator) -> Tensor:
        hint = torch.zeros_like(progress.runs, dtype=torch.float32)  # (B, T, S)
        if self.coverage:
            # Do not say a value twice, and go on with the one being copied. s_t decides how much
            # each counts, since a date is reordered and a name is not.
            if_said, if_next = (s.tanh() @ self.W + self.b).split(1, -1)  # (B, T, 1)
            is_next = F.pad(progress.here, (1, -1))  # one place to the right of the match
            hint = torch.where(progress.said, if_said, hint)
            hint = torch.where(is_next, hint + if_next, hint)
        if self.ask_generator:  # GPT-2 has read the table, and knows which of its words would fit here
            hint = hint + generator.table_logits(s, table)
        return hint
