"""Which sentence tokens come from which table tokens (§3.2).

There are two questions. The copy loss asks, with the whole sentence in hand, which tokens
could have been copied: `align`. The switch asks, knowing only the sentence so far, where its
latest token stands in the table: `advance`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from tiktoken import Encoding
from torch import Tensor


class _Word(NamedTuple):
    start: int  # the place of its first token
    tokens: tuple[int, ...]


class _Phrase(NamedTuple):
    """Words that stand in both the sentence and a value."""

    words: int
    tokens: int
    in_sentence: int  # the place of its first token
    in_table: int


def word_starts(ids: Sequence[int], tokenizer: Encoding) -> list[int]:
    """The places in `ids` where a word or a punctuation mark begins."""
    text = tokenizer.decode_bytes(ids)
    starts, at = [], 0
    for i, piece in enumerate(tokenizer.decode_tokens_bytes(ids)):
        before = text[max(at - 4, 0) : at].decode(errors="ignore")[-1:]  # a character has up to four bytes
        after = text[at : at + 4].decode(errors="ignore")[:1]
        inside_word = before.isalnum() and after.isalnum()
        inside_character = 0x80 <= piece[0] < 0xC0  # how UTF-8 marks a character's later bytes
        if i == 0 or not (inside_word or inside_character):
            starts.append(i)
        at += len(piece)
    return starts


def align(sentence: Sequence[int], values: Sequence[Sequence[int]], tokenizer: Encoding) -> list[int]:
    """For each sentence token, its place among the table's value tokens, or -1.

    Whole words match, the longest phrase first: "indonesia" is no match for the start of
    "indonesian". Punctuation alone is not a phrase.
    """
    words = _words(sentence, tokenizer)
    phrases: list[_Phrase] = []
    offset = 0
    for value in values:
        phrases += _shared_phrases(words, _words(value, tokenizer), offset)
        offset += len(value)
    phrases.sort(key=lambda phrase: (-phrase.words, phrase.in_sentence, phrase.in_table))

    alignment = [-1] * len(sentence)
    for phrase in phrases:
        span = slice(phrase.in_sentence, phrase.in_sentence + phrase.tokens)
        free = max(alignment[span]) < 0
        if free and any(character.isalnum() for character in tokenizer.decode(sentence[span])):
            alignment[span] = range(phrase.in_table, phrase.in_table + phrase.tokens)
    return alignment


def _words(ids: Sequence[int], tokenizer: Encoding) -> list[_Word]:
    bounds = [*word_starts(ids, tokenizer), len(ids)]
    return [_Word(start, tuple(ids[start:end])) for start, end in pairwise(bounds)]


def _shared_phrases(sentence: list[_Word], value: list[_Word], offset: int) -> Iterator[_Phrase]:
    """From every word of the sentence and every word of the value, go on while the two agree."""
    for w, v in product(range(len(sentence)), range(len(value))):
        words = tokens = 0
        for ours, theirs in zip(sentence[w:], value[v:], strict=False):
            if ours.tokens != theirs.tokens:
                break
            words += 1
            tokens += len(ours.tokens)
            yield _Phrase(words, tokens, sentence[w].start, offset + value[v].start)


class Progress(NamedTuple):
    """Where the sentence so far stands in the table. Each part is (B, K, S): batch, beams, table tokens."""

    runs: Tensor  # how many of the latest sentence tokens equal the table's tokens that end at this place
    here: Tensor  # whether the longest such run ends here: the match
    said: Tensor  # whether this place has ever been the match


def no_progress(table: Tensor) -> Progress:
    zeros = torch.zeros_like(table[:, None])
    return Progress(zeros, zeros.bool(), zeros.bool())


def advance(progress: Progress, tokens: Tensor, table: Tensor, real: Tensor) -> Progress:
    """Read one more token of each sentence, (B, K), against the table, (B, S). No later word is needed."""
    same = (tokens[..., None] == table[:, None]) & real[:, None]  # (B, K, S)
    before = F.pad(progress.runs, (1, -1))  # the run that ended one place to the left
    runs = torch.where(same, before + 1, 0)
    here = same & (runs == runs.amax(-1, keepdim=True))
    return Progress(runs, here, progress.said | here)


def follow_sentence(tokens: Tensor, table: Tensor, real: Tensor) -> Progress:
    """The progress after each token of whole sentences, (B, T) -> (B, T, S). It equals T calls of `advance`."""
    same = (tokens[..., None] == table[:, None]) & real[:, None]  # (B, T, S)
    B, T, S = same.shape

    # A run is a diagonal of `same`. With row t moved t places to the left, it is a column.
    t = torch.arange(T, device=same.device)[:, None]
    column = (torch.arange(S, device=same.device) + T - t).expand(B, T, S)
    sheared = same.new_zeros(B, T, S + T).scatter(-1, column, same)
    last_miss = torch.where(sheared, -1, t).cummax(1).values  # the latest row of each column with no match
    runs = (t - last_miss).gather(-1, column)  # (B, T, S)

    here = same & (runs == runs.amax(-1, keepdim=True))
    return Progress(runs, here, said=here.cumsum(1) > 0)
