"""The baseline without learning: one sentence pattern for each domain."""

import re

from tables import Table

# {a|b} is the first of these attributes that the table has. A [clause] is left out if one is
# missing, and of [one / another] the first that can be filled is used.
PATTERNS = {
    "humans": (
        "[{name|fullname|birth name|article title} / this person]"
        "[ ( {birth date} -- {death date} ) was /  ( died {death date} ) was /  ( born {birth date} ) is /  is] a"
        "[ {nationality}][ {occupation|profession|position|office} /  person]"
        "[ who plays for {currentclub|current team} /  from {birth place|origin}] ."
    ),
    "books": (
        "[{name|article title} / this] is a[ {genre} novel /  book][ by {author}]"
        "[ , published by {publisher} in {published|release date|pub date}"
        " /  , published in {published|release date|pub date} /  , published by {publisher}] ."
    ),
    "songs": (
        "[`` {name|article title} '' / this] is a[ {genre}] song[ by {artist}][ from the album {album|from album}]"
        "[ , written by {writer}][ , released on {released}] ."
    ),
}
PATTERNS["wikibio"] = PATTERNS["humans"]


def fill(domain: str, table: Table) -> str:
    def clause(match: re.Match[str]) -> str:
        for option in match[1].split(" / "):
            parts = re.split("[{}]", option)  # text and slots, alternating
            slots = [next((table[name] for name in slot.split("|") if name in table), "") for slot in parts[1::2]]
            if all(slots):
                parts[1::2] = slots
                return "".join(parts)
        return ""

    sentence = re.sub(r"\[(.*?)\]", clause, PATTERNS[domain])
    return re.sub(" (is|was) a (?=[aeiou])", r" \1 an ", sentence)
