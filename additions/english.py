"""A little English grammar, as word lists and patterns. There is no part-of-speech tagger to ask."""

import re
from os.path import commonprefix

NEGATIONS = {"not", "no", "never", "cannot", "without", "neither", "nor"}
NEW_CLAUSE = {"and", "but", "yet", "while", "though", "although", "which", "who", "that", "is", "are", "was", "has"}
PREPOSITIONS = set("of in on at by for from to with into since until".split())
FUNCTION_WORDS = frozenset(
    """a an the this these it its he his him she her they their them you your s t also both as or where when whose
    than be been were had have do does can isn aren wasn weren hasn doesn don""".split()
).union(PREPOSITIONS, NEGATIONS, NEW_CLAUSE)

_CONTENT = rf"(?!(?:{'|'.join(sorted(FUNCTION_WORDS))})\b)(?:(?:\w\.){{2,}}|\w(?:[\w'.,-]*\w)?)"  # or "u.s."
_NOT_A_VERB = r"(?<![0-9])(?<!ed)(?<!ing)(?<!ly)(?<!en)(?<!wn)(?<![^s]s)(?![\w'-])"
_NOUN = rf"{_CONTENT}(?: {_CONTENT})*{_NOT_A_VERB}"  # "former Russian football player"
IS_A = re.compile(rf"\b(?P<verb>is|was|are|were) an? (?P<nouns>{_NOUN}(?:(?: ?, {_NOUN})*(?: ?,)? and {_NOUN})?)")
AFTER_BY = re.compile(rf"(?<=\bby )(?:the |{_CONTENT} )*{_CONTENT}")  # "the English rock band the Beatles"
_AFTER_ARTICLE = re.compile(rf"\b(?:an?|the|his|her|their|by|s) (?:[0-9]{{4}} )?(?![0-9])({_NOUN})")


def descriptions(sentence: str) -> str:
    """The parts of a sentence that name or describe something: its noun phrases, and its capitalised words."""
    listed = [found["nouns"] for found in IS_A.finditer(sentence)]
    return " ".join(listed + _AFTER_ARTICLE.findall(sentence) + re.findall(r"(?<=[^.] )[A-Z]\w+", sentence))


def items(nouns: str) -> list[list[str]]:
    """ "Puerto Rican actor and poet" gives [["Puerto Rican", "actor"], ["poet"]]: modifiers, and then a noun."""
    split = (item.rpartition(" ") for item in re.split("(?: ?,)? and | ?, ", nouns))
    return [[*re.findall(r"[A-Z]\S*(?: [A-Z]\S*)*|\S+", modifiers), noun] for modifiers, _, noun in split]


def with_article(listed: list[list[str]]) -> str:
    """The reverse of `items`, after "a" or "an"."""
    *others, last = map(" ".join, listed)
    text = f"{', '.join(others)} and {last}" if others else last
    return f"{article(text)} {text}"


def mend_articles(text: str) -> str:
    """Each "a" or "an" to suit the word that now follows it."""
    return re.sub(r"\b(a|^A)n? (?=(\S+))", lambda found: f"{found[1]}{article(found[2])[1:]} ", text)


def article(text: str) -> str:
    return "an" if re.match(r"(?!eu|uni|u[k.rs]|one)[aeiou]|8|1[18]\b|hour|hono", text.lower()) else "a"


def derived(word: str, other: str) -> bool:
    """As "fencer" is from "fencing": a usual ending, on all but the last three letters."""
    stem = re.fullmatch("(.{4,}?)(ist|ian|ese|an|er|or)", word)
    return bool(stem and other.startswith(stem[1]) and len(other) - len(stem[1]) <= 3)


def akin(word: str, other: str, but: int = 2) -> bool:
    """They share four letters, and all `but` the last few of the shorter: "football" is no kin of "footnote"."""
    if word.endswith(("less", "free")) != other.endswith(("less", "free")):  # nor "cord" of "cordless"
        return False
    return word == other or len(commonprefix([word, other])) >= max(4, min(len(word), len(other)) - but)
