"""Checks for the nine exercises: check(1, your_function) says what is wrong, or that it is right."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import bleu
import tiny
from align import align
from data import tokenize


class _Wrong(Exception):
    pass


def check(number: int, answer: Callable[..., Any], *given: Any) -> bool:
    """Never raises for a wrong answer, so that a notebook runs from top to bottom."""
    try:
        _CHECKS[number](answer, *given)
    except NotImplementedError:
        verdict = "not attempted yet."
    except _Wrong as wrong:
        verdict = f"not yet. {wrong}"
    except Exception as error:
        verdict = f"your function, or its result, raised {error!r}"
    else:
        verdict = "correct."
    print(f"Exercise {number}: {verdict}")
    return verdict == "correct."


def _expect(got: Any, wanted: Any, *mistakes: tuple[Any, str], hint: str = "") -> None:
    """`mistakes` pairs a typical wrong answer with its cause."""

    def same(value: Any) -> bool:
        a, b = (torch.as_tensor(x, dtype=torch.float64) for x in (got, value))
        return a.shape == b.shape and torch.allclose(a, b, atol=1e-4)

    def shown(value: Any) -> Any:
        return torch.as_tensor(value, dtype=torch.float64).round(decimals=4).tolist()

    if not same(wanted):
        cause = next((cause for value, cause in mistakes if same(value)), hint)
        raise _Wrong(f"Expected {shown(wanted)}, got {shown(got)}. {cause}".strip())


def _scatter(answer: Callable[[Tensor, Tensor, int], Tensor]) -> None:
    lost = "Id 4 stands twice in the table: its weights must add, not replace each other."
    got = answer(torch.tensor([0.5, 0.3, 0.2]), torch.tensor([4, 1, 4]), 5)
    _expect(got, [0, 0.3, 0, 0, 0.7], ([0, 0.3, 0, 0, 0.2], lost), ([0, 0.3, 0, 0, 0.5], lost))
    _expect(answer(torch.tensor([0.9, 0.1]), torch.tensor([0, 2]), 3), [0.9, 0, 0.1])


def _mix(answer: Callable[[Tensor, Tensor, float], Tensor]) -> None:
    p_vocab, p_table = torch.tensor([0.1, 0.2, 0.3, 0.4, 0]), torch.tensor([0, 0.3, 0, 0, 0.7])
    swapped = [0.06, 0.24, 0.18, 0.24, 0.28], "p_copy weighs the table, and 1 - p_copy the vocabulary."
    _expect(answer(p_vocab, p_table, 0.6), [0.04, 0.26, 0.12, 0.16, 0.42], swapped)
    _expect(answer(p_vocab, p_table, 0.0), p_vocab)


def _loss(answer: Callable[[Tensor, int, float, bool, float], Tensor]) -> None:
    P = torch.tensor([0.04, 0.26, 0.12, 0.16, 0.42])
    _expect(answer(P, 4, 0.6, True, 0.0), 0.8675, hint="Without λ, the loss is -log P(gold), in natural logarithms.")
    _expect(answer(P, 4, 0.6, True, 0.7), 1.1475, (1.2875, "The copy loss is 1 - p_copy: it falls as the gate opens."))
    _expect(answer(P, 4, 0.6, False, 0.7), 0.8675, hint="The copy loss counts only at matched tokens.")


def _one_softmax(answer: Callable[[Tensor, Tensor], Tensor]) -> None:
    word, field = torch.tensor([2.0, 0.0, 1.0]), torch.tensor([0.5, 3.0, -1.0])
    product = word.softmax(0) * field.softmax(0)
    multiplied = (word * field).softmax(0), "Probabilities multiply. What do their logarithms do?"
    _expect(answer(word, field).softmax(0), product / product.sum(), multiplied)


def _matched(answer: Callable[[list[str], list[str]], list[bool]]) -> None:
    values = ["andri ibo", "3 april 1990", "sentani , indonesia"]
    cases = {
        "andri ibo was born 1990": "A word is matched if any value has it.",
        "an indonesian born april 30": 'Match whole words: "an" and "indonesian" are not words of the table.',
        "born april 3 , 1990": "Punctuation alone is no match.",
    }
    tokenizer = tiny.tokenizer()
    for sentence, hint in cases.items():
        table = [tokenize(value, tokenizer) for value in values]
        wanted = [min(align(tokenize(word, tokenizer), table, tokenizer)) >= 0 for word in sentence.split()]
        _expect(answer(sentence.split(), values), wanted, hint=f"For {sentence!r}. {hint}")


def _gradients(answer: Callable[[float], tuple[float, float]]) -> None:
    by_p = [-1, -1 - math.exp(6)], "Differentiate with respect to the logit, not to p."
    _expect([float(x) for x in answer(-6.0)], [-0.0025, -0.9975], by_p, hint="First 1 - p, then -log p.")
    _expect([float(x) for x in answer(0.0)], [-0.25, -0.5])


def _clipped(answer: Callable[[list[str], list[str], int], tuple[int, float]]) -> None:
    reference = "the poet is a welsh poet".split()
    for text, n in ("the the the poet", 1), ("a welsh poet is a welsh poet today", 2), ("welsh poet", 2):
        words = text.split()
        matches, penalty = answer(words, reference, n)
        hint = f"For {text!r}: an n-gram counts at most as often as the reference has it."
        _expect(matches, bleu.clipped_matches(words, [reference], n), hint=hint)
        hint = f"For {text!r}: the penalty is exp(1 - reference length / length), and never above 1."
        _expect(penalty, bleu.brevity_penalty(len(words), len(reference)), hint=hint)


def _ablation(answer: Callable[[Callable[[float, int], float]], tuple[float, float]]) -> None:
    """The student's experiment runs against a stand-in for training, whose effect is known."""
    asked: dict[float, dict[int, float]] = {0.0: {}, 0.7: {}}

    def measure(copy_weight: float, seed: int) -> float:
        if copy_weight not in asked:
            raise _Wrong("Compare the copy weights 0.7 and 0.")
        return asked[copy_weight].setdefault(seed, math.sin(seed) + copy_weight * (2 + math.cos(seed)))

    mean, spread = answer(measure)
    if len(asked[0.7]) < 3 or asked[0.7].keys() != asked[0.0].keys():
        raise _Wrong("One seed can mislead. Use at least three, and the same ones with and without the loss.")
    gains = torch.tensor([asked[0.7][seed] - asked[0.0][seed] for seed in asked[0.0]])
    _expect(mean, gains.mean(), hint="On a stand-in for training: the mean of (with - without).")
    _expect(spread, gains.max() - gains.min(), hint="The spread is the largest difference minus the smallest.")


def _prediction(answer: Callable[[dict[str, str]], tuple[dict[str, str], str]], describe: Any, table: Any) -> None:
    edited, phrase = answer(dict(table))
    before, after = describe([table, edited])
    if edited == table:
        raise _Wrong("The table is unchanged.")
    if phrase in before:
        raise _Wrong(f"Predict something new: {phrase!r} is already in {before!r}.")
    if phrase not in after:
        raise _Wrong(f"The model wrote {after!r}. Trace it to see why.")


_CHECKS: dict[int, Callable[..., None]] = dict(
    enumerate([_scatter, _mix, _loss, _one_softmax, _matched, _gradients, _clipped, _ablation, _prediction], 1)
)
