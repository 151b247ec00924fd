"""Text normalisation and truecasing: between the text as the data writes it, and as GPT-2 reads it best.

The paper's data is lower-cased and tokenised, and GPT-2 was trained on ordinary text. It knows much about
"Indonesia", which is one token, and little about "ind", "ones", "ia".

    before  andri ibo -lrb- born 3 april 1990 -rrb- is from sentani , indonesia .
    after   Andri Ibo ( born 3 April 1990) is from Sentani, Indonesia.

A Normaliser is learned from the training pairs. It also orders a table's cells, and shortens those that sentences
seldom mention. What the model writes is turned back into the data's own form.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from statistics import fmean

from tiktoken import Encoding

from additions import english, mention_rates, punctuation, terms, yes_no
from data import Pair, Table

_TIME = r"(?:[Tt]\d\d:\d\d| \d\d:\d\d(?=:))(?::[\d.]+)?(?: ?(?:[Zz]|UTC|utc|[+-]\d\d:?\d\d))?"  # as machines write it
_ISO_DATE = rf"(?<![\w-])(1\d{{3}}|2[01]\d\d)-(\d\d)-(\d\d)(?:{_TIME})?(?![\w-])"
_SHORT_TABLE = 35  # words, on average; shorter tables are cheap enough to read whole
_WORTH_READING = 0.04  # words mentioned for each word read
_SHORTENED_TO = 3  # words
_LATE = 100  # a place beyond any sentence's end


@dataclass(frozen=True)
class Normaliser:
    # How the data is written
    lower: bool = False
    tokenised: bool = False  # spaces stand around punctuation
    escaped: bool = False  # brackets are written -lrb- and -rrb-
    recased: bool = False  # the model reads and writes with restored capitals
    ordered: bool = False  # every training table had its attributes in one order, that of the list below
    attributes: list[str] = field(default_factory=list)  # all that training saw
    # What the model reads of it
    skipped: list[str] = field(default_factory=list)  # attributes that it does not read
    shortened: list[str] = field(default_factory=list)  # those of which it reads three words
    ranked: list[str] = field(default_factory=list)  # the order in which it reads them
    yes_or_no: list[str] = field(default_factory=list)  # "cordless: no" is read as "cordless: not cordless"
    marks: dict[str, dict[str, bool]] = field(default_factory=dict)  # a column's own ways to say so
    spaced_hyphens: bool = False  # "3-1" is read and written as "3- 1", whose " 1" can be copied
    spelled_dates: bool = False  # "2022-03-14" is read as "14 March 2022"
    detokenised: bool = False  # "rome , italy" is read and written as "rome, italy"
    # What the training sentences say without their tables
    free: list[str] = field(default_factory=list)  # terms that constraints.py lets pass

    @cached_property
    def _unspaced(self) -> dict[str, str]:
        return {name.replace(" ", ""): name for name in self.attributes}

    @cached_property
    def _column(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.attributes)}

    @cached_property
    def _rank(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.ranked)}

    @cached_property
    def _seldom(self) -> set[str]:
        return {*self.skipped, *self.shortened}

    @cached_property
    def whole(self) -> "Normaliser":
        """The same, but it reads every cell in full. A sentence is checked against all of its table."""
        return replace(self, skipped=[], shortened=[])

    def knows(self, attribute: str) -> bool:
        """Whether training saw it. Spaces do not count: "birthplace" is "birth place"."""
        return attribute.replace(" ", "") in self._unspaced

    def table(self, table: Table) -> Table:
        """{"birthplace": "Turin, Italy"} becomes {"birth place": "turin , italy"} for WikiBio."""
        renamed: Table = {}
        for name, value in table.items():
            if name not in self._column:
                name = self._unspaced.get(name.replace(" ", ""), name)
            renamed[name] = f"{renamed[name]}, {value}" if name in renamed else value
        if self.ordered:
            renamed = _in_order(renamed, self._column)
        return {name: self.text(value) for name, value in renamed.items()}

    def text(self, text: str) -> str:
        if self.tokenised:
            text = self._escape(punctuation.tokenise(text))
        return terms.lower(text) if self.lower else text

    def reference(self, sentence: str) -> str:
        """A gold sentence is rewritten only if it is plainly written in another way."""
        if not (self.lower and re.search("[A-Z]", sentence)):
            return sentence
        return self.text(punctuation.detach_full_stop(sentence) if self.tokenised else sentence)

    def for_model(self, table: Table, sentence: str, tokenizer: Encoding) -> Pair:
        """What the model reads of a pair. `from_model` undoes the changes to the sentence."""
        table = self.table(table)
        if self.skipped:
            distinct = mention_rates.without_echoes(table)
            table = {name: value for name, value in distinct.items() if name not in self._seldom} or table
        if self.ranked:
            usual = {name: value for name, value in table.items() if name not in self._seldom}
            table = _in_order(usual, self._rank) | table
        cells = {name: self._natural(self._cell(name, value), tokenizer) for name, value in table.items()}
        return Pair(cells, self._natural(sentence, tokenizer))

    def from_model(self, text: str) -> str:
        if self.recased:
            text = terms.lower(text)
        if self.detokenised:
            text = punctuation.tokenise(punctuation.detach_full_stop(text))
        if not self.tokenised:
            text = punctuation.unspace_openings(text, self.spaced_hyphens)
        return self._escape(text)

    def _cell(self, name: str, value: str) -> str:
        """A value in the words that a sentence would use for it."""
        answer = self._marks(name).get(value.lower())
        if answer is not None:
            return name if answer else f"not {name}"
        if self.spelled_dates:
            value = re.sub(_ISO_DATE, _spell_date, value)
            value = terms.DATE.sub(_without_leading_zero, value)
        return _shorten(value) if self.shortened and name in self._seldom else value

    def _marks(self, name: str) -> dict[str, bool]:
        """The values of this column that mean yes or no."""
        if name in self.yes_or_no:
            return yes_no.MARKS | self.marks.get(name, {})
        is_new = self.ranked and name not in self._column
        return yes_no.WORDS if is_new else {}

    def _natural(self, text: str, tokenizer: Encoding) -> str:
        """Closer to what GPT-2 was trained on, and with the same tokens for a word wherever it stands."""
        if self.tokenised:
            text = punctuation.unescape(text)
        else:  # GPT-2 has other ids for a word without a space before it
            text = punctuation.space_openings(text, self.spaced_hyphens)
        if self.detokenised:
            text = punctuation.detokenise(text)
        if self.recased:
            text = re.sub(r"(?<![\w'])\w+", lambda word: _recase(word[0], tokenizer), terms.lower(text))
        return text

    def _escape(self, text: str) -> str:
        return punctuation.escape(text) if self.escaped else " ".join(text.split())


def learn(
    pairs: Sequence[Pair], skip: bool = True, recase: bool = True, natural: bool = False, shorten: bool = False
) -> Normaliser:
    """How the training pairs are written. The options are those of recipes.Settings."""
    text = "\n".join(sentence for _, sentence in pairs)
    everything = text + " ".join(value for table, _ in pairs for value in table.values())
    capitals = [letter for letter in everything if letter.isupper()]  # WikiBio kept a few, all beyond ASCII
    lower = not re.search("[A-Z]", everything) and len(capitals) <= len(everything) / 500
    spaced_marks, joined_marks = re.findall(r" [.,](?!\S)", text), re.findall(r"\S[.,](?!\S)", text)
    order, rates = _column_order(pairs), mention_rates.learn(pairs)
    normaliser = Normaliser(
        lower=lower,
        recased=lower and recase,
        tokenised=len(spaced_marks) > len(joined_marks),
        escaped="-lrb-" in text,
        ordered=bool(order),
        attributes=order or sorted({name for table, _ in pairs for name in table}),
        skipped=_seldom_mentioned(pairs, rates) if skip else [],
        shortened=_seldom_mentioned(pairs, rates) if shorten else [],
        free=_free_terms(pairs),
    )
    if not natural:
        return normaliser
    marks = yes_no.learn(pairs)
    quotes_iso_dates = re.sub(_ISO_DATE, _spell_date, text) != text  # such sentences need them as they are
    return replace(
        normaliser,
        ranked=_spoken_order(pairs, rates),
        yes_or_no=list(marks),
        marks={name: own for name, own in marks.items() if own},
        spaced_hyphens=True,
        spelled_dates=not quotes_iso_dates,
        detokenised=normaliser.tokenised,
    )


def _spell_date(found: re.Match[str]) -> str:
    try:
        day = date(*map(int, found.groups()))
    except ValueError:  # a code that only looks like a date
        return found[0]
    return f"{day.day} {english.MONTHS[day.month - 1]} {day.year}"


def _without_leading_zero(found: re.Match[str]) -> str:
    return re.sub(r"\b0(?=[1-9])", "", found[0])


def _shorten(value: str) -> str:
    """Its first words, and the rest of a date that they begin."""
    end = len(" ".join(value.split()[:_SHORTENED_TO]))
    date_ends = [found.end() for found in terms.DATE.finditer(value) if found.start() < end]
    return value[: max([end, *date_ends])]


def _in_order(table: Table, places: dict[str, int]) -> Table:
    """The attributes that have a place first, and then the rest."""
    return {name: table[name] for name in sorted(table, key=lambda name: places.get(name, len(places)))}


def _column_order(pairs: Sequence[Pair]) -> list[str]:
    """The order that all the tables agree on, as a spreadsheet's do, or nothing."""
    graph: TopologicalSorter[str] = TopologicalSorter()
    for table, _ in pairs:
        earlier: list[str] = []
        for name in table:
            graph.add(name, *earlier)
            earlier = [name]
    try:
        return list(graph.static_order())
    except CycleError:
        return []


