"""A model together with all that it needs to describe a table."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import torch
from tiktoken import Encoding

from additions import caution, check, terms
from additions.caution import Prices
from additions.constraints import Rules
from additions.habits import Habits
from additions.style import Style
from baselines import templates
from baselines.control import FixedSwitch
from baselines.pivot import Pivot
from data import MAX_CONTEXT, MAX_SENTENCE, Example, Pair, Table, collate, encode
from experiment.corpus import Source
from experiment.recipes import Settings
from experiment.variants import Variant
from gpt2 import GPT2Config
from model import CopyModel, Output
from plumbing import hardware
from plumbing.console import InputError, note, progress
from plumbing.tables.rows import Record, clean_all
from search import Policy, beam_search

_CHUNK = 1024  # tables tokenised at once, so that memory does not grow with the input


class Reviewed(NamedTuple):
    sentence: str
    check: str  # why it is doubtful, or ""


@dataclass
class Run:
    settings: Settings
    source: Source
    style: Style
    tokenizer: Encoding
    sizes: GPT2Config
    network: CopyModel | None  # read it as `model`, which refuses a template: that has none
    habits: Habits = field(default_factory=Habits)
    variant: Variant | None = None

    @property
    def model(self) -> CopyModel:
        if self.network is None:
            raise InputError("this run is a template, which has no model to look into")
        return self.network

    @property
    def device(self) -> torch.device:
        return self.model.generator.wte.weight.device

    def forced(self, p_copy: float) -> "Run":
        """The same run with its switch held still: 0 only generates, and 1 only copies."""
        if not (self.settings.has_switch and hasattr(self.model, "switch") and 0 <= p_copy <= 1):
            raise InputError(f"force is {p_copy}: it takes a p_copy from 0 to 1, and a model with a switch")
        model = copy(self.model)  # which shares the weights
        model._modules = model._modules | {"switch": FixedSwitch(p_copy)}
        return replace(self, network=model, settings=replace(self.settings, veto=False))

    def as_read(self, pair: Pair) -> Pair:
        return Pair(*self.style.for_model(*pair, self.tokenizer))

    def encode(self, table: Table, sentence: str = "") -> Example:
        table, sentence = self.as_read(Pair(table, sentence))
        example = encode(table, sentence, self.tokenizer)
        if isinstance(self.network, Pivot):  # which reads only the cells that its tagger chooses
            chosen = self.network.key_facts(table, self.tokenizer)
            return encode(chosen, sentence, self.tokenizer)._replace(cut=example.cut)
        return example

    def decode(self, examples: Sequence[Example]) -> list[list[int]]:
        """The sentences of one batch, as token ids."""
        batch, policies = collate(examples).to(self.device), [self.policy(example) for example in examples]
        distribution = caution.veto if self.settings.veto else Output.distribution
        with hardware.mixed_precision(self.device):
            return beam_search(self.model.eval(), batch, policies, self.settings.beams, distribution=distribution)

    def policy(self, example: Example) -> Policy:
        """The rules and prices, if any, that a sentence about this table is written under."""
        settings = self.settings
        if not settings.constrain:
            return Policy(self.tokenizer.eot_token, settings.usual_length)
        table = cells(example, self.tokenizer)
        if example.cut and table:  # a number that was cut in two is not the table's
            last = [*table][-1]
            table[last] = re.sub(r"(\b[0-9]{1,3} )*[0-9][0-9.,:/]*$", "", table[last])
        prices = self.prices(table) if settings.reward or settings.caution else None
        return Rules(table, self.style.free, self.tokenizer, prices, settings.usual_length)

    def prices(self, table: Table) -> Prices:
        """For a table as the model reads it."""
        return Prices(table, self.habits, self.tokenizer, self.settings.reward, self.settings.caution)

    def text(self, ids: Sequence[int]) -> str:
        return self.style.from_model(self.tokenizer.decode(ids))

    def describe(self, records: Sequence[Record]) -> list[str]:
        """One sentence for each table, in order."""
        tables = clean_all(records)
        if self.settings.model == "template":
            return [self._fill_template(table) for table in tables]
        return [self.text(ids) for ids in self._write(tables)]

    def review(self, records: Sequence[Record]) -> list[Reviewed]:
        """The sentences of `describe`, each with its check, and with what only its writer could doubt."""
        tables = clean_all(records)
        if self.settings.model == "template":
            described = zip(tables, self.describe(tables), strict=True)
            return [Reviewed(sentence, self.check(table, sentence)) for table, sentence in described]
        written = self._write(tables)
        reviewed = []
        for table, ids, swaps in zip(tables, written, self._swaps(tables, written), strict=True):
            sentence = self.text(ids)
            doubts = self._doubts(table, sentence) + self._unsure(table, ids) + swaps
            reviewed.append(Reviewed(sentence, "; ".join(doubts)))
        return reviewed

    def check(self, table: Table, sentence: str) -> str:
        """Why a sentence is doubtful, whoever wrote it."""
        return "; ".join(self._doubts(table, sentence))

    def guesses(self, table: Table, sentence: str) -> dict[str, str]:
        """The words of a sentence that caution.py would charge for, each with the reason."""
        if self.habits == Habits():  # nothing is known of the training sentences
            return {}
        table, sentence = self._whole.for_model(table, sentence, self.tokenizer)
        return self.prices(table).guesses(sentence)

    @cached_property
    def _whole(self) -> Style:
        """A sentence is checked against all of its table, and not only what the model reads."""
        return replace(self.style, skipped=[], shortened=[])

    def _fill_template(self, table: Table) -> str:
        sentence = templates.fill(self.source.domain, self.style.table(table))
        return self.style.from_model(sentence)

    def _write(self, tables: Sequence[Table]) -> list[list[int]]:
        sentences: dict[int, list[int]] = {}
        cut, show = 0, progress("describing", len(tables))
        with hardware.mixed_precision(self.device):  # around all the batches, the weights are cast once
            for places, examples in self._batches(tables):
                sentences.update(zip(places, self.decode(examples), strict=True))
                cut += sum(example.cut for example in examples)
                if len(places) < len(tables):  # one batch needs no progress line
                    show(len(sentences))
        warn_of_cut(cut, len(tables))
        return [sentences[i] for i in range(len(tables))]

    def _doubts(self, table: Table, sentence: str) -> list[str]:
        if not sentence:
            return ["no sentence"]
        read, said = self._whole.for_model(table, sentence, self.tokenizer)
        doubts = [f"{reason}: {word}" for word, reason in self.guesses(table, sentence).items()]
        doubts += Rules(read, self.style.free, self.tokenizer).broken_by(said)
        doubts += check.of_form(read, said)
        if self.network and self.encode(table).cut:
            doubts.append("table cut")
        return list(dict.fromkeys(doubts))

    def _unsure(self, table: Table, ids: list[int]) -> list[str]:
        ids = [*ids, self.tokenizer.eot_token]
        batch = collate([self.encode(table)._replace(sentence=ids, alignment=[-1] * len(ids))]).to(self.device)
        with torch.no_grad(), hardware.mixed_precision(self.device):
            log_p = self.model.eval()(batch).log_p(batch.targets[..., None])  # (1, T, 1)
        doubts = check.unsure(self.tokenizer.decode_tokens_bytes(ids), log_p.exp().flatten().tolist())
        return [doubt.lower() if self.style.lower else doubt for doubt in doubts]

    def _swaps(self, tables: Sequence[Table], written: Sequence[list[int]]) -> list[list[str]]:
        """For each table, the like cells that the model does not tell apart: exchanged, they give the same sentence."""
        doubts: list[list[str]] = [[] for _ in tables]
        for a, b in self.habits.alike:
            swapped = {}
            for i, table in enumerate(map(self.style.table, tables)):
                said = set(terms.texts(self.text(written[i])))
                if a in table and b in table and said.intersection(terms.texts(f"{table[a]}; {table[b]}")):
                    swapped[i] = table | {a: table[b], b: table[a]}
            for i, ids in zip(swapped, self._write(list(swapped.values())), strict=True):
                if ids == written[i]:
                    doubts[i].append(f"could be swapped: {a}, {b}")
        return doubts

    def _batches(self, tables: Sequence[Table]) -> Iterator[tuple[list[int], list[Example]]]:
        """Tables of like length, which need little padding, and their places in the input."""
        size = self._at_once()
        for start in range(0, len(tables), _CHUNK):
            examples = {i: self.encode(table) for i, table in enumerate(tables[start : start + _CHUNK], start)}
            order = sorted(examples, key=lambda i: len(examples[i].context))
            for places in (order[i : i + size] for i in range(0, len(order), size)):
                yield places, [examples[i] for i in places]

    def _at_once(self) -> int:
        """How many tables to decode together. A GPU takes as long to start a step for 16 as for 256."""
        if self.device.type != "cuda":
            return max(min(128 // self.settings.beams, 64), 1)
        longest = MAX_CONTEXT + self.settings.beams * MAX_SENTENCE
        cache = 2 * self.sizes.n_layer * self.sizes.n_embd * longest * 4  # bytes of keys and values, in float32
        # Not the free memory: in 16 bits a sentence can depend on its batch, and so would on what else is running.
        memory = torch.cuda.get_device_properties(self.device).total_memory // 2
        return max(min(memory // (3 * cache // 2), 256), 1)  # half as much again is for the logits and the attention


def cells(example: Example, tokenizer: Encoding) -> Table:
    """The table that an example holds, which may have been cut."""
    starts = [i for i, (from_start, _) in enumerate(example.position) if from_start == 1]
    table: Table = {}
    for start, end in pairwise([*starts, len(example.table)]):
        name, value = tokenizer.decode(example.field[start]), tokenizer.decode(example.table[start:end])
        name, value = name.strip(), value.strip()
        table[name] = f"{table[name]}; {value}" if name in table else value  # long names may be cut to the same
    return table


def warn_of_cut(cut: int, total: int) -> None:
    if cut:
        note(f"warning: {cut} of {total} tables are longer than {MAX_CONTEXT} tokens, and their ends were cut")
