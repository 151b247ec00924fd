"""How a run's training data was written, so that new tables can be written the same way."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from tiktoken import Encoding

import facts
from corpus import Pair
from tables import Table

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
# Untokenised text puts no space after these, and GPT-2 has other ids for a word without its space.
_OPENING = r"""([(\[{“‘„«]|(?<![^\s(\[])["']|(?<=\w)[/–—])"""
_SHORT_TABLE = 35  # words, on average; shorter tables are cheap enough to read whole
_WORTH_READING = 0.04  # words quoted for each word read


@dataclass(frozen=True)
class Style:
    lower: bool = False
    tokenised: bool = False  # spaces stand around punctuation
    escaped: bool = False  # brackets are written -lrb- and -rrb-
    recased: bool = False  # the model reads and writes with guessed capitals
    ordered: bool = False  # every training table had its attributes in one order, that of the list below
    attributes: list[str] = field(default_factory=list)  # all that training saw
    skipped: list[str] = field(default_factory=list)  # those that the model does not read

    def table(self, table: Table) -> Table:
        """{"birthplace": "Turin, Italy"} becomes {"birth place": "turin , italy"} for WikiBio."""
        names = {name.replace(" ", ""): name for name in self.attributes} | {name: name for name in self.attributes}
        styled: Table = {}
        for name, value in table.items():
            name = names.get(name) or names.get(name.replace(" ", ""), name)
            styled[name] = f"{styled[name]}, {value}" if name in styled else value
        order = [name for name in self.attributes if name in styled] if self.ordered else []
        return {name: self.text(styled[name]) for name in dict.fromkeys([*order, *styled])}

    def text(self, text: str) -> str:
        if self.tokenised:
            text = re.sub('(?<![^\\s(])"|“', " `` ", text).replace("’", "'")
            text = re.sub("[–—]", " -- ", re.sub('["”]', " '' ", text))
            text = re.sub(r"[()\[\]{}]|[,;:!?](?!\S)|(?<=\w)'s\b", r" \g<0> ", text)
            text = " ".join(_BRACKETS.get(word, word) if self.escaped else word for word in text.split())
        return text.lower() if self.lower else text

    def reference(self, sentence: str) -> str:
        """A gold sentence is rewritten only if it is plainly in another style."""
        if not (self.lower and re.search("[A-Z]", sentence)):
            return sentence
        return self.text(re.sub(r"\.$", " .", sentence) if self.tokenised else sentence)

    def for_model(self, table: Table, sentence: str, tokenizer: Encoding) -> tuple[Table, str]:
        """What the model reads of a pair. `from_model` undoes the changes to the sentence."""
        table = self.table(table)
        if self.skipped:
            kept = {name: value for name, value in _without_echoes(table).items() if name not in self.skipped}
            table = kept or table
        return {k: self._natural(value, tokenizer) for k, value in table.items()}, self._natural(sentence, tokenizer)

    def _natural(self, text: str, tokenizer: Encoding) -> str:
        """Closer to what GPT-2 was trained on, and with the same tokens for a word wherever it stands."""
        if self.tokenised:
            for bracket, escape in _BRACKETS.items():
                text = text.replace(escape, bracket)
        else:
            text = re.sub(_OPENING + r"(?=\w)", r"\1 ", text)
        if self.recased:
            text = re.sub(r"(?<![\w'])\w+", lambda word: _recase(word[0], tokenizer), text.lower())
        return text

    def from_model(self, text: str) -> str:
        text = text.lower() if self.recased else text
        text = " ".join(_BRACKETS.get(word, word) if self.escaped else word for word in text.split())
        return text if self.tokenised else re.sub(_OPENING + r" (?=\w)", r"\1", text)


def learn(pairs: Sequence[Pair], skip: bool = True, recase: bool = True) -> Style:
    text = "\n".join(sentence for _, sentence in pairs)
    values = " ".join(value for table, _ in pairs for value in table.values())
    capitals = sum(map(str.isupper, text + values))  # WikiBio kept a few, all beyond ASCII
    lower = not re.search("[A-Z]", text + values) and 500 * capitals <= len(text + values)
    order = _column_order(pairs)
    return Style(
        lower=lower,
        recased=lower and recase,
        tokenised=len(re.findall(r" [.,](?!\S)", text)) > len(re.findall(r"\S[.,](?!\S)", text)),
        escaped="-lrb-" in text,
        ordered=bool(order),
        attributes=order or sorted({name for table, _ in pairs for name in table}),
        skipped=_rarely_quoted(pairs) if skip else [],
    )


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


def _rarely_quoted(pairs: Sequence[Pair]) -> list[str]:
    """Half of an infobox, such as images and goals scored, is never mentioned, and costs half the time."""
    read: Counter[str] = Counter()
    quoted: Counter[str] = Counter()
    for table, sentence in pairs:
        unclaimed = set(facts.words(sentence))
        values = {name: facts.words(value) for name, value in _without_echoes(table).items()}
        # A word of the sentence is credited once, to the value that is quoted most fully.
        for name in sorted(values, key=lambda n: -len(unclaimed & set(values[n])) / max(len(set(values[n])), 1)):
            read[name] += len(values[name]) + 2  # the attribute's name is read too
            quoted[name] += len(unclaimed & set(values[name]))
            unclaimed -= set(values[name])
    if read.total() <= _SHORT_TABLE * len(pairs):
        return []  # which also protects "family friendly: yes", important but never quoted
    # A quarter of a word is the benefit of the doubt for an attribute seen once.
    return sorted(name for name in read if quoted[name] + 0.25 < _WORTH_READING * read[name])
