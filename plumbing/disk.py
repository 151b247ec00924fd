"""Bytes into text, and a file into the place of another."""

import json
import math
import time
from pathlib import Path

from charset_normalizer import from_bytes

from plumbing.console import InputError, note


def decode(raw: bytes, name: str) -> str:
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


def replace(source: Path, target: Path) -> None:
    """Windows refuses while either file is open, as it briefly is for a virus scanner, and if `target` is a folder."""
    for wait in 0, 0.1, 0.4, 1.5:
        time.sleep(wait)
        try:
            source.replace(target)
            return
        except PermissionError as error:
            cause = "it is a folder" if target.is_dir() else "it is read-only, or open in another program"
            refusal = PermissionError(error.errno, cause, str(target))
    raise refusal
