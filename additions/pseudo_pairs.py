"""Learning from sentences that have no tables, by guessing the table behind each."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from additions import mention_rates, terms
from data import Pair, Table

_WORD = r"\w\.(?= )|\w+(?:[-'’.,/:]\w+)*|\S"  # an initial, a word or number, or a mark
_ADDED = ""  # stands for the attribute of a word that the sentence adds to its table
_OFTEN = 0.05  # of the pairs
_GAP = 2  # how many function words or marks may stand inside a value, as in "Lord of the Rings"


def make(sentences: Sequence[str], pairs: Sequence[Pair]) -> list[Pair]:
    """Each sentence with a table of its own content words, under the attributes that the real pairs suggest."""
    guesser = TableGuesser(pairs)
    return [Pair(guesser.table(sentence), sentence) for sentence in sentences]


def _attributes(table: Table, words: Sequence[str], rates: mention_rates.Rates) -> list[str]:
    """For each word of a sentence, the attribute that it comes from."""
    source = mention_rates.sources(table, rates)
    return [next((source[term] for term in terms.texts(word) if term in source), _ADDED) for word in words]


class TableGuesser:
    """Guesses the table behind a sentence, by naive Bayes over each word's neighbours. The pairs give the counts."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        sentences = [re.findall(_WORD, sentence) for _, sentence in pairs]
        rates = mention_rates.learn(pairs)
        labels = [_attributes(table, words, rates) for (table, _), words in zip(pairs, sentences, strict=True)]

        # With no part-of-speech tagger, a function word is one that sentences often add to their tables.
        # A name is never one: the model would learn to say "American" of anybody.
        added: Counter[str] = Counter()
        for words, names in zip(sentences, labels, strict=True):
            added.update({word for word, name in zip(words, names, strict=True) if name == _ADDED})
        self.function_words = {word for word in added if word.islower() and added[word] >= max(2, _OFTEN * len(pairs))}

        self.words: Counter[str] = Counter()  # how many come from each attribute
        self.seen: Counter[tuple[str, str]] = Counter()  # and how many of those had each clue
        for words, names in zip(sentences, labels, strict=True):
            for i, name in enumerate(names):
                if name != _ADDED:
                    self.words[name] += 1
                    self.seen.update((name, clue) for clue in self._clues(words, i, names[:i]))

    def _is_content(self, word: str) -> bool:
        return word[0].isalnum() and word not in self.function_words

    def _shape(self, word: str) -> str:
        if word.isdigit():
            return "0" * len(word)
        if self._is_content(word):
            return "Name" if word[0].isupper() else "word"
        return word

    def _clues(self, words: Sequence[str], i: int, earlier: Sequence[str]) -> list[str]:
        before, itself, after = ["<", *map(self._shape, words), ">"][i : i + 3]
        lead = next((word for word in reversed(words[:i]) if not self._is_content(word)), "<")
        last = next((name for name in reversed(earlier) if name != _ADDED), "<")
        return [f"is {words[i]}", f"like {itself}", f"after {before} and {last}", f"before {after}", f"led by {lead}"]

    def _likeliest(self, clues: Sequence[str]) -> str:
        def log_p(name: str) -> float:
            """log P(attribute) + Σ log P(clue | attribute). The constants allow for clues that were never seen."""
            count = self.words[name]
            return math.log(count) + sum(math.log((self.seen[name, clue] + 0.05) / (count + 20)) for clue in clues)

        return max(self.words, key=log_p, default=_ADDED)

    def table(self, sentence: str) -> Table:
        matches = list(re.finditer(_WORD, sentence))
        words = [match[0] for match in matches]
        names: list[str] = []
        for i, word in enumerate(words):
            names.append(self._likeliest(self._clues(words, i, names)) if self._is_content(word) else _ADDED)

        table: Table = {}
        places = [i for i, name in enumerate(names) if name != _ADDED]
        for previous, i in zip([-1, *places], places, strict=False):
            name = names[i]
            if name not in table:
                table[name] = words[i]
            elif names[previous] == name and i - previous - 1 <= _GAP:
                table[name] += sentence[matches[previous].end() : matches[i].end()]
            else:
                table[name] += ", " + words[i]
        return table
