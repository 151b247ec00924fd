"""Reading text as people save it, and writing files whole or not at all."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from console import InputError, note

MAX_FILE_BYTES = 200_000_000


def read_text(path: str | Path) -> str:
    """A file's text, or standard input's for "-", with every line ending in \\n."""
    name = file_name(path)
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it")
    encoding = json.detect_encoding(raw)  # UTF-8, -16 or -32, with or without a byte-order mark
    if encoding.startswith("utf-8") and b"\0" in raw:
        raise InputError(f"{name}: not a text file. Save a spreadsheet as CSV UTF-8")
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        text = raw.decode("cp1252", errors="replace")  # what Excel calls CSV in western languages
        if encoding != "utf-8" or "\ufffd" in text or not raw.decode(errors="ignore").isascii():
            raise InputError(f"{name}, line {line}: not valid {encoding.upper()}. Save the file as UTF-8") from None
        note(f"warning: {name}, line {line}: not UTF-8, so the file is read as Windows-1252")
    return re.sub("\r\r?\n|\r", "\n", text) if "\r" in text else text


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


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
