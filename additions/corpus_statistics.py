"""What the training sentences show of how they use their tables. word_scores.py sets its prices by it.

Tables and sentences here are as the model reads them: see normalisation.py.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

import torch.nn.functional as F
from tiktoken import Encoding
from torch import Tensor

from additions import english, mention_rates, terms, yes_no
from additions.english import FUNCTION_WORDS
from additions.mention_rates import Rates
from data import Pair, Table

_MOSTLY = 0.75
_ENOUGH = 5  # tables, to learn a licence from
_LICENCE_BY_CHANCE = 1e-4  # so low, as every clue is tried with every word
_NEED_BY_CHANCE = 0.1
_ALIKE = 0.55  # the cosine of two embeddings: Denmark and Danish have 0.69


@dataclass(frozen=True)
class CorpusStatistics:
    """How the training sentences use their tables. It is saved with a run."""

    mention_rates: Rates = field(default_factory=dict)
    preceding_words: dict[str, list[str]] = field(default_factory=dict)  # a birth place comes after "in" or "from"
    association_rules: dict[str, list[str]] = field(
        default_factory=dict
    )  # "bats:" supports "baseball", "denmark" "danish"
    phrasing: list[str] = field(default_factory=list)  # words that claim nothing, and so are free
    required_fields: dict[str, list[str]] = field(default_factory=dict)  # but "wash" only with "dishwasher safe: no"
    vocabulary: list[str] = field(default_factory=list)  # words of two or more sentences
    reward: float = 1.0  # what a word of the table earns, see word_scores.fair_reward
    usual_length: int = 0  # in tokens: three quarters of the sentences are no longer. See search.Policy
    alike: list[list[str]] = field(default_factory=list)  # pairs of columns that hold like values


def clues_of(table: Table) -> set[str]:
    """What can license a word: a fact about its cells, or a word of a value."""
    words = {word for value in table.values() for word in terms.texts(value) if word[0].isalpha()}
    return _facts(table) | words - FUNCTION_WORDS


def _facts(table: Table) -> set[str]:
    """Each attribute, as "cordless:", and each answer, as "cordless: no"."""
    given = {name: yes_no.of_cell(name, value) for name, value in table.items()}
    return {f"{name}:" for name in table} | {f"{name}: {answer}" for name, answer in given.items() if answer}


def learn(pairs: Sequence[Pair], tokenizer: Encoding, embedding: Tensor, all_matter: bool = False) -> CorpusStatistics:
    """If `all_matter`, as the columns that a user chose do, no attribute is quoted too seldom."""
    quoted = mention_rates.learn(pairs)
    if all_matter:
        quoted = {name: max(rate, mention_rates.SELDOM) for name, rate in quoted.items()}
    sentences = Counter(word for _, sentence in pairs for word in set(terms.texts(sentence)))
    vocabulary = sorted(word for word, count in sentences.items() if count >= 2 and word[0].isalpha())
    needs = _needs(pairs)
    uses = _phrasing(pairs, quoted, needs)

    licences, phrasing = defaultdict(set), []
    for clue, word in *_implied(pairs, vocabulary), *_nationalities(tokenizer, embedding):
        if word not in uses and word != clue:
            licences[clue].add(word)
    for word, leads_to in uses.items():
        if leads_to.count("") > (1 - _MOSTLY) * len(leads_to) or _paraphrases(word, needs):
            phrasing.append(word)
        else:  # "weighs" leads up to a weight, so it is free only if the table has one
            for name, count in Counter(leads_to).items():
                if name and count >= max(2, len(leads_to) / 10):
                    licences[name + ":"].add(word)
    return CorpusStatistics(
        mention_rates=quoted,
        preceding_words=_leads(pairs),
        association_rules={clue: sorted(licences[clue]) for clue in sorted(licences)},
        phrasing=sorted(phrasing),
        required_fields={word: needs[word] for word in sorted(uses) if word in needs},
        vocabulary=vocabulary,
        alike=alike(pairs, quoted),
    )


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
    clues = [clues_of(table) for table, _ in pairs]
    # The numbers of the pairs with each clue, with each word, and with each word that is not of their table.
    having, using, adding = defaultdict(set), defaultdict(set), defaultdict(set)
    for n, (_, sentence) in enumerate(pairs):
        for clue in clues[n]:
            having[clue].add(n)
        for word in terms.texts(sentence):
            using[word].add(n)
            if word not in clues[n]:
                adding[word].add(n)
    kin = defaultdict(list)
    for word in vocabulary:
        kin[word[:4]].append(word)

    for word in set(vocabulary) - FUNCTION_WORDS:
        users = {n for other in kin[word[:4]] if english.akin(word, other) for n in using[other]}
        usual = len(users) / len(pairs)
        together = Counter(chain.from_iterable(clues[n] for n in users))
        share = {clue: count / len(having[clue]) for clue, count in together.items() if len(having[clue]) >= _ENOUGH}
        explained: set[int] = set()
        for clue in sorted((clue for clue in share if share[clue] >= _MOSTLY), key=lambda clue: (-share[clue], clue)):
            if usual >= _MOSTLY:  # most sentences use it anyway, as they do "song"
                is_sure = clue.endswith(":")
            else:
                is_sure = _tail(together[clue], len(having[clue]), usual) < _LICENCE_BY_CHANCE
            # Most people with a height are footballers, but not those whom no surer clue shows to be one.
            rest = having[clue] - explained
            is_own_form = len(having[clue] & adding[word]) >= len(having[clue]) / 5  # "novella" is not "novel"
            if is_sure and is_own_form and len(rest & users) + 1 >= _MOSTLY * len(rest):
                explained |= having[clue]
                yield clue, word


def _tail(k: int, n: int, p: float) -> float:
    """The chance of k or more in n, if each has the chance p."""
    ways = [math.lgamma(n + 1) - math.lgamma(i + 1) - math.lgamma(n - i + 1) for i in range(k, n + 1)]  # their logs
    return sum(math.exp(log + i * math.log(p) + (n - i) * math.log(1 - p)) for i, log in enumerate(ways, k))


def _needs(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """For each word that sentences add, what all their tables had, where chance would hardly give that."""
    having: Counter[str] = Counter()
    uses = defaultdict(list)
    for table, sentence in pairs:
        facts = _facts(table)
        having.update(facts)
        for word in set(terms.texts(sentence)) - set(terms.texts(" ".join(table.values()))):
            uses[word].append(facts)
    needs = {}
    for word, tables in uses.items():
        chance = {fact: (having[fact] / len(pairs)) ** len(tables) for fact in set.intersection(*tables)}
        if len(tables) >= 3 and min(chance.values(), default=1) < _NEED_BY_CHANCE:
            needs[word] = sorted(fact for fact in chance if chance[fact] < _NEED_BY_CHANCE)
    return needs


def _paraphrases(word: str, needs: dict[str, list[str]]) -> bool:
    """Whether the word is the sentences' way to say a yes or a no, as "corded" is."""
    return any(not fact.endswith(":") for fact in needs.get(word, ()))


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


