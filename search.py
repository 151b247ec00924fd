"""From next-word probabilities to sentences: beam search, which with one beam is greedy decoding.

Shapes: B tables, K beams, V vocabulary, t tokens so far.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from data import MAX_SENTENCE, Batch
from model import CopyModel

_SHORTLIST = 50  # the likeliest tokens, from which rules choose


class _Rules(Protocol):
    """What the search asks of constraints.Rules."""

    def next_tokens(self, ids: list[int], likeliest: Sequence[int], count: int) -> list[int]: ...

    def bonus(self, ids: list[int], token: int) -> float: ...

    def trim(self, ids: list[int]) -> list[int]: ...


@torch.no_grad()
def beam_search(
    model: CopyModel,
    batch: Batch,
    end: int,
    beams: int = 1,
    usual_length: int = 0,
    max_tokens: int = MAX_SENTENCE,
    force: float | None = None,
    rules: Sequence[_Rules] | None = None,
    hope: float = 0.0,
) -> list[list[int]]:
    """The best sentence for each table, as token ids without the end token. `rules` has one for each table.

    The likeliest sentence is usually too short. One cure is a bonus from the rules. The other is that until
    `usual_length` only the leading beam may end. After that any may, or a leader that repeats would never stop.
    """
    state = model.start(batch, room=beams * max_tokens)
    tokens = batch.inputs[:, :1]  # (B, K), with K = 1 at first
    B, device = len(tokens), tokens.device
    rows = torch.arange(B, device=device)  # the tables still being decoded
    scores = torch.zeros(B, 1, device=device)  # (B, K) log P of each beam, plus its bonuses
    history = tokens.new_empty(B, 1, 0)  # (B, K, t)
    best = tokens.new_full((B, max_tokens + 1), end)  # of the sentences that have ended
    best_score = torch.full((B,), -math.inf, device=device)

    for t in range(1, max_tokens + 1):
        # Each beam offers its best few words.
        log_p = model.step(tokens, state, force).distribution()  # (B, K, V)
        if rules is None:
            gains, words = log_p.topk(beams)  # (B, K, beams)
        else:
            gains, words = _allowed(log_p, history, [rules[row] for row in rows.tolist()], beams, end)

        # The best of all the offers become the new beams.
        offers = (scores[..., None] + gains).flatten(1)  # (B, K · beams)
        scores, chosen = offers.topk(beams)  # (B, K)
        parents = chosen // beams
        tokens = words.flatten(1).gather(1, chosen)
        state.follow(parents)
        history = history.take_along_dim(parents[..., None], 1)
        history = torch.cat([history, tokens[..., None]], -1)

        # A beam that ends leaves the search, and is remembered if it is the best so far.
        ended = (tokens == end) | (t == max_tokens)  # (B, K)
        may_end = beams if t > usual_length else 1
        score, k = scores.masked_fill(~ended, -math.inf)[:, :may_end].max(1)  # (B,)
        sentence = history.take_along_dim(k[:, None, None], 1)[:, 0]  # (B, t)
        improved = score > best_score
        best[rows, :t] = torch.where(improved[:, None], sentence, best[rows, :t])
        best_score = best_score.maximum(score)
        scores = scores.masked_fill(ended, -math.inf)

        # Log P can only fall, so a table is finished once no beam is above its best sentence.
        # Where the rules give bonuses, a beam is kept if `hope` more of them would put it there.
        if t % 4 == 0:  # asking makes the host wait for a GPU, so not at every token
            live = (scores.amax(1) + hope > best_score).nonzero()[:, 0]
            if len(live) == 0:
                break
            if len(live) < len(rows):
                state.keep(live)
                rows, scores, history, tokens, best_score = (
                    part[live] for part in (rows, scores, history, tokens, best_score)
                )

    sentences = [ids[: ids.index(end)] for ids in best.tolist()]
    if rules is None:
        return sentences
    return [rule.trim(ids) for rule, ids in zip(rules, sentences, strict=True)]


def _allowed(log_p: Tensor, history: Tensor, rules: Sequence[_Rules], count: int, end: int) -> tuple[Tensor, Tensor]:
    """`log_p.topk(count)` among the tokens that the rules allow, each with its bonus added."""
    B, K, _ = log_p.shape
    shortlists = log_p.topk(max(_SHORTLIST, count)).indices.tolist()
    offers, bonuses = [], []
    for rule, sentences, shortlist in zip(rules, history.tolist(), shortlists, strict=True):
        for ids, likeliest in zip(sentences, shortlist, strict=True):
            allowed = rule.next_tokens(ids, likeliest, count) or [end]
            left_over = count - len(allowed)  # places that are filled with an offer that cannot win
            offers.append(allowed + [end] * left_over)
            bonuses.append([rule.bonus(ids, token) for token in allowed] + [-math.inf] * left_over)
    words = torch.tensor(offers, device=log_p.device).view(B, K, count)
    return log_p.gather(-1, words) + log_p.new_tensor(bonuses).view(B, K, count), words
