"""Finding the pairs to train and test on: a folder, the download, practice data or a user's file."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from data import Pair
from experiment import practice
from experiment.published import TEST_SIZE
from plumbing.console import InputError, note
from plumbing.download import Unreachable, cache_folder, fetch
from plumbing.files import read_lines
from plumbing.tables import columns, sentence_files
from plumbing.tables.rows import Row, Table, clean, parse_box

SPLITS = ("train", "valid", "test")
_URL = (
    "https://raw.githubusercontent.com/insomnia1996/PCG/a1412e459ec087c5ce429d62179df6c3c41337a0/data_release/original"
)
_DOWNLOADS = {  # the number of test lines, and the git blob ids of the .box and .summary files
    "humans": (
        TEST_SIZE["humans"],
        "836ea6f4ba6c89e65bd5738ed427d8c4f6560694",
        "4c5d5abb43a8bea24bfda4e3400a05a8b5628f5a",
    ),
    "books": (
        TEST_SIZE["books"],
        "3b652e3b4cf1bb26eab331b4d65053214601ad19",
        "29d4bef17051ed7ab9687e941cce74029be2493d",
    ),
    "songs": (
        TEST_SIZE["songs"],
        "48ae01f7de0c3cec22ba1cba2ccc9b39835d54e1",
        "ac8ab968d8fded60da7e3f8ff0b05332495e2b0c",
    ),
}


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
    ignored: list[str] = field(default_factory=list, compare=False)  # the columns of a user's file that are no facts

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
    text_column: str = ""
    unpaired: int = 0  # how many sentences without tables
    ignored: list[str] = field(default_factory=list)  # columns of a user's file that are no facts
    fingerprints: list[str] = field(default_factory=list)  # of the training tables


def source_of(data: Corpus, pairs: Sequence[Pair], text_column: str = "", unpaired: int = 0) -> Source:
    tables = sorted({fingerprint(table) for table, _ in pairs})
    return Source(
        data.kind, data.origin, data.domain, data.hash(), len(pairs), text_column, unpaired, data.ignored, tables
    )


def find(domain: str, folder: str | Path | None = None, practise: bool = True) -> Corpus:
    """The named folder, else FEWSHOT_NLG_DATA, else the download, else, if allowed, practice data."""
    if folder is None:
        folder = os.environ.get("FEWSHOT_NLG_DATA") or None
    if folder is not None:
        return _from_folder(domain, Path(folder))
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


def from_pairs(path: str | Path, text_column: str, hold_out: bool = True, ignore: Iterable[str] = ()) -> Corpus:
    """Hold out a tenth of the tables, spread over the file, each with all its sentences."""
    rows, ignored = columns.read(path, text_column, ignore, strict=True)
    pairs = [Pair(table, sentence) for _, table, sentences in rows for sentence in sentences]
    origin = str(Path(path).resolve())
    if not hold_out:
        return Corpus("pairs", origin, "", pairs, [], [], ignored=ignored)
    cases = group(pairs)
    if len(cases) < 2:
        raise InputError(f"{path}: has one table, and needs at least one to train on and one to score")
    test = cases[9::10] or cases[-1:]
    test_keys = {_key(case.table) for case in test}
    train = [pair for pair in pairs if _key(pair.table) not in test_keys]
    held_out = [row for row, table, _ in rows if _key(table) in test_keys]
    return Corpus("pairs", origin, "", train, [], test, held_out, ignored=ignored)


def read_pairs(path: str | Path, text_column: str, ignore: Iterable[str] = ()) -> list[Pair]:
    """Every pair of a file. It need not have the columns to ignore."""
    rows, _ = columns.read(path, text_column, ignore, strict=False)
    return [Pair(table, sentence) for _, table, sentences in rows for sentence in sentences]


def read_unpaired(path: str | Path, test: list[Case]) -> list[str]:
    """Sentences without tables, one a line. Those of the test split are left out, however they are spaced or cased."""
    lines = [(number, line) for number, line in enumerate(sentence_files.read(path), 1) if line]
    sentences = [clean({"text": line}, f"{path}, line {number}").get("text", "") for number, line in lines]
    sentences = [sentence for sentence in sentences if _letters(sentence)]
    tested = {_letters(reference) for case in test for reference in case.references}
    kept = [sentence for sentence in sentences if _letters(sentence) not in tested]
    if not kept:
        raise InputError(f"{path}: holds no sentences" + (" but those of the test split" if sentences else ""))
    if len(kept) < len(sentences):
        note(f"{path}: left out {len(sentences) - len(kept)} of {len(sentences)} sentences, as the test split has them")
    return kept


def _letters(sentence: str) -> str:
    return re.sub(r"-[lr][rsc]b-|\W", "", sentence.lower())


def _key(table: Table) -> frozenset[tuple[str, str]]:
    """Equal for equal tables, whatever the order of their attributes."""
    return frozenset(table.items())


def fingerprint(table: Table) -> str:
    """By this a run knows its training tables without keeping them. Order, case, spacing and ids do not count."""
    facts = {name: value for name, value in table.items() if not columns.is_id(name)} or table
    items = sorted("".join(f"{name}:{value}".lower().split()) for name, value in facts.items())
    return hashlib.sha256(json.dumps(items).encode()).hexdigest()[:12]


def group(pairs: list[Pair]) -> list[Case]:
    """Rows with the same table are references of one case."""
    cases: dict[frozenset, Case] = {}
    for table, sentence in pairs:
        cases.setdefault(_key(table), Case(table, [])).references.append(sentence)
    return list(cases.values())


def _from_folder(domain: str, root: Path) -> Corpus:
    if not root.is_dir():
        raise InputError(f"{root}: no such data folder")
    folder = root / domain / "original_data"
    if not folder.is_dir():
        found = ", ".join(sorted(path.parent.name for path in root.glob("*/original_data"))) or "none"
        raise InputError(
            f"{root}: unknown domain {domain!r}, as there is no {domain}/original_data. Domains here: {found}"
        )
    train, valid, test = (_read_box_pairs(folder / f"{split}.box", folder / f"{split}.summary") for split in SPLITS)
    return Corpus("folder", str(root.resolve()), domain, train, _single(valid), _single(test))


def _from_download(domain: str) -> Corpus:
    url = (os.environ.get("FEWSHOT_NLG_DATA_URL") or _URL).rstrip("/")
    test_size, *digests = _DOWNLOADS[domain]
    names = f"{domain}.box", f"{domain}.summary"
    box, summary = (
        fetch(f"{url}/{name}", cache_folder() / "data" / name, digest, timeout=20)
        for name, digest in zip(names, digests, strict=True)
    )
    pairs = _read_box_pairs(box, summary)
    return Corpus("download", url, domain, pairs[:1000], _single(pairs[1000:2000]), _single(pairs[-test_size:]))


def _read_box_pairs(box: Path, summary: Path) -> list[Pair]:
    tables, sentences = read_lines(box), read_lines(summary)
    if len(tables) == len(sentences):  # then an empty line on one side only is a hole, not spacing
        for number, (table, sentence) in enumerate(zip(tables, sentences, strict=True), 1):
            if bool(table) != bool(sentence):
                raise InputError(f"{summary if table else box}, line {number}: empty, but not in the other file")
    left, right = ([(n, line) for n, line in enumerate(lines, 1) if line] for lines in (tables, sentences))
    if len(left) != len(right) or not left:
        raise InputError(f"{box} has {len(left)} tables and {summary} has {len(right)} sentences: each needs the other")
    return [
        Pair(parse_box(table, f"{box}, line {m}"), clean({"text": sentence}, f"{summary}, line {n}").get("text", ""))
        for (m, table), (n, sentence) in zip(left, right, strict=True)
    ]


def _single(pairs: list[Pair]) -> list[Case]:
    return [Case(table, [sentence]) for table, sentence in pairs]