@lru_cache(maxsize=2**16)
def _recase(word: str, tokenizer: Encoding) -> str:
    """The word with a capital, if it usually has one.

    GPT-2's ids are in order of frequency, so the vocabulary itself tells how a word is usually
    written. A word that is no token either way is probably a name. The rule ignores the
    context, so a value has the same tokens in the table and in the sentence.
    """
    capital = word[0].upper() + word[1:]
    small, big = (tokenizer.encode_ordinary(" " + form) for form in (word, capital))
    usually_small = len(small) == 1 and (len(big) > 1 or small < big)
    return word if usually_small or capital.lower() != word else capital


def _seldom_mentioned(pairs: Sequence[Pair], rates: mention_rates.Rates) -> list[str]:
    """Half of an infobox, such as images and goals scored, is never mentioned, and costs half the time."""
    read: Counter[str] = Counter()
    mentioned: dict[str, float] = defaultdict(float)
    for table, _ in pairs:
        for name, value in mention_rates.without_echoes(table).items():
            words = terms.texts(value)
            read[name] += len(words) + 2  # the attribute's name is read too
            mentioned[name] += sum(mention_rates.rate(rates, name, word) for word in set(words))
    if read.total() <= _SHORT_TABLE * len(pairs):
        return []
    return sorted(name for name in read if mentioned[name] < _WORTH_READING * read[name])


