"""Not in the paper: constrained decoding. The model proposes tokens, and the table has a veto.

The mixture picks each byte pair alone, so it can splice 1,200 from 1,000 and 2,200, or give a
date of birth again as a date of death. The search therefore takes a token only if the sentence
can still keep three rules:

1. A number is a whole number of the table, said no more often than the table holds it.
2. Nothing is said twice, unless the table has it twice.
3. What the table denies, as in "cordless: not cordless", is said only after a negation.

The likeliest sentence says little, since every word lowers its probability. So the table also
gives a bonus for each of its own words, the first time that it is said.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from tiktoken import Encoding

import facts

_NEGATIONS = {"not", "no", "non", "never", "cannot", "without", "t"}  # the last is what is left of "isn't"
_REACH = 6  # how many terms back a negation may stand


class Rules:
    """The rules for one table, given as the text that the model reads. `free` terms may be said at will."""

    def __init__(self, table: str, free: Collection[str], tokenizer: Encoding, reward: float = 0.0) -> None:
        self._table = table
        self._reward = reward
        self._values = set(facts.terms(re.sub("(^|;)[^:;]*:", " ", table)))  # without the attributes' names
        self._held = facts.terms(table)
        self._free = set(free)
        denial = r" ([^:;]+): not \1;"  # as style.py writes a no
        denied = facts.terms(" ".join(re.findall(denial, table, re.IGNORECASE)))
        elsewhere = facts.terms(re.sub(denial, "", table, flags=re.IGNORECASE))
        self._denied = {word for word in denied if len(word) > 3 and word not in elsewhere}
        self._spellings = sorted({*re.findall(facts._TERM, table.lower()), *self._held, *free})  # "07" and "7"
        self._tokenizer = tokenizer

    def kept_by(self, sentence: str) -> bool:
        """Whether a finished sentence keeps all the rules."""
        loops = re.findall(r"(\W{1,6})\1\1", sentence)  # of punctuation, as in "- - -"
        if any(3 * marks not in self._table for marks in loops):
            return False
        said = facts.terms(sentence)
        for i, term in enumerate(said):
            if term in self._denied and _NEGATIONS.isdisjoint(said[max(i - _REACH, 0) : i]):
                return False
        return set(facts.overused(said, self._held)) <= self._free and not facts.stutters(said, self._held)

    def next_tokens(self, ids: list[int], likeliest: Sequence[int], count: int) -> list[int]:
        """Up to `count` tokens that may follow `ids`, taken from the model's `likeliest` if possible."""
        candidates = chain(likeliest, self._ways_out(ids, likeliest))
        return list(islice((token for token in candidates if self._allows(ids, token)), count))

    def bonus(self, ids: list[int], token: int) -> float:
        """The reward that `token` earns, by completing a term of the table that the sentence has not yet said."""
        before, after = (set(facts.terms(self._tokenizer.decode(each))) for each in (ids, [*ids, token]))
        return self._reward * (len(after & self._values) - len(before & self._values))

    def trim(self, ids: list[int]) -> list[int]:
        """A sentence that met the limit of tokens may have stopped inside a number."""
        while not self.kept_by(self._tokenizer.decode(ids)):
            ids = ids[:-1]
        return ids

    def _allows(self, ids: list[int], token: int) -> bool:
        if token == self._tokenizer.eot_token:
            return self.kept_by(self._tokenizer.decode(ids))
        return any(True for _ in self._endings(self._tokenizer.decode([*ids, token])))

    def _endings(self, sentence: str) -> Iterator[str]:
        """What could finish the last term within the rules: after "1," that may be "000"."""
        if self.kept_by(sentence):
            yield ""
        begun = re.search(r"[0-9]+([.,][0-9]+)*[.,]?\Z|[^\W0-9_]+\Z", sentence.lower())
        for spelling in self._spellings:
            if begun and spelling.startswith(begun[0]):
                ending = spelling.removeprefix(begun[0])
                if self.kept_by(sentence + ending):
                    yield ending

    def _ways_out(self, ids: list[int], tried: Sequence[int]) -> Iterator[int]:
        """A token was allowed because an ending exists. Offering that ending rules out dead ends."""
        endings = self._endings(self._tokenizer.decode(ids))
        firsts = {self._tokenizer.encode_ordinary(ending)[0] for ending in endings if ending}
        yield from sorted((firsts | {self._tokenizer.eot_token}) - set(tried))
