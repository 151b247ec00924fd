"""Constrained decoding. The model proposes tokens, and the table may refuse them.

The mixture picks each byte pair alone, so it can splice 1,200 from 1,000 and 2,200, or give a
date of birth again as a date of death. The search therefore takes a token only if the sentence
can still keep three rules:

1. A number has the value of one in the table, and is said no more often than the table holds it.
2. Nothing is said twice, unless the table has it twice. No word loops, and no character is left half written.
3. What the table denies, as in "cordless: not cordless", is said only after a negation, and what it affirms is not.

A sentence is read once. Each token extends the state of the tokens before it, which also adds
up the words' prices: see word_scores.py.
"""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from tiktoken import Encoding

from additions import english, terms, yes_no
from additions.english import FUNCTION_WORDS, NEGATIONS, NEW_CLAUSE
from additions.terms import Term
from additions.word_scores import WordScores
from data import Table
from search import Policy

_REACH = 6  # how many terms a negation covers, as in "not safe to put in the dishwasher"
_CANDIDATES = 8  # of each beam, under prices: its likeliest few tokens may all be guesses
_LOOP = re.compile(r"(\W{1,6})\1\1|([^\W\d]{2,6})\2\2|([^\W\d])\3\3\3")  # "- - -", "ibobobo" or "aaaa"
_NEW_WORD = re.compile(rb" [A-Za-z]")
_TERM_START = re.compile(r"[0-9]+|[^\W0-9_]+")


class _Said(NamedTuple):
    """All that the rules need to know of some text."""

    counts: dict[tuple[str, ...], int]  # of its phrases of one to three terms
    last: tuple[str, str] = ("", "")  # its latest terms
    negated: int = 0  # how many more terms the latest negation covers
    worth: float = 0.0  # the sum of its prices
    broken: tuple[str, ...] = ()  # each rule that it breaks, as the check words it
    ending: str = ""  # its last characters, which may be the day of a date


class _State(NamedTuple):
    """A sentence so far. Its tail, from the latest word on, may still turn into other terms."""

    before_tail: _Said
    tail: bytes
    whole: _Said  # if the sentence were to end here
    worth: float


