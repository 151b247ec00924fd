"""From next-word probabilities to sentences: beam search, which with one beam is greedy decoding.

Shapes: B tables, K beams, V vocabulary.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from data import MAX_SENTENCE, Batch
from model import CopyModel, Output

_SHORTLIST = 50  # the likeliest tokens, from which a policy chooses


class Policy:
    """How the sentence about one table may go on. This one takes the likeliest tokens, and a subclass may be choosier.

    The likeliest sentence is usually too short, so until `usual_length` only the leading beam may end.
    After that any may, or a leader that repeats would never stop.
    """

    offers = 0  # how many tokens each beam offers, if that is more than there are beams
    top_bonus = 0.0  # the most that `bonus` gives a token
    hope = 0.0  # how far a beam may be behind, and yet win by its bonuses

    def __init__(self, end: int, usual_length: int = 0) -> None:
        self.end, self.usual_length = end, usual_length

    def next_tokens(self, ids: list[int], likeliest: Sequence[int], count: int) -> list[int]:
        """Up to `count` tokens that may follow `ids`."""
        return list(likeliest[:count])

    def bonus(self, ids: list[int], token: int) -> float:
        """What is added to the token's log P."""
        return 0.0

    def finish(self, ids: list[int]) -> list[int]:
        """The sentence to return, given the best beam."""
        return [token for token in ids if token != self.end]


class _Beam(NamedTuple):
    score: float  # log P, plus the policy's bonuses
    ids: list[int]
    parent: int  # which of the K beams it continues


class _Step(NamedTuple):
    """What the model expects next, for each beam of one table."""

    log_p: Tensor  # (K, V)
    likeliest: list[list[int]]
    values: list[list[float]]  # their log P


@torch.no_grad()
def beam_search(
    model: CopyModel,
    batch: Batch,
    policies: Sequence[Policy],
    beams: int = 1,
    max_tokens: int = MAX_SENTENCE,
    distribution: Callable[[Output], Tensor] = Output.distribution,
) -> list[list[int]]:
    """The best sentence for each table, under its own policy, as token ids without the end token."""
    state = model.start(batch, room=beams * max_tokens)
    tokens = batch.inputs[:, :1]  # (B, K), with K = 1 at first
    live = {row: [_Beam(0.0, [], 0)] for row in range(len(tokens))}  # the tables still being decoded
    best = [_Beam(-math.inf, [], 0)] * len(tokens)  # of the sentences that have ended

    for t in range(1, max_tokens + 1):
        log_p = distribution(model.step(tokens, state))  # (B, K, V)
        top = log_p.topk(max(_SHORTLIST, beams))
        likeliest, values = top.indices.tolist(), top.values.tolist()
        for b, row in enumerate(live):
            policy = policies[row]
            grown = _grow(live[row], _Step(log_p[b], likeliest[b], values[b]), policy, beams)

            # A beam that ends leaves the search, and is remembered if it is the best so far.
            live[row] = []
            for rank, beam in enumerate(grown):
                if beam.ids[-1] != policy.end and t < max_tokens:
                    live[row].append(beam)
                elif beam.score > best[row].score and (rank == 0 or t > policy.usual_length):
                    best[row] = beam

        # Log P can only fall, so a table is finished once no beam is above its best sentence, or within hope of it.
        if t % 4 == 0 or t == max_tokens:  # dropping a table copies the others' cache, so not at every token
            leaders = {row: its[0].score if its else -math.inf for row, its in live.items()}
            hopeful = {row: score + policies[row].hope > best[row].score for row, score in leaders.items()}
            if not any(hopeful.values()):
                break
            if not all(hopeful.values()):
                state.keep(tokens.new_tensor([i for i, row in enumerate(live) if hopeful[row]]))
                live = {row: its for row, its in live.items() if hopeful[row]}

        # The model reads each beam's new token. The places of those that ended are padded.
        moves = [[(beam.parent, beam.ids[-1]) for beam in its] + [(0, 0)] * (beams - len(its)) for its in live.values()]
        parents, tokens = tokens.new_tensor(moves).unbind(-1)
        state.follow(parents)

    return [policy.finish(beam.ids) for policy, beam in zip(policies, best, strict=True)]


def _grow(beams: list[_Beam], step: _Step, policy: Policy, K: int) -> list[_Beam]:
    """Each beam of one table offers a few tokens, and the K best of all the offers are the new beams."""
    grown: list[_Beam] = []
    for k, (score, ids, _) in enumerate(beams):
        tokens, values = step.likeliest[k], step.values[k]
        known = dict(zip(tokens, values, strict=True))
        # A policy may be slow, and so is not asked about a token that could not win with any bonus.
        to_beat = grown[-1].score if len(grown) == K else -math.inf
        count = len([value for value in values[: max(policy.offers, K)] if score + value + policy.top_bonus >= to_beat])
        for token in policy.next_tokens(ids, tokens, count):
            gain = known[token] if token in known else step.log_p[k, token].item()
            grown.append(_Beam(score + gain + policy.bonus(ids, token), [*ids, token], k))
        grown = sorted(grown, reverse=True)[:K]
    return grown
