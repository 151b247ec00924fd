"""Not in the paper: saying only what the table supports.

Most training sentences say something that their tables do not, such as a nationality, so a model
learns to guess. Three things hold it back:

1. Prices. In the search, a word of the table earns, and a word that nothing supports costs.
2. Silence. Training also shows the sentences without their guesses: a fluent way to say less.
3. The veto. What the switch copies must also make sense to the generator.

Tables and sentences here are as the model reads them: see style.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch.nn.functional as F
from tiktoken import Encoding
from torch import Tensor

from additions import english, terms
from additions.english import FUNCTION_WORDS
from additions.style import quotes
from data import Pair
from model import Output
from plumbing.tables.rows import Table

_COST = 3.0  # of a guess, in log P, when the caution is 1
_SELDOM = 0.12  # if sentences quote a smaller share of an attribute's words, those cost too
_OFTEN = 0.3  # from this share on, they earn the whole reward
_MOSTLY = 0.75
_ENOUGH = 5  # tables, to learn a licence from
_ALIKE = 0.55  # the cosine of two embeddings: Denmark and Danish have 0.69


@dataclass(frozen=True)
class Habits:
    """How the training sentences use their tables. It is saved with a run."""

    quoted: dict[str, float] = field(default_factory=dict)  # for each attribute, the share of its words that is said
    leads: dict[str, list[str]] = field(default_factory=dict)  # a birth place comes after "in" or "from"
    licences: dict[str, list[str]] = field(default_factory=dict)  # "bats:" supports "baseball", "denmark" "danish"
    phrasing: list[str] = field(default_factory=list)  # words that claim nothing, and so are always free
    vocabulary: list[str] = field(default_factory=list)  # words of two or more sentences


# ---- 1. Prices ----


def earning(reward: float, caution: float) -> float:
    """The most that a word earns. Below a caution of 1 it rises, since BLEU pays for length."""
    return reward * (1 + 0.7 * max(1 - caution, 0))


class Prices:
    """What each word adds to the log P of a sentence about one table."""

    def __init__(self, table: Table, habits: Habits, tokenizer: Encoding, reward: float = 0.0, caution: float = 1.0):
        self._tokenizer, self._cost = tokenizer, _COST * caution
        self._vocabulary = habits.vocabulary
        cells = {name: terms.texts(value) for name, value in table.items()}

        # A word of the table goes by the most quoted attribute that has it. A new attribute earns a little.
        rates = {name: habits.quoted.get(name, _SELDOM) for name in cells}
        source = {word: name for name in sorted(cells, key=rates.__getitem__) for word in cells[name]}
        rate = {word: rates[name] for word, name in source.items()}
        most = earning(reward, caution)
        self._earnings = {word: most * min(q / _OFTEN, 1) for word, q in rate.items() if q >= _SELDOM}
        names = terms.texts(" ".join(table))
        self._seldom = rate.keys() - self._earnings.keys() - set(names)
        leads = {name: {"the", *habits.leads[name], *cells[name]} for name in cells if name in habits.leads}
        self._leads = {word: leads[name] for word, name in source.items() if name in leads and word.isalpha()}

        # Other words are free if the table supports them.
        licensed = {word for clue in _clues(table) & habits.licences.keys() for word in habits.licences[clue]}
        self._free = FUNCTION_WORDS | licensed | set(habits.phrasing)
        self._stems = defaultdict(list)
        for word in [*rate, *names]:  # an attribute's name must match more closely: "article" makes nobody an artist
            self._stems[word[:4]].append((word, 2 if word in rate else 1))
        relatives = [word for word in habits.vocabulary if word[:4] in self._stems and self._is_relative(word)]
        self._unpaid = sorted({*self._earnings, *self._free, *relatives})
        self._subject = _subject_words(list(cells.values()))
        self._openings = [cells[name][:2] for name in cells if cells[name] and rates[name] >= _OFTEN]

    def of(self, word: str, times: int = 1, previous: str = "") -> float:
        """The price of a word or number that follows `previous`, and is said for the first time, or the second."""
        if self._is_guess(word, times, previous):
            return -self._cost
        return self._earnings.get(word, 0.0) if times == 1 else 0.0

    def _is_guess(self, word: str, times: int, previous: str) -> bool:
        if word in self._free:
            return False
        if times > 1:  # as in "Ann Lee, better known as Ann Lee"
            return times > self._subject.get(word, times)
        if word in self._earnings:
            # One who was born in Rugby is no "rugby player". But "retired" may stand anywhere.
            return word in self._leads and previous not in self._leads[word] and not word.endswith("ed")
        if word in self._seldom:  # probably the wrong cell: a caption, or the goals scored
            return True
        return word[0].isalpha() and not self._is_relative(word)  # constraints.py sees to other numbers

    def may_go_free(self, beginning: str) -> bool:
        """Whether more letters could make a word that costs nothing. If so, the search does not charge yet."""
        return bool(terms.starting_with(beginning, self._unpaid))

    def guesses(self, sentence: str) -> list[str]:
        said = terms.texts(sentence)
        steps = enumerate(pairwise(["", *said]), 1)
        return [word for n, (previous, word) in steps if self._is_guess(word, said[:n].count(word), previous)]

    def opens_a_value(self, text: str) -> bool:
        """Whether the text begins as an often quoted cell does."""
        said = terms.texts(text)
        return any(said[: len(opening)] == opening for opening in self._openings)

    def _is_relative(self, word: str) -> bool:
        """As "italian" is of "italy". It must be a known word, or any garbage after "ital" would be free."""
        kin = [other for other, but in self._stems.get(word[:4], ()) if english.akin(word, other, but)]
        if not kin:
            return False
        tokens = min(len(self._tokenizer.encode_ordinary(" " + form)) for form in (word, word.title()))
        return tokens == 1 or word in self._vocabulary or any(english.derived(word, other) for other in kin)


def _clues(table: Table) -> set[str]:
    """What can license a word: an attribute, marked by a colon, or a word of a value."""
    words = {word for value in table.values() for word in terms.texts(value) if word[0].isalpha()}
    return {name + ":" for name in table} | words - FUNCTION_WORDS


def _subject_words(cells: list[list[str]]) -> dict[str, int]:
    """How often the table has each word of its first cell. A cell that only echoes a longer one does not count."""
    subject = set(cells[0] if cells else ())
    distinct: list[list[str]] = []
    for cell in sorted((cell for cell in cells if subject.intersection(cell)), key=len, reverse=True):
        if not any(set(cell) <= set(longer) for longer in distinct):
            distinct.append(cell)
    return Counter(word for cell in distinct for word in cell if word in subject)


# ---- 2. Silence ----


def silence(sentence: str, prices: Prices) -> str:
    """ "is a former Russian actor and poet" becomes "is an actor", if the table supports no more than that."""

    def shorten(phrase: re.Match[str]) -> str:
        items = english.items(phrase["nouns"])
        kept = [item for item in items if not prices.guesses(item[-1])] or items[:1]  # a phrase needs one noun
        kept = [[word for word in modifiers if not prices.guesses(word)] + [noun] for *modifiers, noun in kept]
        return phrase[0] if kept == items else f"{phrase['verb']} {english.with_article(kept)}"

    def name_alone(phrase: re.Match[str]) -> str:  # "by American rapper Post Malone" becomes "by Post Malone"
        words = phrase[0].split()
        start = next((n for n in range(len(words)) if prices.opens_a_value(" ".join(words[n:]))), 0)
        return " ".join(words[start:]) if prices.guesses(" ".join(words[:start])) else phrase[0]

    return english.AFTER_BY.sub(name_alone, english.IS_A.sub(shorten, sentence))


# ---- 3. The veto ----


def veto(output: Output) -> Tensor:
    """The geometric mean of the mixture and the generator's own distribution, as log P, (B, T, V).

    A word must now be likely under both. An open switch can no longer run on from one date into the next.
    """
    return ((output.distribution() + output.log_p_vocab) / 2).log_softmax(-1)


# ---- Learning the habits from the pairs. A first reading can stop here. ----


def learn(pairs: Sequence[Pair], tokenizer: Encoding, embedding: Tensor, all_matter: bool = False) -> Habits:
    """If `all_matter`, as the columns that a user chose do, no attribute is quoted too seldom."""
    sentences = Counter(word for _, sentence in pairs for word in set(terms.texts(sentence)))
    vocabulary = sorted(word for word, count in sentences.items() if count >= 2 and word[0].isalpha())
    licences, phrasing = defaultdict(set), []
    uses = _phrasing(pairs)
    for clue, word in *_implied(pairs, vocabulary), *_nationalities(tokenizer, embedding):
        if word not in uses and word != clue:
            licences[clue].add(word)
    for word, leads_to in uses.items():
        if leads_to.count("") > (1 - _MOSTLY) * len(leads_to):
            phrasing.append(word)
        else:  # "weighs" leads up to a weight, so it is free only if the table has one
            for name, count in Counter(leads_to).items():
                if name and count >= max(2, len(leads_to) / 10):
                    licences[name + ":"].add(word)
    listed = {clue: sorted(licences[clue]) for clue in sorted(licences)}
    return Habits(_quoted(pairs, all_matter), _leads(pairs), listed, sorted(phrasing), vocabulary)


def _quoted(pairs: Sequence[Pair], all_matter: bool) -> dict[str, float]:
    read: Counter[str] = Counter()
    said: Counter[str] = Counter()
    for table, sentence in pairs:
        for name, places in quotes(table, sentence).items():
            read[name] += len(set(terms.texts(table[name])))
            said[name] += len(places)
    # Four more words, quoted at the rate of _SELDOM, keep an attribute that was seen once from an extreme.
    quoted = {name: round((said[name] + 4 * _SELDOM) / (read[name] + 4), 3) for name in read}
    return {name: max(rate, _SELDOM) for name, rate in quoted.items()} if all_matter else quoted


def _leads(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """The attributes that mostly come after a preposition, each with the ones that it takes."""
    before: dict[str, list[str]] = defaultdict(list)
    for table, sentence in pairs:
        said = ["", *terms.texts(sentence)]
        for name, value in table.items():
            first = [word for word in terms.texts(value)[:1] if word in said and word not in FUNCTION_WORDS]
            before[name] += [said[said.index(word) - 1] for word in first]
    leads = {name: [word for word in words if word in english.PREPOSITIONS] for name, words in before.items()}
    bound = [name for name in leads if len(leads[name]) >= max(_ENOUGH, _MOSTLY * len(before[name]))]
    return {name: sorted(set(leads[name])) for name in bound}


def _implied(pairs: Sequence[Pair], vocabulary: list[str]) -> Iterator[tuple[str, str]]:
    """Each clue with the words that sentences mostly use when their table has it."""
    having, using = defaultdict(set), defaultdict(set)  # the numbers of the pairs with each clue, and with each word
    for n, (table, sentence) in enumerate(pairs):
        for clue in _clues(table):
            having[clue].add(n)
        for word in terms.texts(sentence):
            using[word].add(n)
    clues = sorted(clue for clue in having if len(having[clue]) >= _ENOUGH)
    for word in set(vocabulary) - FUNCTION_WORDS:
        kin = [other for other in vocabulary if other[:4] == word[:4] and english.akin(word, other)]
        users = {n for other in kin for n in using[other]}
        share = {clue: len(having[clue] & users) / len(having[clue]) for clue in clues}
        explained: set[int] = set()
        for clue in sorted((clue for clue in clues if share[clue] >= _MOSTLY), key=lambda clue: -share[clue]):
            # Most people with a height are footballers, but not those whom no surer clue shows to be one.
            rest = having[clue] - explained
            is_own_form = len(having[clue] & using[word]) >= len(having[clue]) / 5  # "novella" is not "novel"
            if len(rest & users) + 1 >= _MOSTLY * len(rest) and is_own_form:
                explained |= having[clue]
                yield clue, word


def _nationalities(tokenizer: Encoding, embedding: Tensor) -> Iterator[tuple[str, str]]:
    """Each name with the adjective that GPT-2's embedding puts closest to it."""
    pieces = tokenizer.decode_tokens_bytes(range(tokenizer.n_vocab))
    proper = {i: piece[1:].decode().lower() for i, piece in enumerate(pieces) if re.fullmatch(rb" [A-Z][a-z]+", piece)}
    adjectives = [i for i, word in proper.items() if word.endswith(("an", "sh", "ese", "ch", "i", "iss", "ek"))]
    names = sorted(proper.keys() - adjectives)
    if not (adjectives and names):
        return
    centre = embedding.mean(0)
    of_names, of_adjectives = F.normalize(embedding[names] - centre), F.normalize(embedding[adjectives] - centre)
    cosine, closest = (of_names @ of_adjectives.T).max(1)
    # April is close to March too. But from a country to its adjective, the step is always in one direction.
    steps = F.normalize(of_adjectives[closest] - of_names)
    usual_step = F.normalize(steps[cosine >= _ALIKE].mean(0), dim=0)
    for n in ((cosine >= _ALIKE) & (steps @ usual_step >= 0.3)).nonzero()[:, 0].tolist():
        yield proper[names[n]], proper[adjectives[closest[n]]]


def _phrasing(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """The words that sentences add to their tables, but hardly as a name or in a description of something.

    For each use of such a word, the attribute that it leads up to, or "".
    """
    claims: Counter[str] = Counter()
    uses = defaultdict(list)
    for table, sentence in pairs:
        claimed = terms.texts(english.descriptions(sentence))
        source = {word: name for name, value in reversed(table.items()) for word in terms.texts(value)}
        said = [word for word in terms.texts(sentence) if word not in FUNCTION_WORDS]
        for word, following in zip(said, [*said[1:], ""], strict=False):
            if word.isalpha() and len(word) > 1 and word not in source:
                uses[word].append(source.get(following, ""))
                claims[word] += word in claimed
    return {word: leads for word, leads in uses.items() if len(leads) >= 2 and claims[word] < len(leads) / 2}
