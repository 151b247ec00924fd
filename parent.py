"""PARENT (Dhingra et al., 2019), as its authors' table_text_eval.py computes it, from 0 to 100.

BLEU pays only for what the reference says. PARENT also pays for what the table supports, and does not
miss what only the reference knows. Text is lower-cased and split on white space, so tokenise it first.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from bleu import as_string, given, ngrams

_Words = list[str]
_FLOOR = 1e-5  # stands in for a zero, which would wipe out a geometric mean


class Parent(NamedTuple):
    precision: float
    recall: float
    f: float


def parent(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    tables: Sequence[Mapping[str, str]],
    weight: float | None = None,
) -> Parent:
    """Means over the sentences. references[i] lists the references of hypotheses[i], and the best one counts.

    `weight` is the table's share of recall, λ. By default it is the share of the table that the reference omits.
    """
    wrong_shape = isinstance(hypotheses, str) or not all(map(given, references))
    if wrong_shape or not 0 < len(hypotheses) == len(references) == len(tables):
        raise ValueError("expected a list of references and a table for each hypothesis, as in "
                         "parent(['hyp'], [['ref a', 'ref b']], [{'name': 'ann lee'}])")  # fmt: skip
    if weight is not None and not 0 <= weight <= 1:
        raise ValueError(f"weight is {weight}, and must be from 0 to 1")
    best = []
    for hypothesis, texts, table in zip(hypotheses, references, tables, strict=True):
        values = [value.lower().split() for value in table.values() if as_string(value).strip()]
        said = as_string(hypothesis).lower().split()
        scores = [_score(said, text.lower().split(), values, weight) for text in given(texts)]
        best.append(max(scores, key=lambda score: score.f))
    return Parent(*(100 * fmean(column) for column in zip(*best, strict=True)))


def _score(said: _Words, reference: _Words, values: list[_Words], weight: float | None) -> Parent:
    known = {word for value in values for word in value}
    precisions, recalls = [], []
    for n in range(1, 5):
        ours, theirs = ngrams(said, n), ngrams(reference, n)
        entailed = {gram: fmean(word in known for word in gram) for gram in ours | theirs}
        shared = ours & theirs
        # An n-gram is right if the reference has it, or else as far as the table has its words.
        right = shared.total() + sum(entailed[gram] for gram in (ours - theirs).elements())
        precisions.append(right / max(ours.total(), 1))
        # The reference's n-grams are worth saying only as far as the table has their words.
        worth = sum(entailed[gram] for gram in theirs.elements())
        recalls.append(sum(entailed[gram] for gram in shared.elements()) / worth if worth else 1.0)
    if weight is None:
        weight = 1 - _table_recall(reference, values)
    precision = _mean_over_orders(precisions)
    of_reference = _mean_over_orders(recalls) or _FLOOR
    of_table = _table_recall(said, values) or _FLOOR
    recall = of_reference ** (1 - weight) * of_table**weight
    return Parent(precision, recall, 2 * precision * recall / (precision + recall))


def _mean_over_orders(shares: list[float]) -> float:
    """Geometric. Without one right word it stays 0."""
    return (shares[0] * math.prod(share or _FLOOR for share in shares[1:])) ** 0.25


def _table_recall(words: _Words, values: list[_Words]) -> float:
    """How much of each value is said, in its order. An empty table has nothing to miss."""
    return fmean(_longest_common_subsequence(value, words) / len(value) for value in values) if values else 1.0


def _longest_common_subsequence(first: _Words, second: _Words) -> int:
    above = [0] * (len(second) + 1)  # above[j] is the length for the words of `first` so far, and second[:j]
    for word in first:
        row = [0]
        for j, other in enumerate(second):
            row.append(above[j] + 1 if word == other else max(above[j + 1], row[j]))
        above = row
    return above[-1]
