"""Which columns of a user's file hold the sentences, which the facts, and which neither."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from shlex import quote

from own_tables.records import warn
from own_tables.rows import Row, Table
from plumbing.console import InputError, note
from plumbing.files import attribute_name

Paired = tuple[Row, Table, list[str]]  # a row, its facts and its sentences


def key(name: str) -> str:
    """Spaces do not count, so a flag or a saved run may have `dogfriendly` for `dog friendly`."""
    return attribute_name(name).replace(" ", "")


def without(table: Table, names: Collection[str]) -> Table:
    keys = set(map(key, names))
    return {name: value for name, value in table.items() if key(name) not in keys}


def pair(rows: list[Row], text: str, ignored: list[str], kept: list[str], file: str) -> tuple[list[Paired], list[str]]:
    """The rows that have facts and sentences, and the columns that are left out. `text` names that of the sentences."""
    names = list(dict.fromkeys(name for row in rows for name in row.facts))
    column = next((name for name in names if key(name) == key(text)), "")
    if not column:
        raise InputError(f"{file}: no column {text!r} holds sentences. Give --text-column one of: {', '.join(names)}")
    paired = [(row, without(row.table, [column, *ignored]), row.facts.get(column, [])) for row in rows if row.facts]
    for row, _, sentences in paired:
        if re.fullmatch(r"""[\[{]+ ?['"].*['")] ?[\]}]+""", " ".join(sentences)):
            raise InputError(f"{row.place}: {column!r} holds a list written as text. Give each sentence its own row")
    check = column.replace("sentence", "check")  # in a sheet of ours, it stands beside the sentences
    checks = [check] if check != column and check in names and key(check) not in map(key, kept) else []
    if copies := _copies(paired) + checks:
        note(f"{file}: these repeat or check the sentences of {column!r}, and are no facts: {', '.join(copies)}")
        paired = [(row, without(table, copies), sentences) for row, table, sentences in paired]
    ask_of_sentences([(table, " ".join(sentences)) for _, table, sentences in paired], kept, file)
    whole = [(row, table, sentences) for row, table, sentences in paired if table and sentences]
    if not whole:
        raise InputError(f"{file}: every row has only a sentence in {column!r}, or only facts")
    lacking = [row.place for row, table, sentences in paired if not (table and sentences)]
    warn(lacking, "a row without a sentence, or without facts, is left out")
    return whole, [*map(attribute_name, ignored), *copies]


def _copies(paired: list[Paired]) -> list[str]:
    """Columns that hold the gold sentence. The model would copy it, and score well for that."""
    filled = Counter(name for _, table, sentences in paired if sentences for name in table)
    places: dict[str, list[str]] = {}
    for row, table, sentences in paired:
        golds = [_spaced(sentence) for sentence in sentences]
        for name, cell in table.items():  # a sentence of a word or two may be in a cell by chance
            if cell in sentences or any(len(gold.split()) > 2 and gold in _spaced(cell) for gold in golds):
                places.setdefault(name, []).append(row.place)
    for name, found in places.items():
        if len(found) < filled[name]:  # its other cells may be facts, which only the user may give up
            raise InputError(f"{found[0]}: {name!r} repeats the sentence. Mend the row, or give --ignore {quote(name)}")
    return list(places)


def ask_of_sentences(examples: Sequence[tuple[Table, str]], kept: Collection[str], file: str) -> None:
    """Stop at columns that tell of their row in a tenth of the rows. Each table comes with its sentence, if any."""
    sample = examples[:: 1 + len(examples) // 500]
    times = Counter(name for table, gold in sample for name in without(table, kept) if retells(name, table, gold))
    if doubtful := [name for name in times if times[name] >= len(sample) / 10]:
        choices = ", and ".join(f"--keep {quote(name)} or --ignore {quote(name)}" for name in doubtful)
        raise InputError(f"{file}: {' and '.join(doubtful)} may be a fact or a second sentence. Give {choices}")


def retells(name: str, table: Table, gold: str = "") -> bool:
    """Whether a cell has most of the gold sentence's words, or two of the three signs of a sentence about its row."""
    words, gold_words = _words(table[name]), _words(gold)
    if len(words) < 3 or name.endswith(("name", "title")):
        return False
    is_named = bool(re.search(r"\b(text|sentence|ref|reference|target|summary|description)s? ?\d*$", name))
    is_ended = table[name].rstrip("'\"”)]} ").endswith((".", "!", "?"))  # it may be a list written as text
    quotes = any(set() < _words(value) < words for value in table.values())
    return is_named + is_ended + quotes >= 2 or len(words & gold_words) > 0.8 * len(gold_words) > 2


def _spaced(text: str) -> str:
    """Its words alone, with a space on both sides of each."""
    return re.sub(r"[\W_]+", " ", f" {text.lower()} ")


def _words(text: str) -> set[str]:
    return set(_spaced(text).split())
