"""Why a sentence is doubtful. docs/recipe.md lists the reasons.

Tables and sentences here are as the model reads them: see style.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise

from additions import english, quoting, terms
from data import Pair, Table

UNSURE = 0.09  # the probability of a token. A comma or an "in" is often one of several ways to go on, and may have less


def of_form(table: Table, sentence: str) -> list[str]:
    """What is wrong with a sentence that may keep every rule, and guess no word."""
    doubts = []
    if not _names_its_subject(table, sentence):
        doubts.append("name missing")
    if re.search(r"\b(an?|the|and|of|for|with|from|by)\W*$", sentence) or sentence.count("(") > sentence.count(")"):
        doubts.append("may be unfinished")
    if any(found[1] != english.article(found[2]) for found in re.finditer(r"\b(?:is|was) (an?) (\w+)", sentence)):
        doubts.append("wrong article")
    unheld = set(pairwise(terms.texts(sentence))) - set(pairwise(terms.texts(" ".join(table.values()))))
    if any(a.isalpha() and a != b and english.akin(a, b) for a, b in unheld):  # "a fencing fencer"
        doubts.append("repeats itself")
    return doubts


def _names_its_subject(table: Table, sentence: str) -> bool:
    """In full, as one of the table's cells does: "James Bannister" will do for "Jimmy Bannister"."""
    name = terms.texts(table.get("name") or next(iter(table.values()), ""))
    subject = {word for word in name if word[0].isalpha()} or set(name)
    cells = [Counter(terms.texts(value)) for value in table.values()]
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
