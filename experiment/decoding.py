"""From tables to sentences with a run: which tables are decoded together, and under which policy."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import torch

from additions import product_of_experts
from additions.constraints import Constraints
from additions.corpus_statistics import CorpusStatistics
from additions.word_scores import WordScores
from baselines import templates
from baselines.control import FixedSwitch
from data import MAX_CONTEXT, MAX_SENTENCE, Example, Table, collate
from experiment import batches
from experiment.run import Run
from model import Output
from plumbing import hardware
from plumbing.console import InputError, progress
from search import Policy, beam_search

_CHUNK = 1024  # tables tokenised at once, so that memory does not grow with the input
_MOST_BEAMS_ON_A_CPU = 128  # of all the tables in a batch
_MOST_TABLES_ON_A_CPU = 64
_MOST_TABLES_ON_A_GPU = 256


class Sentence(NamedTuple):
    text: str  # written as the data writes its sentences
    ids: list[int]  # as the model wrote it; a template has none


def describe(run: Run, tables: Sequence[Table]) -> list[str]:
    """One sentence for each table, in order."""
    return [sentence.text for sentence in write(run, tables)]


def write(run: Run, tables: Sequence[Table]) -> list[Sentence]:
    """The same, with each sentence's token ids."""
    if run.settings.model == "template":
        filled = [templates.fill(run.source.domain, run.normaliser.table(table)) for table in tables]
        return [Sentence(run.normaliser.from_model(sentence), []) for sentence in filled]

    written: dict[int, list[int]] = {}  # by the table's place in the input
    cut = 0
    show = progress("describing", len(tables))
    with hardware.mixed_precision(run.device):  # around all the batches, the weights are cast once
        for places, examples in _batches(run, tables):
            written.update(zip(places, decode(run, examples), strict=True))
            cut += sum(example.cut for example in examples)
            if len(places) < len(tables):  # one batch needs no progress line
                show(len(written))
    batches.warn_of_cut(cut, len(tables))
    return [Sentence(text(run, ids), ids) for _, ids in sorted(written.items())]


def decode(run: Run, examples: Sequence[Example]) -> list[list[int]]:
    """The sentences of one batch, as token ids."""
    batch = collate(examples).to(run.device)
    policies = [policy(run, example) for example in examples]
    distribution = product_of_experts.distribution if run.settings.veto else Output.distribution
    with hardware.mixed_precision(run.device):
        return beam_search(run.model.eval(), batch, policies, run.settings.beams, distribution=distribution)


def policy(run: Run, example: Example) -> Policy:
    """The constraints and word scores, if any, that a sentence about this table is written under."""
    settings = run.settings
    usual_length = settings.usual_length or run.statistics.usual_length
    if not settings.constrain:
        return Policy(run.tokenizer.eot_token, usual_length)
    scores = None
    if settings.reward or settings.caution:
        scores = WordScores(example.cells, run.statistics, run.tokenizer, settings.reward, settings.caution)
    return Constraints(example.cells, run.normaliser.free, run.tokenizer, scores, usual_length)


def text(run: Run, ids: Sequence[int]) -> str:
    return run.normaliser.from_model(run.tokenizer.decode(ids))


def unsupported_words(run: Run, table: Table, sentence: str) -> dict[str, str]:
    """The words of a sentence that the search would penalise, each with the reason."""
    if run.statistics == CorpusStatistics():  # an old run, which knows nothing of its training sentences
        return {}
    table, sentence = run.normaliser.whole.for_model(table, sentence, run.tokenizer)
    return WordScores(table, run.statistics, run.tokenizer).unsupported(sentence)


def forced(run: Run, p_copy: float) -> Run:
    """A copy of the run with its switch held still: 0 only generates, and 1 only copies."""
    has_switch = run.settings.has_switch and hasattr(run.model, "switch")  # a variant may have taken it out
    if not (has_switch and 0 <= p_copy <= 1):
        raise InputError(f"force is {p_copy}: it takes a p_copy from 0 to 1, and a model with a switch")
    model = deepcopy(run.model)
    model.switch = FixedSwitch(p_copy)
    return replace(run, network=model, settings=replace(run.settings, veto=False))


def _batches(run: Run, tables: Sequence[Table]) -> Iterator[tuple[list[int], list[Example]]]:
    """Tables of like length, which need little padding, with their places in the input."""
    size = batch_size(run)
    for start in range(0, len(tables), _CHUNK):
        chunk = enumerate(tables[start : start + _CHUNK], start)
        examples = {place: batches.encode(run, table) for place, table in chunk}
        by_length = sorted(examples, key=lambda place: len(examples[place].context))
        for i in range(0, len(by_length), size):
            places = by_length[i : i + size]
            yield places, [examples[place] for place in places]


def batch_size(run: Run) -> int:
    """How many tables to decode together. A GPU takes as long to start a step for 16 as for 256."""
    beams = run.settings.beams
    if run.device.type != "cuda":
        return min(_MOST_BEAMS_ON_A_CPU // beams, _MOST_TABLES_ON_A_CPU)
    tokens = MAX_CONTEXT + beams * MAX_SENTENCE
    cache_bytes = 2 * run.sizes.n_layer * run.sizes.n_embd * tokens * 4  # keys and values, in float32
    table_bytes = 3 * cache_bytes // 2  # half as much again is for the logits and the attention
    # Not the free memory: in 16 bits a sentence can depend on its batch, and so would on what else is running.
    memory = torch.cuda.get_device_properties(run.device).total_memory // 2
    return max(min(memory // table_bytes, _MOST_TABLES_ON_A_GPU), 1)
