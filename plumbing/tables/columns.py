"""Which columns of a user's file hold the sentences, which the facts, and which neither."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from plumbing.console import InputError, note
from plumbing.tables.markup import plain
from plumbing.tables.records import attribute_name, flatten, is_list
from plumbing.tables.rows import Row, Table, clean, is_sentence, read_rows

_Example = tuple[Table, str]  # the facts of a row, and its sentences joined
_Paired = tuple[Row, Table, list[str]]
_SAMPLE = 200  # rows that a column is judged by
_SENTENCES = re.compile(  # "reference 2" and "seo description", but not "texture" or "target audience"
    r"((gold|human|alt|alternative|other|second|short|long|full|seo|meta|product|final|original|model) )?"
    r"((text|sentence|ref|reference|gold|target|output|summary|description|annotation|paraphrase|prediction"
    r"|lex|lexicali[sz]ation)s? ?)+(\d*|[a-z]|final sentence|original sentence)"
)
_ID = re.compile(r"(.* )?(id|uu?id|guid|idx|index|sku|handle|url|annotator|worker)|row( number| no)?|key|no\.?|#")


def read(path: str | Path, text_column: str, ignore: Iterable[str], strict: bool) -> tuple[list[_Paired], list[str]]:
    """Each row with its facts and its sentences, and the columns that are left out.

    If `strict`, a column to ignore must be there: it may have been mistyped.
    """
    column, ignored = attribute_name(text_column), list(map(attribute_name, ignore))
    rows = [row for row in read_rows(path) if row.table]
    if not any(column in row.table for row in rows):
        raise InputError(f"{path}: no column {text_column!r} holds sentences. {_suggestion(rows[:_SAMPLE], column)}")
    for name in ignored if strict else []:
        if not any(name in map(attribute_name, row.cells()) for row in rows):
            raise InputError(f"{path}: has no column {name!r} to ignore. It has: {_listed(rows)}")
    sentences = [_sentences(row, column) for row in rows]

    def examples() -> list[_Example]:
        return [
            (without(row.table, [column, *ignored]), " ".join(its)) for row, its in zip(rows, sentences, strict=True)
        ]

    if found := _further_sentences(examples(), column, rows):
        note(f"warning: {path}: these hold further sentences or notes on them, and are no facts: {', '.join(found)}")
        ignored += found
    if found := _ids([example for example in examples() if example[1]]):
        note(f"warning: {path}: rows that differ only in {', '.join(found)} are one table, so that is left out")
        ignored += found
    paired = [(row, table, its) for row, (table, _), its in zip(rows, examples(), sentences, strict=True)]
    kept = [(row, table, its) for row, table, its in paired if table and its]
    if not kept:
        raise InputError(f"{rows[0].place}: has only a sentence in {column!r}, or only facts, as has every row")
    if lacking := [row.place for row, table, its in paired if not (table and its)]:
        what = "a sentence" if all(table for _, table, _ in paired) else "a sentence or without facts"
        note(f"warning: {len(lacking)} of {len(rows)} rows without {what} were left out, the first at {lacking[0]}")
    return kept, list(dict.fromkeys(ignored))


def without(table: Table, names: Collection[str]) -> Table:
    return {name: value for name, value in table.items() if name not in names}


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def holds_sentences(name: str, table: Table) -> bool:
    """By its name, and by its value in this table: "reference: AB-12" is a fact."""
    if not _SENTENCES.fullmatch(name):
        return False
    cell = table[name].rstrip("'\"”)]}")  # it may be a list written as text
    is_ended = len(cell.split()) >= 3 and cell.endswith((".", "!", "?"))
    return is_ended or len(cell.split()) >= 4 and _quoted(name, table) > 0


def on_its_side(tables: Sequence[Table], attributes: Collection[str]) -> str:
    """Says so, if the first column has as many of `attributes` as the header, which has others too."""
    header = {name for table in tables for name in table}
    first = {attribute_name(value) for table in tables[:_SAMPLE] for value in list(table.values())[:1]}
    known = set(attributes)
    if header <= known or len(first & known) < max(len(header & known), 1):
        return ""
    return "The table seems to be on its side: attributes run down the first column. Transpose it, so that they head it"


def _sentences(row: Row, column: str) -> list[str]:
    """One, or one for each item of a JSON list."""
    if column not in row.table:
        return []
    if re.fullmatch(r"""[\[{]+ ?['"].*['")] ?[\]}]+""", row.table[column]):
        raise InputError(f"{row.place}: {column!r} holds a list written as text. Give each sentence a row of its own")
    cells = [cell for header, cell in flatten(row.record, row.place) if attribute_name(header) == column]
    return [sentence for cell in cells for sentence in clean({column: plain(cell)}, row.place).values()]


def _further_sentences(examples: list[_Example], column: str, rows: list[Row]) -> list[str]:
    """The model would copy them, and score well for it."""
    notes = {name for row in rows[:_SAMPLE] for name in _beside_sentences(row, column)}
    found, names = [], _by_column(examples)
    for name, filled in names.items():
        is_usual = len(filled) >= len(examples) / 5  # a rare attribute may be a sentence by chance
        sample = filled[:_SAMPLE]
        alike = sum(holds_sentences(name, table) or is_usual and _retells(name, table, gold) for table, gold in sample)
        if name in notes or alike >= len(sample) / 2:
            found.append(name)
    checks = [name.replace("sentence", "check") for name in (column, *found) if name.startswith("sentence")]
    return found + [name for name in checks if name in names]  # the file is a sheet of ours


def _beside_sentences(row: Row, column: str) -> list[str]:
    """In a list of objects, the other keys describe the sentence: who wrote it, and how good it is."""
    key = column.rpartition(" ")[0]
    in_list = any(attribute_name(header) == key and is_list(cell) for header, cell in row.record.items())
    is_nested = in_list or re.fullmatch("annotations?|lex|references", key)  # Hugging Face makes a list of each key
    return [name for name in row.table if is_nested and name.startswith(f"{key} ")]


def _retells(name: str, table: Table, gold: str) -> bool:
    """Whether a cell, whatever its name, is a sentence about the other cells, or has most of the gold one."""
    if name.endswith(("name", "title")) or len(table[name].split()) < 4:
        return False
    has_gold = len(_words(gold) & _words(table[name])) > 0.8 * len(_words(gold))
    return has_gold or is_sentence(table[name]) and _quoted(name, table) >= 2


def _ids(examples: list[_Example]) -> list[str]:
    """Columns that the sentences do not say, and that alone tell some rows apart."""
    unsaid = []
    for name, filled in _by_column(examples).items():
        cells = [(table[name], gold) for table, gold in filled]
        is_serial = len({cell for cell, _ in cells if " " not in cell}) == len(examples) and name not in (
            "name",
            "title",
        )
        if is_id(name) or is_serial:
            is_said = all if is_id(name) else any  # a date may be said in part, and "fenn-mug-2" is not "Fenn Mug"
            said = sum(is_said(word in _words(gold) for word in _words(cell)) for cell, gold in cells)
            if said <= len(cells) * (0.5 if is_id(name) else 0.1):
                unsaid.append(name)

    def count(names: list[str]) -> int:
        return len({frozenset((without(table, names) or table).items()) for table, _ in examples})

    fewest = count(unsaid)
    return [name for name in unsaid if count([other for other in unsaid if other != name]) > fewest]


def _by_column(examples: list[_Example]) -> dict[str, list[_Example]]:
    filled: dict[str, list[_Example]] = {}
    for example in examples:
        for name in example[0]:
            filled.setdefault(name, []).append(example)
    return filled


def _suggestion(rows: list[Row], column: str) -> str:
    """The sentences are long, and quote the other cells of their rows."""
    if advice := on_its_side([row.table for row in rows], [column]):
        return advice
    likeness: Counter[str] = Counter()
    for row in rows:
        for name, cell in row.table.items():
            if len(cell.split()) >= 4 and (is_sentence(cell) or _quoted(name, row.table)):
                likeness[name] += 1 + _quoted(name, row.table)
    advice = f"Give --text-column one of: {_listed(rows)}"
    for name, count in likeness.most_common(1):
        if count >= len(rows) / 2:
            return f"The column {name!r} looks like sentences. {advice}"
    return advice


def _listed(rows: list[Row]) -> str:
    return ", ".join(dict.fromkeys(name for row in rows for name in row.table))[:400]


def _quoted(name: str, table: Table) -> int:
    """How many other values have all their words in this one."""
    words = _words(table[name])
    return sum(set() < other < words for other in {frozenset(_words(value)) for value in table.values()})


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
