"""Reading text as people save it, and writing files whole or not at all."""

import csv
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from console import InputError, note

MAX_FILE_BYTES = 200_000_000


def read_text(path: str | Path) -> str:
    """A file's text, or standard input's for "-", with every line ending in \\n."""
    text = _decode(_read_bytes(path), file_name(path))
    for line_end in "\r\r\n", "\r\n", "\r":
        text = text.replace(line_end, "\n")
    return text


def _read_bytes(path: str | Path) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file_name(path)}: {error.strerror}") from None
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{file_name(path)}: larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it")
    return raw


def _decode(raw: bytes, name: str) -> str:
    """Unicode if the bytes allow it, or else Windows-1252, which Excel calls CSV in western languages."""
    encodings = [json.detect_encoding(raw).removesuffix("-sig"), "cp1252"]
    readings = from_bytes(raw, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    # Not .best(), which reads a short "€5" as "â‚¬5".
    reading = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if reading is not None and reading.encoding != "cp1252" and "\0" not in str(reading):
        return str(reading)
    if b"\0" in raw:
        raise InputError(f"{name}: not a text file, or a damaged one. Save a spreadsheet as CSV UTF-8")
    line = raw.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
    partly_unicode = encodings[0] != "utf-8" or not raw.decode(errors="ignore").isascii()
    if reading is None or partly_unicode:
        raise InputError(f"{name}, line {line}: not valid UTF-8. Save the file as UTF-8")
    note(f"warning: {name}, line {line}: not UTF-8, so the file is read as Windows-1252")
    return str(reading)


def read_lines(path: str | Path) -> list[str]:
    """Only \\n ends a line: str.splitlines would also break at separators inside a sentence."""
    text = read_text(path)
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, not valid JSON ({error})") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: damaged, not a JSON object")
    return content


def file_name(path: str | Path) -> str:
    return "standard input" if path == "-" else str(path)


def writable_parent(path: Path) -> Path:
    """The nearest folder that exists, in which `path` would be made."""
    parent = next(folder for folder in (path.resolve(), *path.resolve().parents) if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{path}: cannot be written, as {parent} is not a folder that you may write to")
    return parent


@contextmanager
def atomic(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite:
            path.touch(exist_ok=False)  # of two programs, only one can make the file
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    with atomic(path, overwrite) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, rows: Iterable[Sequence[str]], separator: str) -> None:
    """A new file for a spreadsheet. Excel needs the byte-order mark to take it for UTF-8."""
    with atomic(path, overwrite=False) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run =A1 or -2 cm as a formula, unless an apostrophe comes first. -2 is only a number."""
    cell = cell.replace("\0", "")
    is_formula = re.match(r"\s*[=+\-@＝＋－＠]", cell) and not re.fullmatch(r"[+-][\d.,]*%?", cell)
    return f"'{cell}" if is_formula else cell
