"""Shorter tables with shorter sentences, made from the pairs.

A model that has seen only full rows writes a full sentence about any row, and invents what is missing.
These pairs show it how to stop when the table has no more. They are as the model reads them: see normalisation.py.
"""

import re
from random import Random

from additions import english, mention_rates, terms
from additions.corpus_statistics import CorpusStatistics, clues_of
from additions.english import FUNCTION_WORDS, PREPOSITIONS
from data import Pair

_BEFORE_A_CUT = PREPOSITIONS | {"that", "who", "which", "whose"}
_ARTICLES = ("a", "an", "the", "its")
_STAYS = 0.1  # the chance of a cell that is not said, or the model would learn to say every cell of a short table
_SELDOM_STAYS = 0.4  # and of one that sentences seldom say


def make(pair: Pair, habits: CorpusStatistics, random: Random) -> Pair | None:
    """ "The Whirlo is a black blender from Korvexa that costs $49." may become "The Whirlo is a blender."."""
    table, words = pair.table, pair.sentence.removesuffix(".").split()
    if not (table and words):
        return None
    source, subject = mention_rates.sources(table, habits.mention_rates), next(iter(table))
    cells = [next((source[term] for term in terms.texts(word) if term in source), "") for word in words]

    end = random.choice([*_ends(words, cells, subject), len(words)])
    dropped = {name for name in _modifiers(words, cells) if name != subject and random.random() < 0.6}
    kept = [word for word, name in zip(words[:end], cells, strict=False) if name not in dropped]
    sentence = " ".join(kept).rstrip(" ,;") + "." * pair.sentence.endswith(".")
    sentence = english.mend_articles(sentence, pair.sentence)

    said = set(terms.texts(sentence)) - FUNCTION_WORDS
    unsaid = (set(terms.texts(pair.sentence)) - said) & source.keys()
    short = {}
    for name, value in table.items():
        was_said = not unsaid.isdisjoint(terms.texts(value))
        chance = _SELDOM_STAYS if mention_rates.rate(habits.mention_rates, name) <= mention_rates.SELDOM else _STAYS
        if name == subject or _may_support(name, value, said, habits):
            if was_said:  # this pair would teach the model to stop while the table has more
                return None
            short[name] = value
        elif not was_said and random.random() < chance:
            short[name] = value
    return Pair(short, sentence) if len(short) < len(table) else None


def _ends(words: list[str], cells: list[str], subject: str) -> list[int]:
    """Where the sentence could end: after its subject, a verb and a whole value, and outside brackets."""
    verb = next((i for i in range(1, len(words)) if _is_verb(words[i - 1], words[i], cells[i - 1], cells[i])), None)
    ends = []
    for end in range(verb + 2, len(words)) if verb else ():
        is_whole = cells[end - 1] and cells[end - 1] not in cells[end:] and subject not in cells[end:]
        goes_on = words[end - 1].endswith((",", ";")) or words[end] == "and"
        is_in_a_list = any(word.endswith(",") for word in words[verb : end - 1])  # "is black, weighs 3 kg" is no end
        is_pause = not is_in_a_list if goes_on else words[end] in _BEFORE_A_CUT
        before = " ".join(words[:end])
        if is_whole and is_pause and before.count("(") == before.count(")") and before.count('"') % 2 == 0:
            ends.append(end)
    return ends


def _is_verb(previous: str, word: str, previous_cell: str, cell: str) -> bool:
    """With no tagger: an auxiliary of the main clause, or a word such as "weighs" straight after a value."""
    if word in ("is", "was", "are", "were", "has"):
        return previous not in ("that", "who", "which")
    return bool(previous_cell and not cell and previous[-1].isalnum() and re.fullmatch("[a-z]{2,}(s|ed)", word))


def _modifiers(words: list[str], cells: list[str]) -> list[str]:
    """The values that stand between an article and another value, as "black" does in "a black blender"."""
    found: list[str] = []
    run: list[str] | None = None  # the values since the latest article
    for word, name in zip(words, cells, strict=True):
        if run is not None and name:
            found += run[-1:] if run[-1:] != [name] else []
            run = [*run, name] if word[-1].isalnum() and not word.endswith("'s") else None
        else:
            run = [] if word.lower() in _ARTICLES else None
    return found


def _may_support(name: str, value: str, said: set[str], habits: CorpusStatistics) -> bool:
    """Such a cell is never taken out, or the model would learn to guess: a position is what shows a footballer."""
    words, clues = terms.texts(f"{name} {value}"), clues_of({name: value})
    licensed = {word for clue in clues for word in habits.association_rules.get(clue, ())}
    needed = {clue for word in said for clue in habits.required_fields.get(word, ())}
    return bool(said & licensed or clues & needed) or any(english.akin(a, b) for a in said for b in words)
