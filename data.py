"""Tables and sentences into batches of tensors.

Shapes: B batch, S value tokens, C context tokens, T sentence tokens, A tokens of an attribute's name.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from tiktoken import Encoding
from torch import Tensor

from align import align
from tables import Table

MAX_CONTEXT = 300  # tokens of the linearised table; the rest is cut
MAX_SENTENCE = 100  # tokens of a sentence, its end included
MAX_POSITION = 30  # of a token within its value
_MAX_NAME = 16  # tokens of an attribute's name
_PROMPT = "\nSummary:"


class Example(NamedTuple):
    """One table, and perhaps its sentence, as token ids."""

    table: list[int]  # the values' tokens, end to end
    field: list[list[int]]  # for each of them, the tokens of its attribute's name
    position: list[tuple[int, int]]  # and its place from the value's start and end, from 1
    context: list[int]  # the table as text, and the prompt
    sentence: list[int]  # with the end token
    source: list[int]  # for each sentence token, its place in `table`, or -1
    cut: bool  # whether the table was too long


class Batch(NamedTuple):
    """Padding is 0, which is also the token "!": only the masks tell them apart."""

    table: Tensor  # (B, S)
    table_mask: Tensor  # (B, S)
    field: Tensor  # (B, S, A)
    field_mask: Tensor  # (B, S, A)
    position: Tensor  # (B, S, 2)
    context: Tensor  # (B, C) without the prompt's last token, padded on the left
    context_mask: Tensor  # (B, C)
    inputs: Tensor  # (B, T) the prompt's last token, then the sentence
    targets: Tensor  # (B, T) the sentence, then the end token
    target_mask: Tensor  # (B, T)
    matched: Tensor  # (B, T) whether a target belongs to a phrase of the table

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def tokenize(text: str, tokenizer: Encoding) -> list[int]:
    """GPT-2 has different ids for "1990" and " 1990". A leading space on every value and
    sentence gives a word the same ids in both. "<|endoftext|>" in a table is ordinary text."""
    return tokenizer.encode_ordinary(" " + text) if text else []


def encode(table: Table, sentence: str, tokenizer: Encoding) -> Example:
    """The context reads " name: andri ibo; position: defender;" and then the prompt."""
    colon, semicolon, prompt = map(tokenizer.encode_ordinary, (":", ";", _PROMPT))
    context: list[int] = []
    values, field, position, cut = [], [], [], False
    for attribute, text in table.items():
        name, value = tokenize(attribute, tokenizer)[:_MAX_NAME], tokenize(text, tokenizer)
        room = max(MAX_CONTEXT - len(context + name + colon + semicolon), 0)
        cut |= len(value) > room
        if value := value[:room]:
            values.append(value)
            field += [name] * len(value)
            position += [(min(i + 1, MAX_POSITION), min(len(value) - i, MAX_POSITION)) for i in range(len(value))]
            context += name + colon + value + semicolon
    ids = tokenize(sentence, tokenizer)[: MAX_SENTENCE - 1]
    return Example(
        table=[token for value in values for token in value],
        field=field,
        position=position,
        context=context + prompt,
        sentence=[*ids, tokenizer.eot_token],
        source=[*align(ids, values, tokenizer), -1],
        cut=cut,
    )


def collate(examples: Sequence[Example]) -> Batch:
    table, table_mask = _pad([e.table for e in examples])
    B, S = table.shape
    field, field_mask = _pad([name for e in examples for name in e.field + [[]] * (S - len(e.field))])
    context, context_mask = _pad([e.context[:-1][::-1] for e in examples])
    targets, target_mask = _pad([e.sentence for e in examples])
    return Batch(
        table=table,
        table_mask=table_mask,
        field=field.view(B, S, -1),
        field_mask=field_mask.view(B, S, -1),
        position=torch.tensor([e.position + [(0, 0)] * (S - len(e.position)) for e in examples]),
        context=context.flip(1),
        context_mask=context_mask.flip(1),
        inputs=_pad([e.context[-1:] + e.sentence[:-1] for e in examples])[0],
        targets=targets,
        target_mask=target_mask,
        matched=_pad([[i >= 0 for i in e.source] for e in examples])[0].bool(),
    )


def _pad(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    width = max(1, *map(len, rows))  # an empty table still has one column, of padding
    ids = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows])
    return ids, torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
