"""Between the text as the data writes it, and as GPT-2 reads it best.

A Style is learned from the training pairs. docs/recipe.md gives what each change is worth.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from statistics import fmean

from tiktoken import Encoding

from additions import punctuation, terms
from data import Pair, Table

_MONTHS = "January February March April May June July August September October November December".split()
_ISO_DATE = r"(?<![\w-])(1\d{3}|2[01]\d\d)-(\d\d)-(\d\d)(?:[T ]00:00:00)?(?![\w-])"
_YES, _NO = ("yes", "true", "y"), ("no", "false", "n")
_SHORT_TABLE = 35  # words, on average; shorter tables are cheap enough to read whole
_WORTH_READING = 0.04  # words quoted for each word read
_SHORTENED_TO = 3  # words
_LATE = 100  # a place beyond any sentence's end


@dataclass(frozen=True)
class Style:
    # How the data is written
    lower: bool = False
    tokenised: bool = False  # spaces stand around punctuation
    escaped: bool = False  # brackets are written -lrb- and -rrb-
    recased: bool = False  # the model reads and writes with guessed capitals
    ordered: bool = False  # every training table had its attributes in one order, that of the list below
    attributes: list[str] = field(default_factory=list)  # all that training saw
    # What the model reads of it
    skipped: list[str] = field(default_factory=list)  # attributes that it does not read
    shortened: list[str] = field(default_factory=list)  # those of which it reads three words
    ranked: list[str] = field(default_factory=list)  # the order in which it reads them
    yes_or_no: list[str] = field(default_factory=list)  # "cordless: no" is read as "cordless: not cordless"
    spelled_dates: bool = False  # "2022-03-14" is read as "14 March 2022"
    detokenised: bool = False  # "rome , italy" is read and written as "rome, italy"
    # What the training sentences say without their tables
    free: list[str] = field(default_factory=list)  # terms that constraints.py lets pass

    @cached_property
    def _unspaced(self) -> dict[str, str]:
        return {name.replace(" ", ""): name for name in self.attributes}

    def table(self, table: Table) -> Table:
        """{"birthplace": "Turin, Italy"} becomes {"birth place": "turin , italy"} for WikiBio."""
        renamed: Table = {}
        for name, value in table.items():
            if name not in self.attributes:
                name = self._unspaced.get(name.replace(" ", ""), name)
            renamed[name] = f"{renamed[name]}, {value}" if name in renamed else value
        if self.ordered:
            renamed = _in_order(renamed, self.attributes)
        return {name: self.text(value) for name, value in renamed.items()}

    def text(self, text: str) -> str:
        if self.tokenised:
            text = self._escape(punctuation.tokenise(text))
        return text.lower() if self.lower else text

    def reference(self, sentence: str) -> str:
        """A gold sentence is rewritten only if it is plainly in another style."""
        if not (self.lower and re.search("[A-Z]", sentence)):
            return sentence
        return self.text(punctuation.detach_full_stop(sentence) if self.tokenised else sentence)

    def for_model(self, table: Table, sentence: str, tokenizer: Encoding) -> tuple[Table, str]:
        """What the model reads of a pair. `from_model` undoes the changes to the sentence."""
        table = self.table(table)
        if self.skipped:
            kept = {name: value for name, value in _without_echoes(table).items() if name not in self.skipped}
            table = kept or table
        if self.ranked:
            unseen = [name for name in table if name not in self.ranked]
            table = _in_order(table, [name for name in self.ranked + unseen if name not in self.shortened])
        cells = {name: self._natural(self._cell(name, value), tokenizer) for name, value in table.items()}
        return cells, self._natural(sentence, tokenizer)

    def from_model(self, text: str) -> str:
        if self.recased:
            text = text.lower()
        if self.detokenised:
            text = punctuation.tokenise(punctuation.detach_full_stop(text))
        text = self._escape(text)
        return text if self.tokenised else punctuation.unspace_openings(text)

    def _cell(self, name: str, value: str) -> str:
        """A value in the words that a sentence would use for it."""
        if name in self.yes_or_no and value.lower() in _YES:
            return name
        if name in self.yes_or_no and value.lower() in _NO:
            return f"not {name}"
        if self.spelled_dates:
            value = re.sub(_ISO_DATE, _spell_date, value)
        if name in self.shortened:
            value = " ".join(value.split()[:_SHORTENED_TO])
        return value

    def _natural(self, text: str, tokenizer: Encoding) -> str:
        """Closer to what GPT-2 was trained on, and with the same tokens for a word wherever it stands."""
        if self.tokenised:
            text = punctuation.unescape(text)
        else:  # GPT-2 has other ids for a word without a space before it
            text = punctuation.space_openings(text)
        if self.detokenised:
            text = punctuation.detokenise(text)
        if self.recased:
            text = re.sub(r"(?<![\w'])\w+", lambda word: _recase(word[0], tokenizer), text.lower())
        return text

    def _escape(self, text: str) -> str:
        return punctuation.escape(text) if self.escaped else " ".join(text.split())


def learn(
    pairs: Sequence[Pair], skip: bool = True, recase: bool = True, natural: bool = False, shorten: bool = False
) -> Style:
    """The style of the training pairs. The switches are those of recipes.Settings."""
    text = "\n".join(sentence for _, sentence in pairs)
    everything = text + " ".join(value for table, _ in pairs for value in table.values())
    capitals = [letter for letter in everything if letter.isupper()]  # WikiBio kept a few, all beyond ASCII
    lower = not re.search("[A-Z]", everything) and len(capitals) <= len(everything) / 500
    spaced_marks, joined_marks = re.findall(r" [.,](?!\S)", text), re.findall(r"\S[.,](?!\S)", text)
    order = _column_order(pairs)
    how = Style(
        lower=lower,
        recased=lower and recase,
        tokenised=len(spaced_marks) > len(joined_marks),
        escaped="-lrb-" in text,
        ordered=bool(order),
        attributes=order or sorted({name for table, _ in pairs for name in table}),
        skipped=_rarely_quoted(pairs) if skip else [],
        shortened=_rarely_quoted(pairs) if shorten else [],
        free=_free_terms(pairs),
    )
    if not natural:
        return how
    return replace(
        how,
        ranked=_spoken_order(pairs),
        yes_or_no=[name for name in how.attributes if _is_yes_or_no(name, pairs)],
        spelled_dates=re.sub(_ISO_DATE, _spell_date, text)
        == text,  # sentences that quote such dates need them as they are
        detokenised=how.tokenised,
    )


def _spell_date(found: re.Match[str]) -> str:
    try:
        day = date(*map(int, found.groups()))
    except ValueError:  # a code that only looks like a date
        return found[0]
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def _is_yes_or_no(name: str, pairs: Sequence[Pair]) -> bool:
    """Judged by the column and not by the cell, since there is a band called Yes."""
    values = [table[name].lower() for table, _ in pairs if name in table]
    answers = [value for value in values if value in _YES + _NO]
    return len(answers) > len(values) / 2


def _in_order(table: Table, names: Sequence[str]) -> Table:
    """The attributes of `names` first, and then the rest."""
    return {name: table[name] for name in names if name in table} | table


def _column_order(pairs: Sequence[Pair]) -> list[str]:
    """The order that all the tables agree on, as a spreadsheet's do, or nothing."""
    graph: TopologicalSorter[str] = TopologicalSorter()
    for table, _ in pairs:
        names = list(table)
        for i, name in enumerate(names):
            graph.add(name, *names[i - 1 : i])  # after the one before it
    try:
        return list(graph.static_order())
    except CycleError:
        return []


