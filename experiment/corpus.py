"""Finding the pairs to train and test on: a folder, the download, practice data or a user's file."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from data import Pair, Table
from experiment import practice
from experiment.published import TEST_SIZE
from plumbing.console import InputError, note
from plumbing.download import Unreachable, cache_folder, fetch
from plumbing.files import read_lines
from plumbing.tables import box_file, columns, sentence_files
from plumbing.tables.columns import Paired
from plumbing.tables.records import flatten, tidy
from plumbing.tables.rows import Row, clean, read_rows

SPLITS = ("train", "valid", "test")
_URL = (
    "https://raw.githubusercontent.com/insomnia1996/PCG/a1412e459ec087c5ce429d62179df6c3c41337a0/data_release/original"
)
_DOWNLOADS = {  # the git blob ids of the .box and .summary files
    "humans": ("836ea6f4ba6c89e65bd5738ed427d8c4f6560694", "4c5d5abb43a8bea24bfda4e3400a05a8b5628f5a"),
    "books": ("3b652e3b4cf1bb26eab331b4d65053214601ad19", "29d4bef17051ed7ab9687e941cce74029be2493d"),
    "songs": ("48ae01f7de0c3cec22ba1cba2ccc9b39835d54e1", "ac8ab968d8fded60da7e3f8ff0b05332495e2b0c"),
}
_ID = re.compile(r"(.* )?(id|uu?id|guid|idx|index|sku|handle|url|annotator|worker)|row( number| no)?|key|no\.?|#")
_Line = tuple[str, str, str]  # a place for messages, and the table and sentence as their files have them


class Case(NamedTuple):
    """A table to describe, and every sentence that counts as right."""

    table: Table
    references: list[str]


@dataclass(frozen=True)
class Corpus:
    kind: str  # "folder", "download", "practice" or "pairs"
    origin: str  # the folder, address or file
    domain: str  # empty for a user's file
    train: list[Pair]
    valid: list[Case]
    test: list[Case]
    held_out: list[Row] = field(default_factory=list, compare=False)  # the test tables, as a user's file had them
    fallback: str = field(default="", compare=False)  # why practice data stands in for the real data
    read_as: dict[str, Any] = field(default_factory=dict, compare=False)  # the fields of Source for a user's file
    unpaired: list[str] = field(default_factory=list, compare=False)  # sentences without tables, to train on first

    def shots(self, count: int) -> list[Pair]:
        if count > len(self.train):
            held_out = f" once {len(self.test)} tables are held out" if self.held_out else ""
            raise InputError(
                f"{self.origin}: --shots is {count}, but there are {len(self.train)} training pairs{held_out}"
            )
        return self.train[:count]

    def cases(self, split: str) -> list[Case]:
        cases = {"train": _single(self.train), "valid": self.valid, "test": self.test}[split]
        if not cases:
            raise InputError(f"{self.origin}: has no {split} split")
        return cases

    def for_tuning(self, shots: int) -> "Corpus":
        """Validation goes on into the training lines that neither this run nor one of 200 shots has seen."""
        return replace(self, valid=self.valid + _single(self.train[max(shots, 200) :]))

    def hash(self) -> str:
        """Of the content, so a copy saved with other line ends has the same hash."""
        return hashlib.sha256(json.dumps([self.train, self.valid, self.test]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    """The data that a run was trained on. The first four are those of Corpus."""

    kind: str = ""
    origin: str = ""
    domain: str = ""
    hash: str = ""
    shots: int = 0
    unpaired: int = 0  # how many sentences without tables
    fingerprints: list[str] = field(default_factory=list)  # of the training tables and sentences
    # How a user's file was read
    text_column: str = ""
    ignored: list[str] = field(default_factory=list)  # the columns that are no facts
    kept: list[str] = field(default_factory=list)  # and those that are
    encoding: str = ""
    na: str = ""


def source_of(data: Corpus, pairs: Sequence[Pair]) -> Source:
    seen = sorted({fingerprint(part) for parts in (*pairs, data.unpaired) for part in parts})
    counts = len(pairs), len(data.unpaired)
    return Source(data.kind, data.origin, data.domain, data.hash(), *counts, seen, **data.read_as)


def fingerprint(seen: Table | str) -> str:
    """By this a run knows a table or sentence without keeping it. Order, case, spacing and ids do not count."""
    if isinstance(seen, str):
        items = [re.sub(r"-[lr][rsc]b-|\W", "", seen.lower())]
    else:
        facts = {name: value for name, value in seen.items() if not _ID.fullmatch(name)} or seen
        items = sorted("".join(f"{name}:{value}".lower().split()) for name, value in facts.items())
    return hashlib.sha256(json.dumps(items).encode()).hexdigest()[:12]


# ---- A domain ----


def find(domain: str, folder: str | Path | None = None, practise: bool = True, encoding: str = "") -> Corpus:
    """The named folder, else FEWSHOT_NLG_DATA, else the download, else, if allowed, practice data."""
    if folder is None:
        folder = os.environ.get("FEWSHOT_NLG_DATA") or None
    if folder is not None:
        return _from_folder(domain, Path(folder), encoding)
    if domain not in _DOWNLOADS:
        raise InputError(f"unknown domain {domain!r}: choose {', '.join(_DOWNLOADS)}, or name a folder with --data")
    try:
        return _from_download(domain)
    except Unreachable as error:
        if not practise:
            raise InputError(f"{error}. Name the data's folder with --data") from None
        note(f"warning: {error}")
        note("Using made-up PRACTICE DATA instead: its scores are not comparable with the paper's.")
        return replace(from_practice(domain), fallback=str(error))


def from_practice(domain: str) -> Corpus:
    sizes = zip(SPLITS, (1000, 100, 200), strict=True)
    train, valid, test = ([Pair(*pair) for pair in practice.pairs(domain, *size)] for size in sizes)
    return Corpus("practice", "practice data", domain, train, _single(valid), _single(test))


def _from_folder(domain: str, root: Path, encoding: str) -> Corpus:
    if not root.is_dir():
        raise InputError(f"{root}: no such data folder")
    folder = root / domain / "original_data"
    if not folder.is_dir():
        found = ", ".join(sorted(path.parent.name for path in root.glob("*/original_data"))) or "none"
        raise InputError(
            f"{root}: unknown domain {domain!r}, as there is no {domain}/original_data. Domains here: {found}"
        )
    train, valid, test = (_parse(_lines(folder / f"{s}.box", folder / f"{s}.summary", encoding)) for s in SPLITS)
    return Corpus("folder", str(root.resolve()), domain, train, _single(valid), _single(test))


def _from_download(domain: str) -> Corpus:
    url = (os.environ.get("FEWSHOT_NLG_DATA_URL") or _URL).rstrip("/")
    files = zip((f"{domain}.box", f"{domain}.summary"), _DOWNLOADS[domain], strict=True)
    box, summary = (fetch(f"{url}/{name}", cache_folder() / "data" / name, digest) for name, digest in files)
    lines = _lines(box, summary)  # nearly half of them are in no split, and are never parsed
    train, valid, test = map(_parse, [lines[:1000], lines[1000:2000], lines[-TEST_SIZE[domain] :]])
    return Corpus("download", url, domain, train, _single(valid), _single(test))


def _lines(box: Path, summary: Path, encoding: str = "") -> list[_Line]:
    tables, sentences = read_lines(box, encoding), read_lines(summary, encoding)
    if len(tables) == len(sentences):  # then an empty line on one side only is a hole, not spacing
        for number, (table, sentence) in enumerate(zip(tables, sentences, strict=True), 1):
            if bool(table) != bool(sentence):
                raise InputError(f"{summary if table else box}, line {number}: empty, but not in the other file")
    left = [(f"{box}, line {number}", line) for number, line in enumerate(tables, 1) if line]
    right = [line for line in sentences if line]
    if len(left) != len(right) or not left:
        raise InputError(f"{box} has {len(left)} tables and {summary} has {len(right)} sentences: each needs the other")
    return [(place, table, sentence) for (place, table), sentence in zip(left, right, strict=True)]


def _parse(lines: list[_Line]) -> list[Pair]:
    return [Pair(clean(box_file.record(table, place), place), tidy(sentence)) for place, table, sentence in lines]


def _single(pairs: list[Pair]) -> list[Case]:
    return [Case(table, [sentence]) for table, sentence in pairs]


# ---- A user's files ----


def read_pairs(path: str | Path, text_column: str, **how: Any) -> list[Pair]:
    """Every pair of a file. `how` may have Source's fields `ignored`, `kept`, `encoding` and `na`."""
    paired, _ = _read(path, Source(text_column=text_column, **how))
    return _pairs(paired)


