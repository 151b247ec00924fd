"""Not the paper's model: parts that turn it into its baselines, a control without copying, or a quicker model.

Shapes are those of model.py.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from align import Progress
from data import Batch
from generator import Generator
from model import NEVER, POSITION_WIDTH, CopyModel, FieldGatedEncoder, Memory, Output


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
        super().__init__()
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


class NoSwitch(nn.Module):
    """Never copies. The attention still feeds the generator."""

    def forward(self, c: Tensor, s: Tensor, x: Tensor) -> Tensor:
        return s.new_full(s.shape[:2], NEVER, dtype=torch.float32)


class Control(CopyModel):
    """The generator alone: no encoder, no attention over the table, no switch."""

    def __init__(self, generator: Generator) -> None:
        with torch.device("meta"):  # parts that are dropped should draw no random numbers
            super().__init__(generator, H=1)
        del self.encoder, self.attention, self.switch

    def encode(self, batch: Batch) -> Memory:
        nothing = batch.table.new_zeros(*batch.table.shape, 0, dtype=torch.float32)
        return Memory(batch.table, batch.table_mask, nothing, nothing, nothing, nothing)

    def predict(self, s: Tensor, x: Tensor, progress: Progress, memory: Memory, force: float | None) -> Output:
        nowhere = s.new_zeros(*s.shape[:2], memory.table.size(1), dtype=torch.float32)  # (B, T, S)
        log_p_vocab = F.log_softmax(self.generator.logits(s, nowhere), -1, dtype=torch.float32)
        copy_logit = s.new_full(s.shape[:2], NEVER, dtype=torch.float32)
        return Output(memory.table, nowhere, nowhere, nowhere, copy_logit, log_p_vocab)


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
