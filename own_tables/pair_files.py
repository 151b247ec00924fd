"""A user's file of pairs, as a corpus to train or score on."""

import re
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path

from data import Pair, Table
from experiment.corpus import ID_COLUMN, Case, Corpus, Source, fingerprint
from experiment.run import Run
from own_tables import columns, sentence_files
from own_tables.columns import Paired
from own_tables.records import flatten
from own_tables.rows import read_rows
from plumbing.console import InputError, note


@dataclass(frozen=True)
class OwnCorpus(Corpus):
    held_out: list[Paired] = field(default_factory=list)  # the test tables, as the file had them


def to_train_on(args: Namespace) -> OwnCorpus:
    """The file that train.py's flags name."""
    reading = Source(
        text_column=args.text_column or "text",
        ignored=args.ignore,
        kept=args.keep,
        encoding=args.encoding or "",
        na=args.na or "",
    )
    data = read(args.pairs, reading, hold_out=not args.all)
    if data.test:
        note(f"{args.pairs}: {len(data.test)} tables are held out for scoring. --all trains on them too")
    return data


def to_score_on(run: Run, args: Namespace) -> Corpus:
    """The file that evaluate.py's flags name, or else the rows that the run's training held out."""
    source = run.source
    reading = Source(
        text_column=args.text_column or source.text_column or "text",
        ignored=source.ignored + args.ignore,
        kept=source.kept + run.normaliser.attributes + args.keep,
        encoding=args.encoding or "",
        na=args.na or "",
    )
    if args.pairs:
        return Corpus("pairs", args.pairs, "", [], [], group(read_pairs(args.pairs, reading)))
    if args.data or not Path(source.origin).exists():
        raise InputError(f"{args.run}: was trained on {source.origin}. Name a file of pairs to score with --pairs")
    data = read(source.origin, replace(reading, encoding=args.encoding or source.encoding, na=args.na or source.na))
    all_pairs = len(data.train) + sum(len(case.references) for case in data.test)
    if source.shots == all_pairs:  # train.py --all
        raise InputError(f"{args.run}: was trained on every row. Name a file of other pairs to score with --pairs")
    return data


def read_pairs(path: str | Path, reading: Source) -> list[Pair]:
    """Every pair of a file."""
    paired, _ = _read(path, reading)
    return _pairs(paired)


def read(path: str | Path, reading: Source, hold_out: bool = True) -> OwnCorpus:
    """A file, with a tenth of it held out to be scored."""
    paired, ignored = _read(path, reading)
    headers = dict.fromkeys(header for row, _, _ in paired for header, _ in flatten(row.record, row.place))
    for name in reading.ignored:
        if columns.key(name) not in map(columns.key, headers):  # it may have been mistyped
            raise InputError(f"{path}: has no column {name!r} to ignore. It has: {', '.join(headers)[:400]}")
    kept = list(dict.fromkeys(name for _, table, _ in paired for name in table))
    ids = [name for name in kept if ID_COLUMN.fullmatch(name)]
    if ids and len(group(_pairs(paired))) > len({fingerprint(table) for _, table, _ in paired}):
        note(f"warning: {path}: some rows differ only in {', '.join(ids)}. With --ignore they would be one table")

    train, test = _split(paired) if hold_out else (paired, [])
    if not train:
        raise InputError(f"{path}: has one table, or one sentence for all, so none can be held out. Give --all")
    return OwnCorpus(
        kind="pairs",
        origin=str(Path(path).resolve()),
        domain="",
        train=_pairs(train),
        valid=[],
        test=group(_pairs(test)),
        held_out=test,
        reading=replace(reading, ignored=ignored, kept=kept),
    )


def _read(path: str | Path, reading: Source) -> tuple[list[Paired], list[str]]:
    rows = read_rows(path, reading.encoding, reading.na)
    return columns.pair(rows, reading.text_column, reading.ignored, reading.kept, str(path))


def _pairs(paired: list[Paired]) -> list[Pair]:
    return [Pair(table, sentence) for _, table, sentences in paired for sentence in sentences]


def _split(paired: list[Paired]) -> tuple[list[Paired], list[Paired]]:
    """Rows that a chain of shared tables and sentences links are one family. Every tenth family is held out."""
    link: dict[str, str] = {}  # from a fingerprint towards its family's label

    def label(seen: Table | str) -> str:
        at = fingerprint(seen)
        while link.setdefault(at, at) != at:
            link[at] = link[link[at]]  # a short cut for the next search
            at = link[at]
        return at

    for table, sentence in _pairs(paired):
        link[label(sentence)] = label(table)
    families = list(dict.fromkeys(label(table) for _, table, _ in paired))
    held_out = set(families[9::10] or families[-1:])
    train = [(row, table, sentences) for row, table, sentences in paired if label(table) not in held_out]
    test = [(row, table, sentences) for row, table, sentences in paired if label(table) in held_out]
    return train, test


def group(pairs: list[Pair]) -> list[Case]:
    """Rows with the same table, in whatever order, are references of one case."""
    cases: dict[frozenset, Case] = {}
    for table, sentence in pairs:
        cases.setdefault(frozenset(table.items()), Case(table, [])).references.append(sentence)
    return list(cases.values())


def read_unpaired(path: str | Path, data: Corpus, encoding: str = "") -> list[str]:
    """Sentences without tables, one a line. Those of the test split are left out, however they are spaced or cased."""
    sentences = [line for line in sentence_files.read(path, encoding) if re.search(r"\w", line)]
    tested = {fingerprint(reference) for case in data.valid + data.test for reference in case.references}
    kept = [sentence for sentence in sentences if fingerprint(sentence) not in tested]
    if not kept:
        raise InputError(f"{path}: holds no sentences" + (" but those of the test split" if sentences else ""))
    if len(kept) < len(sentences):
        note(f"{path}: left out {len(sentences) - len(kept)} of {len(sentences)} sentences, as the test split has them")
    return kept
