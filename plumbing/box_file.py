"""WikiBio's .box. Tab-separated items: `birth_date_2:july` is word 2 of birth_date, and `image:<none>` is empty."""

import re

from plumbing.console import InputError
from plumbing.files import attribute_name, tidy


def table(line: str, place: str) -> dict[str, str]:
    """One line as a table. An infobox may spell one attribute in two ways, whose values are then joined."""
    values: dict[str, list[str]] = {}
    for header, text in record(line, place).items():
        if tidy(text):
            values.setdefault(attribute_name(header), []).append(tidy(text))
    return {attribute: ", ".join(texts) for attribute, texts in values.items()}


def record(line: str, place: str) -> dict[str, str]:
    """One line's headers as they are spelled, each with its words."""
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
