"""GPT-2 (Radford et al., 2019), by hand. Parameters are named as in OpenAI's checkpoint.

Shapes: B batch, T new tokens, L all tokens (cached and new), N real tokens in the batch,
K continuations decoded side by side, D model width, H heads, V vocabulary.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class GPT2Config:
    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_layer: int = 12
    n_head: int = 12
    layer_norm_epsilon: float = 1e-5


def attention_weights(q: Tensor, k: Tensor, visible: Tensor) -> Tensor:
    """softmax(q·k / √d) over the tokens that each query may see."""
    scores = q / math.sqrt(q.size(-1)) @ k.mT  # (B, H, T, L)
    return scores.masked_fill(~visible, -math.inf).softmax(-1)


class Cache:
    """The keys and values of the tokens read so far, with room for `room` more.

    The beams of a search share one row: all their tokens go in side by side, and `visible`
    says which belong to which beam. Reordering beams then moves a mask, not the cache.
    """

    visible: Tensor  # (B, K, L)

    def __init__(self, room: int) -> None:
        self._room = room
        self._layers: list[Tensor] = []

    def _append(self, layer: int, kv: Tensor) -> Tensor:
        two, B, H, T, d = kv.shape
        L = self.visible.size(-1)
        if layer == len(self._layers):
            self._layers.append(kv.new_empty(two, B, H, L + self._room, d))
        self._layers[layer][..., L - T : L, :] = kv
        return self._layers[layer][..., :L, :]

    def follow(self, parents: Tensor) -> None:
        """Beam k of row b now continues beam parents[b, k]."""
        self.visible = self.visible.take_along_dim(parents[..., None], 1)

    def keep(self, rows: Tensor) -> None:
        """Forget all other rows."""
        L = self.visible.size(-1)
        self.visible = self.visible[rows]
        for i, kv in enumerate(self._layers):
            kv[:, : len(rows), :, :L] = kv[:, rows, :, :L]
            self._layers[i] = kv[:, : len(rows)]


@dataclass(frozen=True)
class _Layout:
    """Linear layers cost the same on padding as on text, so they get the real tokens only."""

    visible: Tensor  # (B, T, L)
    real: Tensor | None  # (N,) places of the real tokens among B·T, or None without padding

    def pack(self, x: Tensor) -> Tensor:  # (B, T, D) -> (N, D)
        x = x.flatten(0, 1)
        return x if self.real is None else x.index_select(0, self.real)

    def unpack(self, x: Tensor) -> Tensor:  # (N, D) -> (B, T, D)
        B, T, _ = self.visible.shape
        if self.real is not None:
            x = x.new_zeros(B * T, x.size(-1)).index_copy_(0, self.real, x)
        return x.view(B, T, -1)


class SelfAttention(nn.Module):
    def __init__(self, config: GPT2Config, layer: int) -> None:
        super().__init__()
        self.n_head, self.layer = config.n_head, layer
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)

    def forward(self, x: Tensor, layout: _Layout, cache: Cache | None, seen: list[Tensor] | None) -> Tensor:
        qkv = layout.unpack(self.c_attn(x))  # (B, T, 3D)
        qkv = qkv.unflatten(-1, (3, self.n_head, -1)).permute(2, 0, 3, 1, 4)  # (3, B, H, T, D/H)
        q, k, v = qkv
        if cache is not None:
            k, v = cache._append(self.layer, qkv[1:])  # (B, H, L, D/H)
        weights = attention_weights(q, k, layout.visible[:, None])  # (B, H, T, L)
        if seen is not None:
            seen.append(weights)
        y = weights @ v  # (B, H, T, D/H)
        return self.c_proj(layout.pack(y.transpose(1, 2).flatten(2)))


class MLP(nn.Module):
    def __init__(self, config: GPT2Config) -> None:
        super().__init__()
        self.c_fc = nn.Linear(config.n_embd, 4 * config.n_embd)
        self.c_proj = nn.Linear(4 * config.n_embd, config.n_embd)

    def forward(self, x: Tensor) -> Tensor:
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, config: GPT2Config, layer: int) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.attn = SelfAttention(config, layer)
        self.ln_2 = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.mlp = MLP(config)
        self.drop = nn.Dropout(0.0)

    def forward(self, x: Tensor, layout: _Layout, cache: Cache | None, seen: list[Tensor] | None) -> Tensor:
        x = x + self.drop(self.attn(self.ln_1(x), layout, cache, seen))
        return x + self.drop(self.mlp(self.ln_2(x)))


class GPT2(nn.Module):
    def __init__(self, config: GPT2Config) -> None:
        super().__init__()
        self.config = config
        self.frozen = 0  # the lowest layers, which backpropagation does not reach
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        self.wpe = nn.Embedding(config.n_positions, config.n_embd)
        self.h = nn.ModuleList(Block(config, layer) for layer in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)

    def forward(
        self, ids: Tensor, real: Tensor | None = None, cache: Cache | None = None, seen: list[Tensor] | None = None
    ) -> Tensor:
        """Read whole sequences, (B, T), and return the last hidden states, (B, T, D).

        `real` is False at padding, which may stand anywhere. An empty `cache` is filled for
        `step`. A list given as `seen` receives each layer's attention weights.
        """
        if real is None:
            real = torch.ones_like(ids, dtype=torch.bool)
        t = torch.arange(ids.size(1), device=ids.device)
        # Padding sees itself, because a softmax over nothing is NaN.
        visible = (t[:, None] > t) & real[:, None, :] | (t[:, None] == t)  # (B, T, T)
        if cache is not None:
            cache.visible = real[:, None, :]
        return self._read(ids, _Layout(visible, real.flatten().nonzero()[:, 0]), cache, seen)

    def step(self, ids: Tensor, cache: Cache) -> Tensor:
        """Read one more token of each continuation, (B, K), and return their states, (B, K, D)."""
        B, K = ids.shape
        itself = torch.eye(K, dtype=torch.bool, device=ids.device).expand(B, K, K)
        cache.visible = torch.cat([cache.visible, itself], -1)
        return self._read(ids, _Layout(cache.visible, None), cache, None)

    def _read(self, ids: Tensor, layout: _Layout, cache: Cache | None, seen: list[Tensor] | None) -> Tensor:
        positions = layout.visible.sum(-1) - 1  # a token stands after all the others that it sees
        x = layout.pack(self.wte(ids) + self.wpe(positions))  # (N, D)
        for layer, block in enumerate(self.h):
            x = block(x, layout, cache, seen)
            if layer < self.frozen:
                x = x.detach()
        return layout.unpack(self.ln_f(x))

    def logits(self, states: Tensor) -> Tensor:
        """The word embedding is also the output layer: (..., D) -> (..., V)."""
        return F.linear(states.contiguous(), self.wte.weight)  # a slice would take a much slower kernel
