"""From next-word probabilities to sentences: beam search, which with one beam is greedy decoding.

Shapes: B tables, K beams, V vocabulary.
"""

import math

import torch

from data import MAX_SENTENCE, Batch
from model import CopyModel


@torch.no_grad()
def beam_search(
    model: CopyModel,
    batch: Batch,
    end: int,
    beams: int = 1,
    length_reward: float = 0.0,
    rewarded_tokens: int = MAX_SENTENCE,
    max_tokens: int = MAX_SENTENCE,
    force: float | None = None,
) -> list[list[int]]:
    """The best sentence for each table, as token ids without the end token.

    A sentence scores its log-probability plus `length_reward` for each token, since the likeliest
    sentence is usually too short. The reward stops after `rewarded_tokens`, or repeating a
    clause for ever would pay. A table is finished when its best beam is.
    """
    state = model.start(batch, room=beams * max_tokens)
    tokens = batch.inputs[:, :1]  # (B, K), with K = 1 at first
    B, device = len(tokens), tokens.device
    rows = torch.arange(B, device=device)  # the tables still being decoded
    scores = torch.zeros(B, 1, device=device)
    done = torch.zeros(B, 1, dtype=torch.bool, device=device)
    history = tokens.new_empty(B, 1, 0)
    best = tokens.new_full((B, max_tokens + 1), end)
    # A finished beam has one continuation, itself, at no cost.
    stay = torch.tensor([0.0] + [-math.inf] * (beams - 1), device=device)

    for t in range(1, max_tokens + 1):
        gains, words = model.step(tokens, state, force).distribution().topk(beams)  # (B, K, beams)
        gains = torch.where(done[..., None], stay, gains + length_reward * (t <= rewarded_tokens))
        words = words.masked_fill(done[..., None], end)
        scores, chosen = (scores[..., None] + gains).flatten(1).topk(beams)  # (B, K)
        parents, tokens = chosen // beams, words.flatten(1).gather(1, chosen)
        state.follow(parents)
        history = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)
        best[rows, :t] = history[:, 0]
        done = (tokens == end) | (tokens[:, :1] == end)

        if t % 4 == 0:  # asking who has finished makes the host wait for a GPU, so not at every token
            live = (~done[:, 0]).nonzero()[:, 0]
            if len(live) == 0:
                break
            if len(live) < len(rows):
                state.keep(live)
                rows, scores, done, history, tokens = (x[live] for x in (rows, scores, done, history, tokens))
    return [ids[: ids.index(end)] for ids in best.tolist()]
