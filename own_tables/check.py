"""Why a sentence is doubtful. docs/recipe.md lists the reasons.

Tables and sentences here are as the model reads them: see normalisation.py.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch

from additions import english, terms
from additions.constraints import Constraints
from data import Table, collate
from experiment import batches, decoding
from experiment.decoding import Sentence
from experiment.run import Run
from plumbing import hardware

UNSURE = 0.09  # the probability of a token. A comma or an "in" is often one of several ways to go on, and may have less


class Reviewed(NamedTuple):
    sentence: str
    check: str  # why it is doubtful, or ""


def review(run: Run, tables: Sequence[Table], written: Sequence[Sentence]) -> list[Reviewed]:
    """The run's own sentences, each with its `doubts`, and with what only its writer could doubt."""
    reviewed = []
    for table, sentence, swaps in zip(tables, written, _swaps(run, tables, written), strict=True):
        found = doubts(run, table, sentence.text)
        if run.network:
            found += _improbable(run, table, sentence.ids) + swaps
        reviewed.append(Reviewed(sentence.text, "; ".join(found)))
    return reviewed


def doubts(run: Run, table: Table, sentence: str) -> list[str]:
    """Why a sentence is doubtful, whoever wrote it."""
    if not sentence:
        return ["no sentence"]
    found = [f"{reason}: {word}" for word, reason in decoding.unsupported_words(run, table, sentence).items()]
    cells, said = run.normaliser.whole.for_model(table, sentence, run.tokenizer)
    found += Constraints(cells, run.normaliser.free, run.tokenizer).broken_by(said)
    found += of_form(cells, said)
    if run.network and batches.encode(run, table).cut:
        found.append("table cut")
    return list(dict.fromkeys(found))


def _improbable(run: Run, table: Table, ids: list[int]) -> list[str]:
    ids = [*ids, run.tokenizer.eot_token]
    example = batches.encode(run, table)._replace(sentence=ids, alignment=[-1] * len(ids))
    batch = collate([example]).to(run.device)
    with torch.no_grad(), hardware.mixed_precision(run.device):
        log_p = run.model.eval()(batch).log_p(batch.targets[..., None])  # (1, T, 1)
    found = unsure(run.tokenizer.decode_tokens_bytes(ids), log_p.exp().flatten().tolist())
    return [doubt.lower() if run.normaliser.lower else doubt for doubt in found]


def _swaps(run: Run, tables: Sequence[Table], written: Sequence[Sentence]) -> list[list[str]]:
    """For each table, the like cells that the model does not tell apart: exchanged, they give the same sentence."""
    found: list[list[str]] = [[] for _ in tables]
    for a, b in run.statistics.alike:
        swapped = {}
        for i, table in enumerate(map(run.normaliser.table, tables)):
            said = set(terms.texts(written[i].text))
            if a in table and b in table and said.intersection(terms.texts(f"{table[a]}; {table[b]}")):
                swapped[i] = table | {a: table[b], b: table[a]}
        for i, sentence in zip(swapped, decoding.write(run, list(swapped.values())), strict=True):
            if sentence == written[i]:
                found[i].append(f"could be swapped: {a}, {b}")
    return found


def of_form(table: Table, sentence: str) -> list[str]:
    """What is wrong with a sentence that may keep every rule, and guess no word."""
    doubts = []
    if not _names_its_subject(table, sentence):
        doubts.append("name missing")
    if re.search(r"\b(an?|the|and|of|for|with|from|by)\W*$", sentence) or sentence.count("(") > sentence.count(")"):
        doubts.append("may be unfinished")
    if english.has_wrong_article(sentence):
        doubts.append("wrong article")
    unheld = set(pairwise(terms.texts(sentence))) - set(pairwise(terms.texts(" ".join(table.values()))))
    if any(a.isalpha() and a != b and english.related(a, [b]) for a, b in unheld):  # "a fencing fencer"
        doubts.append("repeats itself")
    return doubts


def _names_its_subject(table: Table, sentence: str) -> bool:
    """In full, as one of the table's names does: the full name "James Bannister" will do for "Jimmy Bannister"."""
    name = terms.texts(terms.subject(table))
    subject = {word for word in name if word[0].isalpha()} or set(name)
    others = [terms.texts(value) for attribute, value in table.items() if re.search("name|title", attribute)]
    cells = map(Counter, [name, *others])
    names = [cell for cell in cells if subject.intersection(cell) and (len(cell) > 1 or len(subject) == 1)]
    return not subject or any(cell <= Counter(terms.texts(sentence)) for cell in names)


def unsure(tokens: Sequence[bytes], probabilities: Sequence[float]) -> list[str]:
    """The words to which the model gave little probability. The last token is the end."""
    words = []
    for t, probability in enumerate(probabilities[:-1]):
        begun = b"".join(tokens[: t + 1]).split(b" ")[-1]
        rest = b"".join(tokens[t + 1 : -1]).split(b" ")[0]
        word = (begun + rest).decode(errors="replace")
        is_content = re.search(r"\w", tokens[t].decode(errors="ignore")) and word not in english.FUNCTION_WORDS
        if probability < (UNSURE if is_content else UNSURE / 3):
            words.append(word.strip(".,;()") or word)
    return [f"unsure of: {word}" for word in dict.fromkeys(words) if word]
