"""An attention bias, and an auxiliary loss on the generator: two ways to learn from few pairs.

From 200 pairs a new attention learns poorly where to point, and it loses its place.

    before  Andri Ibobo (born 3 April 3 April 1990)
    after   Andri Ibo (born 3 April 1990)

So terms are added to its word scores. The setting `coverage` lowers the places that have been copied, and raises the
place after the last one. The setting `ask_generator` raises the table's tokens that GPT-2 expects next.
Shapes are those of model.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from align import Progress
from data import Batch
from model import CopyModel, Generator, Losses, Memory, Output


class AttentionBias(nn.Module):
    """What is added to the word scores, (B, T, S)."""

    def __init__(self, state_width: int, coverage: bool, ask_generator: bool) -> None:
        super().__init__()
        self.coverage, self.ask_generator = coverage, ask_generator
        self.W = nn.Parameter(torch.zeros(state_width, 2))
        self.b = nn.Parameter(torch.tensor([-2.0, 0.0]))

    def forward(self, s: Tensor, progress: Progress, table: Tensor, generator: Generator) -> Tensor:
        bias = torch.zeros_like(progress.runs, dtype=torch.float32)  # (B, T, S)
        if self.coverage:
            # Do not say a value twice, and go on with the one being copied. s_t decides how much
            # each counts, since a date is reordered and a name is not.
            if_said, if_next = (s.tanh() @ self.W + self.b).split(1, -1)  # (B, T, 1)
            is_next = F.pad(progress.here, (1, -1))  # one place to the right of the match
            bias = torch.where(progress.said, if_said, bias)
            bias = torch.where(is_next, bias + if_next, bias)
        if self.ask_generator:  # GPT-2 has read the table, and knows which of its words would fit here
            bias = bias + s @ generator.output_embedding()[table].mT  # its logits for the table's tokens
        return bias


def generator_loss(output: Output, batch: Batch) -> Tensor:
    """-Σ log P_vocab(w_t). Under the mixture alone, a copied word
    teaches the generator nothing, though it is the generator that steers the attention."""
    log_p = output.log_p_vocab.gather(-1, batch.targets[..., None]).squeeze(-1)  # (B, T)
    return torch.where(batch.target_mask, -log_p, 0).sum()


class BiasedModel(CopyModel):
    """It is the paper's model, until it is given an attention bias or a `generator_weight`."""

    def __init__(self, generator: Generator, H: int, copy_weight: float = 0.7) -> None:
        super().__init__(generator, H, copy_weight)
        self.guide: AttentionBias | None = None  # saved runs have its weights under this name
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