def from_pairs(path: str | Path, text_column: str, hold_out: bool = True, **how: Any) -> Corpus:
    """A user's file, with a tenth of it held out to be scored."""
    source = Source(text_column=text_column, **how)
    paired, ignored = _read(path, source)
    headers = dict.fromkeys(header for row, _, _ in paired for header, _ in flatten(row.record, row.place))
    for name in source.ignored:
        if columns.key(name) not in map(columns.key, headers):  # it may have been mistyped
            raise InputError(f"{path}: has no column {name!r} to ignore. It has: {', '.join(headers)[:400]}")
    kept = list(dict.fromkeys(name for _, table, _ in paired for name in table))
    ids = [name for name in kept if _ID.fullmatch(name)]
    if ids and len(group(_pairs(paired))) > len({fingerprint(table) for _, table, _ in paired}):
        note(f"warning: {path}: some rows differ only in {', '.join(ids)}. With --ignore they would be one table")

    train, test = _split(paired) if hold_out else (paired, [])
    if not train:
        raise InputError(f"{path}: has one table, or one sentence for all, so none can be held out. Give --all")
    origin, held_out = str(Path(path).resolve()), [row for row, _, _ in test]
    read_as = how | {"text_column": text_column, "ignored": ignored, "kept": kept}
    return Corpus("pairs", origin, "", _pairs(train), [], group(_pairs(test)), held_out, read_as=read_as)


def _read(path: str | Path, how: Source) -> tuple[list[Paired], list[str]]:
    return columns.pair(read_rows(path, how.encoding, how.na), how.text_column, how.ignored, how.kept, str(path))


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


def read_unpaired(path: str | Path, test: list[Case], encoding: str = "") -> list[str]:
    """Sentences without tables, one a line. Those of the test split are left out, however they are spaced or cased."""
    sentences = [line for line in sentence_files.read(path, encoding) if re.search(r"\w", line)]
    tested = {fingerprint(reference) for case in test for reference in case.references}
    kept = [sentence for sentence in sentences if fingerprint(sentence) not in tested]
    if not kept:
        raise InputError(f"{path}: holds no sentences" + (" but those of the test split" if sentences else ""))
    if len(kept) < len(sentences):
        note(f"{path}: left out {len(sentences) - len(kept)} of {len(sentences)} sentences, as the test split has them")
    return kept
