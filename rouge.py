"""ROUGE-N (Lin, 2004), as ROUGE-1.5.5.pl computes it without stemming, from 0 to 100."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from bleu import as_string, given, ngrams


class Rouge(NamedTuple):
    precision: float
    recall: float
    f: float


def _tokenize(text: str) -> list[str]:
    letters = [character for character in text if character.isalpha()]
    if 2 * sum(letter.isascii() for letter in letters) < len(letters):
        warnings.warn("ROUGE reads only ASCII letters and digits, so it misses most of some sentences", stacklevel=1)
    return [word.lower() for word in re.findall("[A-Za-z0-9]+", text)]


def rouge_n(hypothesis: str, references: Sequence[str], n: int) -> Rouge:
    """Score one sentence. Several references pool their counts. A corpus scores the mean of F."""
    if not given(references):
        raise ValueError("expected a list of references, as in rouge_n('hyp', ['ref a', 'ref b'], 4)")
    ours = ngrams(_tokenize(as_string(hypothesis)), n)
    theirs = [ngrams(_tokenize(reference), n) for reference in given(references)]
    matches = sum((ours & reference).total() for reference in theirs)
    if not matches:
        return Rouge(0.0, 0.0, 0.0)
    precision = 100 * matches / (ours.total() * len(theirs))
    recall = 100 * matches / sum(reference.total() for reference in theirs)
    return Rouge(precision, recall, 2 * precision * recall / (precision + recall))
