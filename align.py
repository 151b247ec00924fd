"""Which sentence tokens come from which table tokens (§3.2).

There are two questions. The copy loss asks, with the whole sentence in hand, which tokens
could have been copied: `align`. The switch asks, knowing only the sentence so far, where its
latest token stands in the table: `extend_runs`.
"""

from collections.abc import Sequence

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


def extend_runs(runs: Tensor, tokens: Tensor, table: Tensor, real: Tensor) -> Tensor:
    """Read one more token of each sentence, (B, K), against the table, (B, S).

    runs[b, k, i] counts how many of the latest sentence tokens equal the table's tokens that
    end at place i. The longest run is the match. It never depends on a later word.
    """
    same = (tokens[..., None] == table[:, None]) & real[:, None]  # (B, K, S)
    return (F.pad(runs, (1, -1)) + 1) * same
