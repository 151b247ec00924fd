"""Blocking, from the code of Chen et al. (2020): a place of the table may be copied only once.

A pointer does not know what it has said, and so may loop: "born 3 april 3 april 3 april". Here a place
is blocked once it had the most attention and its token was written. Training does not change.
As in their code, the attention on a blocked place is lost, and not shared among the others.
They decode greedily, and here each beam has its own blocked places. Shapes are those of model.py.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from data import Batch
from model import CopyModel, Output, State


@dataclass
class BlockingState(State):
    pointed: Tensor  # (B, K, S) whether the last step's attention was highest here
    blocked: Tensor  # (B, K, S)

    def follow(self, parents: Tensor) -> None:
        super().follow(parents)
        self.pointed = self.pointed.take_along_dim(parents[..., None], 1)
        self.blocked = self.blocked.take_along_dim(parents[..., None], 1)

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self.pointed, self.blocked = self.pointed[rows], self.blocked[rows]


class Blocking(CopyModel):
    def start(self, batch: Batch, room: int) -> BlockingState:
        state = super().start(batch, room)
        nowhere = torch.zeros_like(batch.table_mask[:, None])  # (B, 1, S)
        return BlockingState(state.memory, state.cache, state.progress, pointed=nowhere, blocked=nowhere)

    def step(self, tokens: Tensor, state: State) -> Output:
        assert isinstance(state, BlockingState)
        just_written = state.memory.table[:, None] == tokens[..., None]  # (B, K, S)
        state.blocked = state.blocked | (state.pointed & just_written)

        output = super().step(tokens, state)
        attention = output.attention.masked_fill(state.blocked, 0)
        state.pointed = torch.zeros_like(state.blocked).scatter(-1, attention.argmax(-1, keepdim=True), True)
        return output._replace(attention=attention)
