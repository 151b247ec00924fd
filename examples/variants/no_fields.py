"""Attention without fields: only the words' scores say where to look, as in See et al. (2017).

The encoder and the switch are still told each token's field. Shapes are those of model.py.
"""

import torch
from torch import Tensor

from align import Progress
from model import CopyModel, Memory


class NoFields(CopyModel):
    def attend(self, s: Tensor, progress: Progress, memory: Memory) -> tuple[Tensor, Tensor]:
        word, field = super().attend(s, progress, memory)  # each (B, T, S)
        return word, torch.zeros_like(field)  # equal scores prefer no place
