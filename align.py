"""Which sentence tokens come from which table tokens (§3.2).

There are two questions. The copy loss asks, with the whole sentence in hand, which tokens
could have been copied: `align`. The switch asks, knowing only the sentence so far, where its
latest token stands in the table: `advance`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from tiktoken import Encoding
from torch import Tensor

_Word = tuple[int, ...]


def word_starts(ids: Sequence[int], tokenizer: Encoding) -> list[int]:
    """The places in `ids` where a word or a punctuation mark begins."""
    text = tokenizer.decode_bytes(ids)
    starts, at = [], 0
    for i, piece in enumerate(tokenizer.decode_tokens_bytes(ids)):
        before = text[max(at - 4, 0) : at].decode(errors="ignore")[-1:]
        after = text[at : at + 4].decode(errors="ignore")[:1]
        inside_character = 0x80 <= piece[0] < 0xC0
        if i == 0 or not (inside_character or before.isalnum() and after.isalnum()):
            starts.append(i)
        at += len(piece)
    return starts


def align(sentence: Sequence[int], values: Sequence[Sequence[int]], tokenizer: Encoding) -> list[int]:
    """For each sentence token, its place among the table's value tokens, or -1.

    Whole words match, the longest phrase first: "indonesia" is no match for the start of
    "indonesian". Punctuation alone is not a phrase.
    """
    words = _words(sentence, tokenizer)
    phrases = []  # (-words in the phrase, place in the sentence, place in the table, tokens)
    offset = 0
    for value in values:
        value_words = _words(value, tokenizer)
        for w, (t, _) in enumerate(words):
            for v, (i, _) in enumerate(value_words):
                length = 0
                for count, ((_, ours), (_, theirs)) in enumerate(zip(words[w:], value_words[v:], strict=False), 1):
                    if ours != theirs:
                        break
                    length += len(ours)
                    phrases.append((-count, t, offset + i, length))
        offset += len(value)

    source = [-1] * len(sentence)
    for _, t, i, length in sorted(phrases):
        if max(source[t : t + length]) < 0 and any(map(str.isalnum, tokenizer.decode(sentence[t : t + length]))):
            source[t : t + length] = range(i, i + length)
    return source


def _words(ids: Sequence[int], tokenizer: Encoding) -> list[tuple[int, _Word]]:
    starts = word_starts(ids, tokenizer)
    return [(a, tuple(ids[a:b])) for a, b in zip(starts, [*starts[1:], len(ids)], strict=False)]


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
    runs = (F.pad(progress.runs, (1, -1)) + 1) * same
    here = same & (runs == runs.amax(-1, keepdim=True))
    return Progress(runs, here, progress.said | here)


def follow_sentence(tokens: Tensor, table: Tensor, real: Tensor) -> Progress:
    """`advance` over whole sentences, (B, T), with the progress after each token: (B, T, S)."""
    steps = [no_progress(table)]
    for column in tokens.split(1, dim=1):
        steps.append(advance(steps[-1], column, table, real))
    return Progress(*(torch.cat(part, 1) for part in zip(*steps[1:], strict=True)))