def _spoken_order(pairs: Sequence[Pair], rates: mention_rates.Rates) -> list[str]:
    """The attributes as sentences tend to say them. Those never said come last, where a long table is cut."""
    places: dict[str, list[int]] = defaultdict(lambda: [_LATE])
    longest: Counter[str] = Counter()
    for table, sentence in pairs:
        said = terms.texts(sentence)
        for word, name in mention_rates.sources(mention_rates.without_echoes(table), rates).items():
            if word in said:
                places[name].append(said.index(word))
        for name, value in table.items():
            longest[name] = max(longest[name], len(value))
    return sorted(longest, key=lambda name: (fmean(places[name]), longest[name]))


def _free_terms(pairs: Sequence[Pair]) -> list[str]:
    """What sentences often say more than their tables do: a second "with", or the 5 of "4 out of 5"."""
    sentences: Counter[str] = Counter()
    for table, sentence in pairs:
        said = Counter(terms.texts(sentence))
        extra = said - Counter(terms.texts("; ".join([*table, *table.values()])))
        for term in extra:
            is_number = not term[0].isalpha() or term in english.CARDINALS
            is_repeated = len(term) > 3 and said[term] > 1
            if is_number or is_repeated:
                sentences[term] += 1
    return sorted(term for term, count in sentences.items() if count >= max(3, len(pairs) / 20))