class Constraints(Policy):
    """The rules for one table, as the model reads it. `free` terms may be said at will."""

    def __init__(
        self,
        table: Table,
        free: Collection[str],
        tokenizer: Encoding,
        prices: WordScores | None = None,
        usual_length: int = 0,
    ) -> None:
        super().__init__(tokenizer.eot_token, usual_length)
        if prices:
            self.candidates, self.top_bonus = _CANDIDATES, prices.reward
            self.margin = 2 * prices.reward  # a beam that is behind may yet earn by two words
        if self.top_bonus:  # one cure for short sentences is enough
            self.usual_length = 0

        given = {name: yes_no.of_cell(name, value) for name, value in table.items()}
        # A yes, as in "cordless: cordless", holds its words once.
        cells = [name if given[name] == "yes" else f"{name}: {value}" for name, value in table.items()]
        self._text = terms.lower("".join(f" {cell};" for cell in cells))
        held = [term for term in terms.read(self._text) if term.kind != "stop"]
        self._held = _phrases([term.text for term in held])
        self._marks = {(term.text, term.mark) for term in held}
        self._number_words = terms.number_words(table | {"": "; ".join(free)})
        self._dates = terms.dates(self._text)
        name = terms.texts(terms.subject(table))
        self._brand = {
            word for cell in map(terms.texts, table.values()) if cell == name[:-1][: len(cell)] for word in cell
        }
        self._backwards = {(high, low) for low, high in terms.ranges(self._text)} - self._held.keys()

        self._affirmed = _phrases_of({name: table[name] for name in table if given[name] != "no"})
        self._denied = {claim for name in table if given[name] == "no" for claim in _claims(name)}
        self._denied -= self._affirmed.keys()
        self._undeniable = {claim for name in table if given[name] == "yes" for claim in _claims(name)}
        self._undeniable -= _phrases_of({name: table[name] for name in table if given[name] != "yes"}).keys()

        free_terms = terms.read("; ".join(free))
        self._free = {term.text for term in free_terms}
        self._spellings = sorted({spelling for term in {*held, *free_terms} for spelling in terms.spellings(term)})
        self._price = cache(prices.of) if prices else lambda *_: 0.0  # the beams ask for the same words
        self._prices, self._tokenizer = prices, tokenizer
        self._state = lru_cache(maxsize=256)(self._advance)  # so a beam finds its state, and never starts over

    # ---- What the search asks ----

    def next_tokens(self, ids: list[int], likeliest: Sequence[int], count: int) -> list[int]:
        """Up to `count` tokens that may follow `ids`, taken from the model's `likeliest` if possible."""
        candidates = chain(likeliest, self._ways_out(ids, likeliest))
        allowed = list(islice((token for token in candidates if self._allows(ids, token)), count))
        return allowed or [self.end][:count]

    def bonus(self, ids: list[int], token: int) -> float:
        """What `token` adds to the sentence's prices."""
        return self._state((*ids, token)).worth - self._state((*ids,)).worth

    def finish(self, ids: list[int]) -> list[int]:
        """A sentence that met the limit of tokens may have stopped inside a number."""
        ids = super().finish(ids)
        while self._state((*ids,)).whole.broken:
            ids = ids[:-1]
        return ids

    def broken_by(self, sentence: str) -> list[str]:
        """How a finished sentence breaks the rules, if it does."""
        return list(dict.fromkeys(self._read(_Said({}), sentence).broken))

    def kept_by(self, sentence: str) -> bool:
        return not self.broken_by(sentence)

    # ---- The three rules. Each judges one more term. ----

    def _wrong_number(self, term: Term, times: int, last: tuple[str, str]) -> str:
        if term.text in self._free:
            return ""
        if (term.text,) not in self._held:
            return "number not in the table"
        if times > self._held[(term.text,)]:
            return "said again"
        if term.mark and self._marks.isdisjoint([(term.text, term.mark), (term.text, "")]):  # $15 for 15%
            return "number with another unit"
        previous = last[0] if last[1] == "to" else last[1]
        return "range turned round" if (previous, term.text) in self._backwards else ""

    def _is_spliced(self, said: terms.Date) -> bool:
        """Whether no one date of the table has all these parts. A date with no year may take it from another cell."""
        if not (said.day or said.year):
            return False
        for held in self._dates:
            day_fits = said.day in ("", held.day) or not (held.day or held.year)
            year_fits = said.year in ("", held.year) or not held.year
            if said.month == held.month and day_fits and year_fits:
                return False
        return True

    def _said_again(self, counts: dict[tuple[str, ...], int], a: str, b: str, c: str) -> bool:
        """Given the latest three terms. A short word may come twice, as in "in 1948 in Omsk"."""
        held = self._held
        if counts[(c,)] > 1 and counts[(c,)] > held[(c,)] and len(c) > 3 and c not in self._free:
            return True
        if counts[a, b, c] > max(held[a, b, c], 1):
            return True
        if counts[(c,)] <= held[(c,)] and (
            not c[0].isalpha() or b == "s" or c in self._brand
        ):  # 1-1, 100x100, or "Orlume's Orlume Duo"
            return False
        if b == c and counts[b, c] > held[b, c]:  # "the the"
            return True
        return a == c and len(c) > 2 and counts[a, b, c] > held[a, b, c]  # "actor and actor"

    def _negation(self, term: Term, last: tuple[str, str], negated: int) -> tuple[bool, int]:
        """Whether the term contradicts a yes or a no, and how far a negation reaches after it."""
        word, previous = term.text, last[1]
        if term.kind == "stop":  # "not cordless, foldable or light" goes on, and "No. 1" does not
            return False, negated if word == "," and (previous,) in self._denied else 0
        if previous in (*NEGATIONS, "non") and (previous, word) in self._affirmed:  # a name, such as "No Fuss"
            negated = 0
        if (word,) in self._undeniable or (previous, word) in self._undeniable:  # "not a cordless", or "non-cordless"
            return negated > _REACH - 3 or (previous == "non" and negated > 0), 0
        if (word,) in self._denied or (previous, word) in self._denied:
            return not negated, negated if negated < 2 else _REACH
        if word in NEGATIONS or term.mark in ("'", "’"):
            return False, _REACH
        if word == "non":
            return False, 1
        return False, 0 if word in NEW_CLAUSE else max(negated - 1, 0)

    # ---- Reading a sentence, a token at a time ----

    def _read(self, said: _Said, text: str) -> _Said:
        """What has been said once `text` follows."""
        counts, last, negated, worth, broken, ending = said
        counts = {**counts}
        if any(loop[0] not in self._text for loop in _LOOP.finditer(terms.lower(text))):
            broken += ("repeats itself",)
        if "\ufffd" in text and "\ufffd" not in self._text:
            broken += ("half a character",)
        if self._dates and any(map(self._is_spliced, terms.dates(ending + text))):
            broken += ("date not in the table",)
        for term in terms.read(text):
            if self._denied or self._undeniable:
                contradicts, negated = self._negation(term, last, negated)
                if contradicts:
                    broken += (f"contradicts the table: {term.text}",)
            if term.kind == "stop":
                continue
            a, b, c = *last, term.text
            for phrase in (c,), (b, c), (a, b, c):
                counts[phrase] = counts[phrase] + 1 if phrase in counts else 1
            times = counts[(c,)]
            if term.kind == "number" and (fault := self._wrong_number(term, times, last)):
                broken += (f"{fault}: {term.written}",)
            elif (
                c in english.NUMBER_WORDS
                and c not in self._number_words
                and (c not in english.AMBIGUOUS_ORDINALS or b in english.DETERMINERS)
            ):
                broken += (f"number not in the table: {c}",)
            elif self._said_again(counts, a, b, c):
                broken += ("repeats itself",)
            worth += self._price(c, times, b)
            last = b, c
        ending = re.search(r"(\b\d\d?\w*( of)?)?$", ending + text)[0]
        return _Said(counts, last, negated, worth, broken, ending)

    def _advance(self, ids: tuple[int, ...]) -> _State:
        """The state after `ids`, from the state before the last of them."""
        if not ids:
            return _State(_Said({}), b"", _Said({}), 0.0)
        before_tail, tail, whole, _ = self._state(ids[:-1])
        if ids[-1] == self.end:
            return _State(whole, b"", whole, whole.worth)
        piece = self._tokenizer.decode_single_token_bytes(ids[-1])
        if _NEW_WORD.match(piece):
            before_tail, tail = whole, b""
        tail += piece
        text = tail.decode(errors="replace")  # a token may be half a character
        whole = self._read(before_tail, text)
        worth, (previous, word) = whole.worth, whole.last
        is_open = text[-1].isalnum() or text[-1] == "\ufffd"
        if self._prices and worth < before_tail.worth and is_open and self._prices.may_go_free(word):
            # "Persi" is not charged on the way to "Persipura".
            worth -= min(self._price(word, whole.counts[(word,)], previous), 0)
        return _State(before_tail, tail, whole, worth)

    def _allows(self, ids: list[int], token: int) -> bool:
        state = self._state((*ids, token))
        if not state.whole.broken:
            return True
        text, length = codecs.utf_8_decode(state.tail, "replace", False)  # without a character that is only begun
        if length < len(state.tail) and not self._read(state.before_tail, text).broken:
            return True
        return any(self._endings(state))

    def _endings(self, state: _State) -> Iterator[str]:
        """What could finish the last term within the rules: after "1," that may be "000"."""
        tail = terms.lower(codecs.utf_8_decode(state.tail, "replace", False)[0])
        for term in _TERM_START.finditer(tail):
            begun = tail[term.start() :]
            for spelling in terms.starting_with(begun, self._spellings):
                ending = spelling.removeprefix(begun)
                if not self._read(state.before_tail, tail + ending).broken:
                    yield ending

    def _ways_out(self, ids: list[int], tried: Sequence[int]) -> Iterator[int]:
        """A token was allowed because an ending exists. Offering that ending rules out dead ends."""
        firsts = {self._tokenizer.encode_ordinary(ending)[0] for ending in self._endings(self._state((*ids,)))}
        yield from sorted((firsts | {self.end}) - set(tried))


def _phrases(said: Sequence[str]) -> Counter[tuple[str, ...]]:
    """How often each phrase of one, two or three terms occurs."""
    return Counter(chain(zip(said), pairwise(said), zip(said, said[1:], said[2:], strict=False)))


def _phrases_of(table: Table) -> Counter[tuple[str, ...]]:
    return _phrases(terms.texts("; ".join(f"{name}: {value}" for name, value in table.items())))


def _claims(name: str) -> list[tuple[str, ...]]:
    """What a sentence would say to affirm an attribute: one of its words, or two of them in a row."""
    words = terms.texts(name)
    return [*((word,) for word in words if word[0].isalpha() and word not in FUNCTION_WORDS), *pairwise(words)]
