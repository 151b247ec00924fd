"""Helping the model to learn from few pairs: hints to the attention, and a loss on the generator alone.

From 200 pairs, a new attention learns poorly where to point. Shapes are those of model.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from align import Progress
from data import Batch
from model import CopyModel, Generator, Losses, Memory, Output


class AttentionBias(nn.Module):
    """The hints, which are added to the word scores."""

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
            hint = hint + s @ generator.output_embedding()[table].mT  # its logits for the table's tokens
        return hint


def generator_loss(output: Output, batch: Batch) -> Tensor:
    """-Σ log P_vocab(w_t). Under the mixture alone, a copied word
    teaches the generator nothing, though it is the generator that guides the attention."""
    log_p = output.log_p_vocab.gather(-1, batch.targets[..., None]).squeeze(-1)  # (B, T)
    return torch.where(batch.target_mask, -log_p, 0).sum()


class BiasedModel(CopyModel):
    """It is the paper's model, until it is given a `guide` or a `generator_weight`."""

    def __init__(self, generator: Generator, H: int, copy_weight: float = 0.7) -> None:
        super().__init__(generator, H, copy_weight)
        self.guide: AttentionBias | None = None
        self.generator_weight = 0.0

    def attend(self, s: Tensor, progress: Progress, memory: Memory) -> tuple[Tensor, Tensor]:
        word, field = super().attend(s, progress, memory)
        if self.guide:
            word = word + self.guide(s, progress, memory.table, self.generator)
        return word, field

    def loss(self, output: Output, batch: Batch) -> Losses:
        total, words, copy = super().loss(output, batch)
        if self.generator_weight:
            total = total + self.generator_weight * generator_loss(output, batch)
        return Losses(total, words, copy)
