"""Tokenisation and detokenisation of punctuation.

WikiBio, the paper's data, has spaces around each mark and names for brackets. GPT-2 has seldom read such text.

    before  al bo -lrb- born 1990 -rrb- , a poet .
    after   al bo ( born 1990), a poet.

The space after an opening mark stays, so that "born" has the same token as it has anywhere else.
"""

import re

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_OPENING = r"""[(\[{“‘„«]|(?<![^\s(\[])["']|(?<=\w)[/–—]"""  # ordinary text puts no space after these
_HYPHEN = r"(?<=\w)[-×]|(?<=[0-9])x(?= *[0-9])"  # nor in 3-1 or 60x60


def tokenise(text: str) -> str:
    """Spaces around punctuation, and quotes and dashes as WikiBio writes them. A full stop is left as it is."""
    text = re.sub('(?<![^\\s(])"|“', " `` ", text)
    text = re.sub('["”]', " '' ", text)
    text = re.sub("[–—]", " -- ", text)
    text = text.replace("’", "'")
    return re.sub(r"[()\[\]{}]|[,;:!?](?!\S)|(?<=\w)'s\b", r" \g<0> ", text)


def detach_full_stop(text: str) -> str:
    return re.sub(r"\.$", " .", text)


def detokenise(text: str) -> str:
    """The reverse of both, except that an opening mark keeps the space after it."""
    text = re.sub(r"(?<![(,;:]) ([,;:!?)\]])(?!\S)", r"\1", text)
    text = re.sub(r"(?<=\w) 's\b", "'s", text)
    text = re.sub(r"(?<=[^\s(]) ''(?!\S)", '"', text)
    text = re.sub(r" \.$", ".", text)
    return text.replace("`` ", '" ').replace(" -- ", " – ")


def space_openings(text: str, hyphens: bool) -> str:
    """A mark that had a space, as in "w/ bowl", gets a second one. So the text can be put back as it was."""
    return re.sub(f"({_opening(hyphens)})(?= ?\\w)", r"\1 ", text)


def unspace_openings(text: str, hyphens: bool) -> str:
    return re.sub(f"({_opening(hyphens)}) (?= ?\\w)", r"\1", text)


def _opening(hyphens: bool) -> str:
    return f"{_OPENING}|{_HYPHEN}" if hyphens else _OPENING


def mend(text: str) -> str:
    """Without WikiBio's debris. It lost the foreign spellings from its brackets, and kept the marks between them."""
    opening, closing = r"(\(|-lrb-)", r"(\)|-rrb-)"
    text = re.sub(rf"{opening}( [,;:])+(?= )", r"\1", text)  # ( ; born
    text = re.sub(rf"( [,;:])+ {closing}", r" \2", text)  # 1950 ; )
    text = re.sub(rf" {opening} {closing}", "", text)
    return re.sub(r"( [,;:])( [,;])+(?= )", r"\1", text)


def escape(text: str) -> str:
    return " ".join([_BRACKETS[word] if word in _BRACKETS else word for word in text.split()])


def unescape(text: str) -> str:
    if "b-" in text:
        for bracket, name in _BRACKETS.items():
            text = text.replace(name, bracket)
    return text
