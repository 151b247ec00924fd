"""WikiBio's .box. Tab-separated items: `birth_date_2:july` is word 2 of birth_date, and `image:<none>` is empty."""

import re

from plumbing.console import InputError
from plumbing.tables.records import Record


def record(line: str, place: str) -> Record:
    words: dict[str, list[str]] = {}
    for number, item in enumerate(line.split("\t"), 1):
        if not item.strip():
            continue
        label, colon, word = (part.strip() for part in item.partition(":"))  # the word may hold ":" too
        if not colon or re.search(r" \w+_\d+:", word):
            raise InputError(f"{place}, item {number}: {item.strip()[:40]!r} is not of the form attribute_1:word")
        header = re.sub(r"_\d+$", "", label)
        if word != "<none>" and header.strip("_- "):  # an infobox's items without a name are no facts
            words.setdefault(header, []).append(word)
    return {header: " ".join(value) for header, value in words.items()}
