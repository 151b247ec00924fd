"""Why a sentence is doubtful. docs/recipe.md lists the reasons.

Tables and sentences here are as the model reads them: see style.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from additions import quoting, terms
from data import Pair, Table

UNSURE = 0.08  # a probability of the model's own token


def of_form(table: Table, sentence: str) -> list[str]:
    """What is wrong with a sentence that may keep every rule, and guess no word."""
    doubts = []
    if not _names_its_subject(table, sentence):
        doubts.append("name missing")
    if re.search(r"\b(an?|the|and|of|for|with|from|by)\W*$", sentence) or sentence.count("(") > sentence.count(")"):
        doubts.append("may be unfinished")
    return doubts


def _names_its_subject(table: Table, sentence: str) -> bool:
    """In full, as one of the table's cells does: "James Bannister" will do for "Jimmy Bannister"."""
    name = terms.texts(table.get("name") or next(iter(table.values()), ""))
    subject = {word for word in name if word[0].isalpha()} or set(name)
    cells = [Counter(terms.texts(value)) for value in table.values()]
    names = [cell for cell in cells if subject.intersection(cell) and (len(cell) > 1 or len(subject) == 1)]
    return not subject or any(cell <= Counter(terms.texts(sentence)) for cell in names)


def unsure(tokens: Sequence[bytes], probabilities: Sequence[float]) -> list[str]:
    """The word of the model's least likely token, if that was unlikely. The last token is the end."""
    least = min(range(len(tokens)), key=probabilities.__getitem__)
    if probabilities[least] >= UNSURE:
        return []
    if least == len(tokens) - 1:
        return ["unsure of: where to end"]
    begun = b"".join(tokens[: least + 1]).split(b" ")[-1]
    rest = b"".join(tokens[least + 1 : -1]).split(b" ")[0]
    word = (begun + rest).decode(errors="replace")
    return [f"unsure of: {word.strip('.,;()') or word}"]


def alike(pairs: Sequence[Pair], rates: quoting.Rates) -> list[list[str]]:
    """The pairs of quoted columns that hold like values, as the goals of two teams do."""
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for table, _ in pairs:
        for name, value in table.items():
            columns[name][value] += 1
    common = [name for name in columns if columns[name].total() >= len(pairs) / 4]

    found = []
    for a, b in combinations([name for name in common if quoting.rate(rates, name) > quoting.SELDOM], 2):
        rows = [(table[a], table[b]) for table, _ in pairs if a in table and b in table]
        shared = [one for one, other in rows if one != other and one in columns[b] and other in columns[a]]
        if len(shared) > len(rows) / 4:
            found.append([a, b])
    return found
