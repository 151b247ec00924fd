"""Reference cleaning."""

import re

from additions import english, mention_rates, terms
from additions.word_scores import WordScores
from data import Table


def without_ordinals(sentence: str, table: Table, rates: mention_rates.Rates) -> str:
    """ "the fifth single from her second album" becomes "a single from her album", unless the table counts them."""
    # A cell that sentences seldom mention counts something else, as an ISBN and "first edition" do.
    mentioned = {name: table[name] for name in table if mention_rates.rate(rates, name) >= mention_rates.SELDOM}
    supported = terms.number_words(mentioned)

    def shorten(phrase: re.Match[str]) -> str:
        if phrase["ordinal"].lower() in supported:
            return phrase[0]
        determiner = "a" if phrase["before"] == "the" else phrase["before"]
        return determiner + (phrase["year"] or "")

    return english.mend_articles(english.WITH_ORDINAL.sub(shorten, sentence), sentence)


def clean(sentence: str, prices: WordScores) -> str:
    """ "is a former Russian actor and poet" becomes "is an actor", if the table supports no more than that."""

    def shorten(phrase: re.Match[str]) -> str:
        items = english.items(phrase["nouns"])
        kept = [item for item in items if not prices.unsupported(item[-1])] or items[:1]  # a phrase needs one noun
        kept = [[word for word in modifiers if not prices.unsupported(word)] + [noun] for *modifiers, noun in kept]
        return phrase[0] if kept == items else f"{phrase['verb']} {english.join(kept)}"

    def name_alone(phrase: re.Match[str]) -> str:  # "by American rapper Post Malone" becomes "by Post Malone"
        words = phrase[0].split()
        start = next((n for n in range(len(words)) if prices.opens_a_value(" ".join(words[n:]))), 0)
        return " ".join(words[start:]) if prices.unsupported(" ".join(words[:start])) else phrase[0]

    cleaned = english.AFTER_BY.sub(name_alone, english.IS_A.sub(shorten, sentence))
    return english.mend_articles(cleaned, sentence)