@lru_cache(maxsize=2**16)
def _recase(word: str, tokenizer: Encoding) -> str:
    """GPT-2 knows much about " Indonesia", one token, and little about " ind", "ones", "ia".

    Its ids are in order of frequency, so the vocabulary itself tells how a word is usually
    written. A word that is no token either way is probably a name. The rule ignores the
    context, so a value has the same tokens in the table and in the sentence.
    """
    capital = word[0].upper() + word[1:]
    small, big = (tokenizer.encode_ordinary(" " + form) for form in (word, capital))
    usually_small = len(small) == 1 and (len(big) > 1 or small < big)
    return word if usually_small or capital.lower() != word else capital


def _without_echoes(table: Table) -> Table:
    """An infobox gives its subject's name up to three times."""
    first = next(iter(table.values()), None)
    return {name: value for i, (name, value) in enumerate(table.items()) if i == 0 or value != first}


def quotes(table: Table, sentence: str) -> dict[str, list[int]]:
    """For each attribute, the places in the sentence of the words that come from it."""
    said = terms.words(sentence)
    unclaimed = set(said)
    values = {name: set(terms.words(value)) for name, value in _without_echoes(table).items()}
    share = {name: len(words & unclaimed) / max(len(words), 1) for name, words in values.items()}
    places = {}
    for name in sorted(values, key=share.__getitem__, reverse=True):  # a word goes to the value quoted most fully
        places[name] = [said.index(word) for word in values[name] & unclaimed]
        unclaimed -= values[name]
    return places


def _rarely_quoted(pairs: Sequence[Pair]) -> list[str]:
    """Half of an infobox, such as images and goals scored, is never mentioned, and costs half the time."""
    read: Counter[str] = Counter()
    quoted: Counter[str] = Counter()
    for table, sentence in pairs:
        for name, places in quotes(table, sentence).items():
            read[name] += len(terms.words(table[name])) + 2  # the attribute's name is read too
            quoted[name] += len(places)
    if read.total() <= _SHORT_TABLE * len(pairs):
        return []
    # A quarter of a word is the benefit of the doubt for an attribute seen once.
    return sorted(name for name in read if quoted[name] + 0.25 < _WORTH_READING * read[name])


def _spoken_order(pairs: Sequence[Pair]) -> list[str]:
    """The attributes as sentences tend to say them. Those never said come last, where a long table is cut."""
    places: dict[str, list[int]] = {}
    longest: Counter[str] = Counter()
    for table, sentence in pairs:
        quoted = quotes(table, sentence)
        for name, value in table.items():
            places.setdefault(name, [_LATE]).extend(quoted.get(name, []))
            longest[name] = max(longest[name], len(value))
    return sorted(places, key=lambda name: (fmean(places[name]), longest[name]))


def _free_terms(pairs: Sequence[Pair]) -> list[str]:
    """What sentences often say more than their tables do: a second "with", or the 5 of "4 out of 5"."""
    sentences: Counter[str] = Counter()
    for table, sentence in pairs:
        said = Counter(terms.texts(sentence))
        extra = said - Counter(terms.texts("; ".join([*table, *table.values()])))
        sentences.update(term for term in extra if not term[0].isalpha() or len(term) > 3 and said[term] > 1)
    return sorted(term for term, count in sentences.items() if count >= max(3, len(pairs) / 20))
