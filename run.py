"""A model together with all that it needs to describe a table."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from tiktoken import Encoding

import facts
import hardware
import templates
from align import word_starts
from console import InputError, note, progress
from constraints import Rules
from data import MAX_CONTEXT, Example, collate, encode
from gpt2 import GPT2Config
from model import CopyModel
from pivot import _Pivot
from recipes import Settings
from search import beam_search
from style import Style
from tables import Record, Table, clean_all

_ROWS = 64  # tables times beams, decoded at once
_CHUNK = 1024  # tables tokenised at once, so that memory does not grow with the input
_HOPE = 4  # words of the table that a beam may yet be rewarded for, when it is behind
_UNSURE = 0.5  # the probability under which a word from outside the table, or the end, is a guess


@dataclass(frozen=True)
class Source:
    """The data that a run was trained on. The first four are those of corpus.Corpus."""

    kind: str = ""
    origin: str = ""
    domain: str = ""
    hash: str = ""
    shots: int = 0
    text_column: str = ""
    unpaired: int = 0  # how many sentences without tables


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
        if isinstance(self.network, _Pivot):
            key_facts = self.network.key_facts(table, self.tokenizer)
            return encode(key_facts, sentence, self.tokenizer)._replace(cut=example.cut)
        return example

    def decode(self, examples: Sequence[Example], force: float | None = None) -> list[list[int]]:
        """The sentences of one batch, as token ids."""
        if force is not None and not (self.settings.has_switch and 0 <= force <= 1):
            raise InputError(f"force is {force}: it takes a p_copy from 0 to 1, and a model with a switch")
        batch, settings = collate(examples).to(self.device), self.settings
        rules = [self._rules(example) for example in examples] if settings.constrain else None
        model, end, hope = self.model.eval(), self.tokenizer.eot_token, _HOPE * settings.reward
        with hardware.mixed_precision(self.device):
            return beam_search(
                model, batch, end, settings.beams, settings.usual_length, force=force, rules=rules, hope=hope
            )

    def _rules(self, example: Example) -> Rules:
        table = self.tokenizer.decode(example.context)
        if example.cut:  # a number that was cut in two is not the table's
            table = re.sub("[0-9][0-9.,]*(?=;[^;]*$)", "", table)
        return Rules(table, self.style.free, self.tokenizer, self.settings.reward)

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
        if self.settings.model == "template" and force is None:
            return [self._reviewed(table, self._fill_template(table), []) for table in tables]
        return [
            self._reviewed(table, self.text(ids), self._own_doubts(table, ids, force))
            for table, ids in zip(tables, self._write(tables, force), strict=True)
        ]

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

    def _known(self, table: Table) -> Table:
        """The whole table, in the words that the sentence may use."""
        return {name: self.style._spell_dates(value) for name, value in self.style.table(table).items()}

    def _reviewed(self, table: Table, sentence: str, doubts: list[str]) -> Reviewed:
        doubts = facts.doubts(self._known(table), sentence, self.style.usual, self.style.free) + doubts
        return Reviewed(sentence, "; ".join(doubts))

    @torch.no_grad()
    def _own_doubts(self, table: Table, ids: list[int], force: float | None) -> list[str]:
        """What only the model knows: that it did not read the whole table, guessed a word, or had more to say."""
        example = self.encode(table)
        doubts = ["table cut"] if example.cut else []
        if not ids:
            return [*doubts, "no sentence"]
        ended = [*ids, self.tokenizer.eot_token]
        batch = collate([example._replace(sentence=ended, alignment=[-1] * len(ended))]).to(self.device)
        with hardware.mixed_precision(self.device):
            output = self.model.eval()(batch, force)
        probabilities = output.log_p(batch.targets[..., None]).exp().flatten().tolist()
        known = self._known(table)
        bounds = [*word_starts(ids, self.tokenizer), len(ids)]
        for start, stop in pairwise(bounds):
            word = self.text(ids[start:stop])
            # "with" is only phrasing, and so is a word that leads up to a number, such as "costs".
            phrasing = len(word) <= 4 or re.search(r"\d", self.text(ids[stop : stop + 3]))
            guessed = not phrasing and facts.unsupported(known, word, ())
            if guessed and math.prod(probabilities[start:stop]) < _UNSURE:
                doubts.append(f"unsure of: {word}")
        if probabilities[-1] < _UNSURE:  # the rules may have left it no way to go on
            doubts.append("may be unfinished")
        return doubts

    def _batches(self, tables: Sequence[Table]) -> Iterator[tuple[list[int], list[Example]]]:
        """Tables of like length, which need little padding, and their places in the input."""
        size = max(_ROWS // self.settings.beams, 1)
        for start in range(0, len(tables), _CHUNK):
            examples = {i: self.encode(table) for i, table in enumerate(tables[start : start + _CHUNK], start)}
            order = sorted(examples, key=lambda i: len(examples[i].context))
            for places in (order[i : i + size] for i in range(0, len(order), size)):
                yield places, [examples[i] for i in places]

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
