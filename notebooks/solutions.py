"""Solutions to the exercises. Try them first. Those of lesson 8 are in mechanisms.py."""

import math
from collections import Counter
from collections.abc import Callable
from statistics import fmean

import torch
from torch import Tensor

Words = tuple[str, ...]
Beams = dict[Words, float]


def matched_words(sentence: list[str], values: list[str]) -> list[bool]:
    """1.1. align.py works on token ids, so it also needs the space: "1990" is 19891 and " 1990" is 6303."""
    known = {word for value in values for word in value.split()}
    return [word in known and any(map(str.isalnum, word)) for word in sentence]


def causal_attention(q: Tensor, k: Tensor) -> Tensor:
    """2.1. exp(-inf) is 0, so a hidden score takes no part in its row's sum."""
    T, d = q.shape
    later = torch.ones(T, T, dtype=torch.bool).triu(1)
    return (q @ k.T / math.sqrt(d)).masked_fill(later, -math.inf).softmax(-1)


def token_loss(P: Tensor, gold: int, p_copy: float, matched: bool, copy_weight: float) -> Tensor:
    """4.1. -log 0.42 = 0.8675, and the copy loss adds 0.7 × 0.4."""
    copy_loss = 1 - p_copy if matched else 0
    return -P[gold].log() + copy_weight * copy_loss


def gradients(logit: float) -> tuple[float, float]:
    """4.2. The paper's 1 - p hardly moves a gate that is firmly shut. -log p pushes hardest there."""
    p = 1 / (1 + math.exp(-logit))
    return -p * (1 - p), -(1 - p)


def copy_loss_effect(measure: Callable[[float, int], float]) -> tuple[float, float]:
    """4.3. The same seed on both sides, so that only the loss differs."""
    gains = [measure(0.7, seed) - measure(0.0, seed) for seed in range(3)]
    return fmean(gains), max(gains) - min(gains)


def grow(beams: Beams, next_words: Callable[[Words], dict[str, float]], K: int) -> Beams:
    """5.1. All the beams' offers compete for the same K places. Probabilities multiply, so scores add."""
    offers = {}
    for words, score in beams.items():
        for word, p in next_words(words).items():
            offers[(*words, word)] = score + math.log(p)
    best = sorted(offers, key=offers.__getitem__, reverse=True)[:K]
    return {words: offers[words] for words in best}


def matches_and_penalty(words: list[str], reference: list[str], n: int) -> tuple[int, float]:
    """6.1. Counter's & keeps the smaller of two counts, which is the clipping."""
    ours, theirs = (Counter(tuple(text[i : i + n]) for i in range(len(text) - n + 1)) for text in (words, reference))
    return (ours & theirs).total(), min(1.0, math.exp(1 - len(reference) / len(words)))


def copying_scores(weights: Tensor, N: int) -> Tensor:
    """7.1. A token of the repeat first stood N steps back, so what followed it stands N - 1 back."""
    repeat = torch.arange(N + 1, 2 * N + 1)
    return weights[:, :, repeat, repeat - (N - 1)].mean(-1)
