"""A model together with all that it needs to describe a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from tiktoken import Encoding

import hardware
import templates
from console import InputError, note, progress
from data import MAX_CONTEXT, Example, collate, encode
from gpt2 import GPT2Config
from model import CopyModel
from recipes import Settings
from search import beam_search
from style import Style
from tables import Record, Table, clean_all

_ROWS = 64  # tables times beams, decoded at once
_CHUNK = 1024  # tables tokenised at once, so that memory does not grow with the input


@dataclass(frozen=True)
class Source:
    """The data that a run was trained on. The first four are those of corpus.Corpus."""

    kind: str = ""
    origin: str = ""
    domain: str = ""
    hash: str = ""
    shots: int = 0
    text_column: str = ""


@dataclass
class Run:
    settings: Settings
    source: Source
    style: Style
    tokenizer: Encoding
    sizes: GPT2Config
    network: CopyModel | None  # a template has none

    @property
    def model(self) -> CopyModel:
        if self.network is None:
            raise InputError("this run is a template, which has no model to look into")
        return self.network

    @property
    def device(self) -> torch.device:
        return self.model.generator.wte.weight.device

    def encode(self, table: Table, sentence: str = "") -> Example:
        return encode(*self.style.for_model(table, sentence, self.tokenizer), self.tokenizer)

    def decode(self, examples: Sequence[Example], force: float | None = None) -> list[list[int]]:
        """The sentences of one batch, as token ids."""
        if force is not None and not (self.settings.has_switch and 0 <= force <= 1):
            raise InputError(f"force is {force}: it takes a p_copy from 0 to 1, and a model with a switch")
        batch, settings = collate(examples).to(self.device), self.settings
        with hardware.mixed_precision(self.device):
            end = self.tokenizer.eot_token
            return beam_search(self.model.eval(), batch, end, settings.beams, settings.usual_length, force=force)

    def text(self, ids: Sequence[int]) -> str:
        return self.style.from_model(self.tokenizer.decode(ids))

    def describe(self, records: Sequence[Record], force: float | None = None) -> list[str]:
        """One sentence for each table, in order. `force` sets p_copy by hand."""
        tables = clean_all(records)
        if self.network is None and force is None:
            return [self.style.from_model(templates.fill(self.source.domain, self.style.table(t))) for t in tables]
        sentences: dict[int, str] = {}
        cut, show = 0, progress("describing", len(tables))
        with hardware.mixed_precision(self.device):  # around all the batches, the weights are cast once
            for places, examples in self._batches(tables):
                sentences.update(zip(places, map(self.text, self.decode(examples, force)), strict=True))
                cut += sum(example.cut for example in examples)
                if len(places) < len(tables):  # one batch needs no progress line
                    show(len(sentences))
        warn_of_cut(cut, len(tables))
        return [sentences[i] for i in range(len(tables))]

    def _batches(self, tables: Sequence[Table]) -> Iterator[tuple[list[int], list[Example]]]:
        """Tables of like length, which need little padding, and their places in the input."""
        size = max(_ROWS // self.settings.beams, 1)
        for start in range(0, len(tables), _CHUNK):
            examples = {i: self.encode(table) for i, table in enumerate(tables[start : start + _CHUNK], start)}
            order = sorted(examples, key=lambda i: len(examples[i].context))
            for places in (order[i : i + size] for i in range(0, len(order), size)):
                yield places, [examples[i] for i in places]

    def warn_of_unseen(self, tables: Sequence[Table]) -> None:
        seen = set(self.style.attributes)
        unseen = list(dict.fromkeys(name for table in tables for name in self.style.table(table) if name not in seen))
        if unseen:
            names = ", ".join(name[:40] for name in unseen[:8]) + f" and {len(unseen) - 8} more" * (len(unseen) > 8)
            note(f"warning: training never saw these attributes, so they may be ignored or misused: {names}")


def warn_of_cut(cut: int, total: int) -> None:
    if cut:
        note(f"warning: {cut} of {total} tables are longer than {MAX_CONTEXT} tokens, and their ends were cut")
