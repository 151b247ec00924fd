"""The generator of the paper's baselines: an LSTM in GPT-2's place. Shapes are those of model.py."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from data import Batch
from model import POSITION_WIDTH, Generator


@dataclass
class _LSTMCache:
    state: Tensor  # (B, K, 2H) the hidden state and the cell

    def follow(self, parents: Tensor) -> None:
        self.state = self.state.take_along_dim(parents[..., None], 1)

    def keep(self, rows: Tensor) -> None:
        self.state = self.state[rows]


class LSTMGenerator(Generator):
    """The decoder of Liu et al. (2018). It knows the table only through the encoder and the attention."""

    def __init__(self, embedding: nn.Embedding, H: int, dropout: float) -> None:
        nn.Module.__init__(self)  # of the Generator it keeps only the output layer
        D = embedding.embedding_dim
        self.embedding, self.width = embedding, H
        self.first_state = nn.Linear(H, 2 * H)
        self.lstm = nn.LSTM(2 * D + 2 * POSITION_WIDTH, H, batch_first=True)
        self.W_o = nn.Linear(2 * H, D)
        self.drop = nn.Dropout(dropout)

    @property
    def wte(self) -> nn.Embedding:
        return self.embedding

    def forward(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        first = self.start(batch, h, room=0).state[:, 0]  # (B, 2H)
        s, _ = self._read(x, first)
        return s

    def start(self, batch: Batch, h: Tensor, room: int) -> _LSTMCache:
        lengths = batch.table_mask.count_nonzero(1).clamp(min=1)
        mean = h.sum(1) / lengths[:, None]  # (B, H)
        return _LSTMCache(self.first_state(mean).tanh()[:, None])

    def step(self, tokens: Tensor, x: Tensor, cache: _LSTMCache) -> Tensor:
        B, K = tokens.shape
        s, state = self._read(x.reshape(B * K, 1, -1), cache.state.flatten(0, 1))  # each beam is a row
        cache.state = state.view(B, K, -1)
        return s.reshape(B, K, -1)

    def _read(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = state.float()[None].chunk(2, -1)  # each (1, B, H), for one layer
        with torch.autocast(x.device.type, enabled=False):
            s, (hidden, cell) = self.lstm(self.drop(x.float()), (hidden.contiguous(), cell.contiguous()))
        return s, torch.cat([hidden[0], cell[0]], -1)

    def logits(self, s: Tensor, c: Tensor) -> Tensor:
        both = self.drop(torch.cat([s, c], -1))  # (B, T, 2H)
        return super().logits(self.W_o(both), c)
