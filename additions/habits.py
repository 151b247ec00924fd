"""What the training sentences show of how they use their tables. caution.py sets its prices by it.

Tables and sentences here are as the model reads them: see style.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch.nn.functional as F
from tiktoken import Encoding
from torch import Tensor

from additions import english, terms
from additions.english import FUNCTION_WORDS
from additions.style import quotes
from data import Pair, Table

SELDOM = 0.12  # if sentences quote a smaller share of an attribute's words, those cost too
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


def clues_of(table: Table) -> set[str]:
    """What can license a word: an attribute, marked by a colon, or a word of a value."""
    words = {word for value in table.values() for word in terms.texts(value) if word[0].isalpha()}
    return {name + ":" for name in table} | words - FUNCTION_WORDS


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
    # Four more words, quoted at the rate of SELDOM, keep an attribute that was seen once from an extreme.
    quoted = {name: round((said[name] + 4 * SELDOM) / (read[name] + 4), 3) for name in read}
    return {name: max(rate, SELDOM) for name, rate in quoted.items()} if all_matter else quoted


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
        for clue in clues_of(table):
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
