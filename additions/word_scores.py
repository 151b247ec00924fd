"""Saying only what the table supports.

Most training sentences say something that their tables do not, such as a nationality, so a model
learns to guess. Three things hold it back:

1. Prices. In the search, a word of the table earns, and a word that nothing supports costs.
2. Silence. Training also shows the sentences without their guesses: a fluent way to say less.
3. The veto. What the switch copies must also make sense to the generator.

Tables and sentences here are as the model reads them: see normalisation.py.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from tiktoken import Encoding

from additions import english, mention_rates, terms
from additions.corpus_statistics import CorpusStatistics, clues_of
from additions.english import FUNCTION_WORDS
from additions.mention_rates import SELDOM
from data import Pair, Table

_COST = 3.0  # of a guess, in log P, when the caution is 1
_OFTEN = 0.3  # from this share on, they earn the whole reward
_EARNING_WORDS = 8  # of a cell, or a long one would be copied for its reward


# ---- 1. Prices ----


class WordScores:
    """What each word adds to the log P of a sentence about one table. docs/recipe.md has the list of prices."""

    def __init__(
        self, table: Table, habits: CorpusStatistics, tokenizer: Encoding, reward: float = 0.0, caution: float = 1.0
    ):
        self._habits, self._tokenizer = habits, tokenizer
        self.cost = _COST * caution
        self.reward = (
            reward * habits.reward * (1 + 0.7 * max(1 - caution, 0))
        )  # less caution is for BLEU, which pays for length
        self._cells = {name: terms.texts(value) for name, value in table.items()}
        self._names = set(terms.texts(" ".join(table)))
        self._subject = _subject_words(list(self._cells.values()))
        self._source = mention_rates.sources(table, habits.mention_rates)
        self._rates = {
            word: mention_rates.rate(habits.mention_rates, name, word) for word, name in self._source.items()
        }
        self._free = FUNCTION_WORDS | self._licensed(table)

    def of(self, word: str, times: int = 1, previous: str = "") -> float:
        """The price of a word or number that follows `previous`, and is said for the first time, or the second."""
        if self.doubt(word, times, previous):
            return -self.cost
        return self._earning(word) if times == 1 else 0.0

    def doubt(self, word: str, times: int, previous: str) -> str:
        """Why a word costs, or "" if it does not."""
        if word in self._free:
            return ""
        if times > 1:  # as in "Ann Lee, better known as Ann Lee"
            return "said again" if times > self._subject.get(word, times) else ""
        if self._is_quoted(word):
            return "without its usual preposition" if self._lacks_its_preposition(word, previous) else ""
        if word in self._source and word not in self._names:  # probably the wrong cell: a caption, or the goals scored
            return "from a seldom quoted cell"
        return "guessed" if word[0].isalpha() and not self._is_relative(word) else ""  # the rules see to numbers

    def _is_quoted(self, word: str) -> bool:
        """Whether it is of an attribute that sentences quote."""
        return self._rates.get(word, 0) >= SELDOM

    def _earning(self, word: str) -> float:
        if not self._is_quoted(word) or word not in self._cells[self._source[word]][:_EARNING_WORDS]:
            return 0.0
        return self.reward * min(self._rates[word] / _OFTEN, 1)

    def _licensed(self, table: Table) -> set[str]:
        """The sentences' phrasing, and the words that go with this table's clues, if it has what they need."""
        clues, habits = clues_of(table), self._habits
        words = {word for clue in clues for word in habits.association_rules.get(clue, ())}.union(habits.phrasing)
        return {word for word in words if clues.issuperset(habits.required_fields.get(word, ()))}

    def _lacks_its_preposition(self, word: str, previous: str) -> bool:
        """One who was born in Rugby is no "rugby player". But "retired" may stand anywhere."""
        name = self._source[word]
        if name not in self._habits.preceding_words or not word.isalpha() or word.endswith("ed"):
            return False
        return previous not in ("the", *self._habits.preceding_words[name], *self._cells[name])

    def _is_relative(self, word: str) -> bool:
        """As "italian" is of "italy". It must be a known word, or any garbage after "ital" would be free."""
        kin = [other for other in self._source if other[:4] == word[:4] and english.akin(word, other)]
        # An attribute's name must match more closely: "article" makes nobody an artist.
        kin += [name for name in self._names if name[:4] == word[:4] and english.akin(word, name, but=1)]
        if not kin:
            return False
        tokens = min(len(self._tokenizer.encode_ordinary(" " + form)) for form in (word, word.title()))
        return tokens == 1 or word in self._habits.vocabulary or any(english.derived(word, other) for other in kin)

    def may_go_free(self, beginning: str) -> bool:
        """Whether more letters could make a word that costs nothing. If so, the search does not charge yet."""
        known = terms.starting_with(beginning, self._habits.vocabulary)
        return bool(terms.starting_with(beginning, self._unpaid)) or any(map(self._is_relative, known))

    @cached_property
    def _unpaid(self) -> list[str]:
        return sorted({*filter(self._is_quoted, self._source), *self._free})

    def unsupported(self, sentence: str) -> dict[str, str]:
        """The words of a sentence that cost, each with the reason."""
        said = terms.texts(sentence)
        steps = enumerate(pairwise(["", *said]), 1)
        doubts = [(word, self.doubt(word, said[:n].count(word), previous)) for n, (previous, word) in steps]
        return {word: doubt for word, doubt in doubts if doubt}

    def opens_a_value(self, text: str) -> bool:
        """Whether the text begins as an often quoted cell does."""
        said, rates = terms.texts(text), self._habits.mention_rates
        openings = [
            cell[:2] for name, cell in self._cells.items() if cell and mention_rates.rate(rates, name) >= _OFTEN
        ]
        return any(said[: len(opening)] == opening for opening in openings)


def _subject_words(cells: list[list[str]]) -> dict[str, int]:
    """How often the table has each word of its first cell. One that echoes all of it adds none, but a brand does."""
    subject, *others = cells or [[]]
    distinct = {tuple(cell) for cell in others if not set(subject) <= set(cell)}
    return Counter(subject + [word for cell in distinct for word in cell if word in subject])


def fair_reward(pairs: Sequence[Pair], habits: CorpusStatistics, tokenizer: Encoding) -> float:
    """The more the training sentences guess, the shorter caution leaves ours, and the more the table must make up.

    At this reward, their words of the table earn what their guesses cost.
    """
    earned = paid = 0.0
    for table, sentence in pairs:
        prices = WordScores(table, habits, tokenizer, reward=1.0)
        paid += prices.cost * len(prices.unsupported(sentence))
        earned += sum(map(prices._earning, set(terms.texts(sentence))))
    return round(paid / max(earned, 1), 2)
