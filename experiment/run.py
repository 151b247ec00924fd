"""A model together with all that it needs to describe a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from tiktoken import Encoding

from additions import caution
from additions.caution import Habits, Prices
from additions.constraints import Rules
from additions.style import Style
from baselines import templates
from data import MAX_CONTEXT, MAX_SENTENCE, Example, cells, collate, encode
from experiment import facts
from experiment.corpus import Source
from experiment.recipes import Settings
from gpt2 import GPT2Config
from model import CopyModel, Output
from plumbing import hardware
from plumbing.console import InputError, note, progress
from plumbing.tables.rows import Record, Table, clean_all
from search import beam_search

_CHUNK = 1024  # tables tokenised at once, so that memory does not grow with the input
_OFFERS = 8  # of each beam, under prices: its likeliest few tokens may all be guesses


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

    @property
    def model(self) -> CopyModel:
        if self.network is None:
            raise InputError("this run is a template, which has no model to look into")
        return self.network

    @property
    def device(self) -> torch.device:
        return self.model.generator.wte.weight.device

    def encode(self, table: Table, sentence: str = "") -> Example:
        table, sentence = self.style.for_model(table, sentence, self.tokenizer)
        example = encode(table, sentence, self.tokenizer)
        chosen = self.network.key_facts(table, self.tokenizer) if self.network else table
        return example if chosen is table else encode(chosen, sentence, self.tokenizer)._replace(cut=example.cut)

    def decode(self, examples: Sequence[Example], force: float | None = None) -> list[list[int]]:
        """The sentences of one batch, as token ids."""
        if force is not None and not (self.settings.has_switch and 0 <= force <= 1):
            raise InputError(f"force is {force}: it takes a p_copy from 0 to 1, and a model with a switch")
        settings = self.settings
        reward = settings.reward if settings.constrain else 0.0
        if settings.priced:
            reward = caution.earning(reward, settings.caution)
        with hardware.mixed_precision(self.device):
            return beam_search(
                self.model.eval(),
                collate(examples).to(self.device),
                self.tokenizer.eot_token,
                settings.beams,
                usual_length=0 if reward and settings.priced else settings.usual_length,  # one cure is enough
                force=force,
                rules=[self.rules(example) for example in examples] if settings.constrain else None,
                hope=reward * (2 if settings.priced else 4),  # words that a beam which is behind may yet earn by
                offers=_OFFERS if settings.priced else 0,
                top_bonus=abs(reward),
                distribution=caution.veto if settings.veto and force is None else Output.distribution,
            )

    def rules(self, example: Example) -> Rules:
        """The rules and prices that a sentence about this table is written under."""
        table, settings = cells(example, self.tokenizer), self.settings
        if example.cut and table:  # a number that was cut in two is not the table's
            last = [*table][-1]
            table[last] = re.sub(r"(\b[0-9]{1,3} )*[0-9][0-9.,:/]*$", "", table[last])
        if not settings.priced:
            return Rules(table, self.style.free, self.tokenizer, settings.reward)
        prices = Prices(table, self.habits, self.tokenizer, settings.reward, settings.caution)
        return Rules(table, self.style.free, self.tokenizer, prices=prices)

    def text(self, ids: Sequence[int]) -> str:
        return self.style.from_model(self.tokenizer.decode(ids))

    def describe(self, records: Sequence[Record], force: float | None = None) -> list[str]:
        """One sentence for each table, in order. `force` sets p_copy by hand."""
        tables = clean_all(records)
        if self.settings.model == "template" and force is None:
            return [self._fill_template(table) for table in tables]
        return [self.text(ids) for ids in self._write(tables, force)]

    def review(self, records: Sequence[Record], force: float | None = None) -> list[Reviewed]:
        """The sentences of `describe`, each with the reasons to check it."""
        tables = clean_all(records)
        described = zip(tables, self.describe(tables, force), strict=True)
        return [Reviewed(sentence, "; ".join(self._doubts(table, sentence))) for table, sentence in described]

    def guesses(self, table: Table, sentence: str) -> list[str]:
        """The words of a sentence that caution.py would charge for."""
        habits = self.habits if self.habits.quoted else Habits(phrasing=self.style.usual)
        if habits == Habits():  # a run of format 1 kept nothing of its sentences
            return []
        table, sentence = self.style.for_model(table, sentence, self.tokenizer)
        return list(dict.fromkeys(Prices(table, habits, self.tokenizer).guesses(sentence)))

    def _fill_template(self, table: Table) -> str:
        sentence = templates.fill(self.source.domain, self.style.table(table), self.settings.format_1_patterns)
        return self.style.from_model(sentence)

    def _write(self, tables: Sequence[Table], force: float | None) -> list[list[int]]:
        sentences: dict[int, list[int]] = {}
        cut, show = 0, progress("describing", len(tables))
        with hardware.mixed_precision(self.device):  # around all the batches, the weights are cast once
            for places, examples in self._batches(tables):
                sentences.update(zip(places, self.decode(examples, force), strict=True))
                cut += sum(example.cut for example in examples)
                if len(places) < len(tables):  # one batch needs no progress line
                    show(len(sentences))
        warn_of_cut(cut, len(tables))
        return [sentences[i] for i in range(len(tables))]

    def _doubts(self, table: Table, sentence: str) -> list[str]:
        if not sentence:
            return ["no sentence"]
        read, said = self.style.for_model(table, sentence, self.tokenizer)
        doubts = [f"guessed: {word}" for word in self.guesses(table, sentence)]
        doubts += [f"number not in the table: {number}" for number in facts.number_faults(read, said, self.style.free)]
        if not facts.names_subject(read, said):
            doubts.append("name missing")
        if facts.repeats(read, said):
            doubts.append("repeats itself")
        if re.search(r"\b(an?|the|and|of|for|with|from|by)\W*$", sentence):
            doubts.append("may be unfinished")
        if self.network and self.encode(table).cut:
            doubts.append("table cut")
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
        free, _ = torch.cuda.mem_get_info(self.device)
        return max(min(free // (3 * cache), 256), 1)  # the rest is for the logits and the attention

    def warn_of_unseen(self, tables: Sequence[Table]) -> None:
        """Name the attributes that are likely to be missing from the sentences."""
        names = list(dict.fromkeys(name for table in tables for name in self.style.table(table)))
        if unseen := [name for name in names if name not in self.style.attributes]:
            note(f"warning: training never saw these attributes, so they may be ignored or misused: {_some(unseen)}")
        for rare, fate in (self.style.skipped, "are not read"), (self.style.shortened, "are cut to three words"):
            if found := [name for name in names if name in rare]:
                note(f"warning: the training sentences hardly quote these attributes, so they {fate}: {_some(found)}")


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:8])
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


def warn_of_cut(cut: int, total: int) -> None:
    if cut:
        note(f"warning: {cut} of {total} tables are longer than {MAX_CONTEXT} tokens, and their ends were cut")
