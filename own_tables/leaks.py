"""Columns that give away the gold sentence. The model would learn to copy them, and score well for that."""

import re
from shlex import quote

from own_tables.columns import other_than
from own_tables.rows import Row
from plumbing.console import InputError

_SHORTEST_SENTENCE = 5  # words


def find(paired: list[Row], kept: list[str]) -> list[str]:
    """The columns that always repeat the gold sentence. Any other that holds sentences is the user's to decide."""
    copies = []
    for name in other_than(dict.fromkeys(name for row in paired for name in row.table), kept):
        filled = [row for row in paired if name in row.table]
        repeating = [row for row in filled if _repeats(row, name)]
        retelling = [row for row in filled if _retells(row, name)]
        if repeating == filled:
            copies.append(name)
        elif repeating or len(retelling) >= len(paired) / 10:
            raise InputError(
                f"{(repeating or retelling)[0].place}: {name!r} may be a fact or a second sentence. "
                f"Give --keep {quote(name)} or --ignore {quote(name)}"
            )
    return copies


def _repeats(row: Row, name: str) -> bool:
    """Whether the cell holds a gold sentence. One of a word or two may be inside a cell by chance."""
    cell = _spaced(row.table[name])
    return any(gold in cell and len(gold.split()) > 2 for gold in map(_spaced, row.sentences))


def _retells(row: Row, name: str) -> bool:
    """Whether the cell has most of the gold sentence's words, or quotes two other cells."""
    cell = _spaced(row.table[name])
    if len(cell.split()) < _SHORTEST_SENTENCE:
        return False
    gold = set(_spaced(row.sentences[0]).split())
    quoted = {other for other in map(_spaced, row.table.values()) if other in cell} - {cell, " "}
    return len(gold.intersection(cell.split())) > 0.8 * len(gold) or len(quoted) >= 2


def _spaced(text: str) -> str:
    """Its words alone, with a space on both sides of each."""
    return re.sub(r"[\W_]+", " ", f" {text.lower()} ")
