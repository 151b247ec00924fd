"""An automatic stand-in for the paper's human evaluation (its Table 5).

It compares words, not meanings: a true paraphrase earns nothing, and a wrong claim made of
common words, or of the table's own, goes unnoticed.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean

from corpus import Case
from tables import Table

_STEM = 5  # words that share this many first letters support each other: indonesia, indonesian


def words(text: str) -> list[str]:
    text = re.sub("-[lr][rsc]b-", " ", text.lower())  # WikiBio's brackets
    return [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text)]


def quoted(table: Table, sentence: str) -> int:
    """Distinct values of which one comma-separated part has all its words in the sentence."""
    said = set(words(sentence))
    values = {frozenset(frozenset(words(part)) for part in value.split(", ")) for value in table.values()}
    return sum(any(part and part <= said for part in parts) for parts in values)


def unsupported(table: Table, sentence: str, common: Collection[str]) -> list[str]:
    """The sentence's numbers, and its words outside `common`, that the table does not have."""
    known = set(words(" ".join([*table, *table.values()])))
    stems = {word[:_STEM] for word in known}
    return [
        w for w in words(sentence) if w not in known and (w.isdigit() or w not in common and w[:_STEM] not in stems)
    ]


def has_name(table: Table, sentence: str) -> bool:
    """Whether the subject is spelled exactly: the attribute "name", or else the table's first value."""
    name = table.get("name") or next(iter(table.values()), "")
    return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sentence))


def count(cases: Sequence[Case], sentences: Sequence[Sequence[str]]) -> dict[str, float]:
    """Means over the tables, where sentences[i] lists what was said about cases[i].

    A word is common if the references of 1% of the other tables use it, and at least two do.
    Leaving a table's own references out treats the gold sentences as it treats a system's.
    """
    used = [set(words(" ".join(case.references))) for case in cases]
    tables_using = Counter(word for each in used for word in each)
    enough = max(2, len(cases) / 100)
    rows = []
    for (table, _), own, said in zip(cases, used, sentences, strict=True):
        common = {word for word in words(" ".join(said)) if tables_using[word] - (word in own) >= enough}
        each = [(quoted(table, s), len(unsupported(table, s, common)), 100 * has_name(table, s)) for s in said]
        rows.append([fmean(column) for column in zip(*each, strict=True)])
    return dict(zip(("quoted", "unsupported", "name_exact"), map(fmean, zip(*rows, strict=True)), strict=True))
