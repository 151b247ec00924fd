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
    usual_length: int = 0,
    max_tokens: int = MAX_SENTENCE,
    force: float | None = None,
) -> list[list[int]]:
    """The best sentence for each table, as token ids without the end token.

    The likeliest sentence is usually too short. So until `usual_length`, only the leading beam
    may end. After that any may, or a leader that repeats a clause would never be stopped.
    """
    state = model.start(batch, room=beams * max_tokens)
    tokens = batch.inputs[:, :1]  # (B, K), with K = 1 at first
    B, device = len(tokens), tokens.device
    rows = torch.arange(B, device=device)  # the tables still being decoded
    scores, history = torch.zeros(B, 1, device=device), tokens.new_empty(B, 1, 0)
    best = tokens.new_full((B, max_tokens + 1), end)  # of the sentences that have ended
    best_score = torch.full((B,), -math.inf, device=device)

    for t in range(1, max_tokens + 1):
        gains, words = model.step(tokens, state, force).distribution().topk(beams)  # (B, K, beams)
        scores, chosen = (scores[..., None] + gains).flatten(1).topk(beams)  # (B, K)
        parents, tokens = chosen // beams, words.flatten(1).gather(1, chosen)
        state.follow(parents)
        history = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)  # (B, K, t)

        # A beam that ends leaves the search, and is remembered if it is the best so far.
        ended = (tokens == end) | (t == max_tokens)
        score, k = scores.masked_fill(~ended, -math.inf)[:, : 1 if t <= usual_length else beams].max(1)
        sentence = history.take_along_dim(k[:, None, None], 1)[:, 0]
        best[rows, :t] = torch.where((score > best_score)[:, None], sentence, best[rows, :t])
        best_score, scores = best_score.maximum(score), scores.masked_fill(ended, -math.inf)

        if t % 4 == 0:  # asking who has finished makes the host wait for a GPU, so not at every token
            live = (scores.amax(1) > best_score).nonzero()[:, 0]  # a score can only fall
            if len(live) == 0:
                break
            if len(live) < len(rows):
                state.keep(live)
                rows, scores, history, tokens = rows[live], scores[live], history[live], tokens[live]
                best_score = best_score[live]
    return [ids[: ids.index(end)] for ids in best.tolist()]