def _phrasing(pairs: Sequence[Pair], quoted: mention_rates.Rates, needs: dict[str, list[str]]) -> dict[str, list[str]]:
    """The words that sentences add to their tables, but hardly as a name or in a description of something.

    For each use of such a word, the attribute that it leads up to, or "".
    """
    claims: Counter[str] = Counter()
    uses = defaultdict(list)
    for table, sentence in pairs:
        claimed = terms.texts(english.descriptions(sentence))
        source = mention_rates.sources(table, quoted)
        said = [word for word in terms.texts(sentence) if word not in FUNCTION_WORDS]
        for word, following in zip(said, [*said[1:], ""], strict=False):
            if word.isalpha() and len(word) > 1 and word not in source:
                uses[word].append(source.get(following, ""))
                claims[word] += word in claimed and not _paraphrases(word, needs)
    return {word: leads for word, leads in uses.items() if len(leads) >= 2 and claims[word] < len(leads) / 2}


def alike(pairs: Sequence[Pair], rates: mention_rates.Rates) -> list[list[str]]:
    """The pairs of quoted columns that hold like values, as the goals of two teams do."""
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for table, _ in pairs:
        for name, value in table.items():
            columns[name][value] += 1
    common = [name for name in columns if columns[name].total() >= len(pairs) / 4]

    found = []
    for a, b in combinations([name for name in common if mention_rates.rate(rates, name) > mention_rates.SELDOM], 2):
        rows = [(table[a], table[b]) for table, _ in pairs if a in table and b in table]
        shared = [one for one, other in rows if one != other and one in columns[b] and other in columns[a]]
        if len(shared) > len(rows) / 4:
            found.append([a, b])
    return found
