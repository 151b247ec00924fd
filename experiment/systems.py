"""Each --model, put together from the same parts, and which of its weights learn at which rate."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from tiktoken import Encoding
from torch import nn

from additions import caution, style
from additions.constraints import Rules
from additions.guide import Guide
from baselines import pivot
from baselines.lstm import Control, LSTMGenerator, NoSwitch, WindowedEncoder
from data import MAX_CONTEXT, MAX_SENTENCE, Example, encode
from experiment.corpus import Pair
from experiment.recipes import Settings
from experiment.run import Run, Source, warn_of_cut
from generator import Generator, GPT2Generator
from gpt2 import GPT2
from model import CopyModel
from plumbing.console import InputError, note


def new_run(
    settings: Settings, pairs: Sequence[Pair], gpt2: GPT2, tokenizer: Encoding, source: Source | None = None
) -> Run:
    """An untrained run. It takes `gpt2` over, so training changes it."""
    needed = MAX_CONTEXT + MAX_SENTENCE + 10
    if gpt2.config.n_positions < needed:
        raise InputError(f"this GPT-2 has {gpt2.config.n_positions} positions, and a table and sentence need {needed}")
    torch.manual_seed(settings.seed)
    infoboxes = source is None or source.kind != "pairs"  # a user chose their columns, so each is read whole
    if not infoboxes:  # the reward is for BLEU, and a user's sentences are a little truer without it
        settings = replace(settings, reward=0.0)
    how = style.learn(pairs, settings.skip, settings.recase, settings.natural, settings.shorten and infoboxes)
    read = [Pair(*how.for_model(*pair, tokenizer)) for pair in pairs]
    habits = caution.learn(read, tokenizer, gpt2.wte.weight.detach(), all_matter=not infoboxes)
    model = None if settings.model == "template" else build(settings, gpt2)
    settings = replace(settings, frozen_layers=_frozen_layers(settings, gpt2))
    if settings.priced or not (settings.reward and settings.constrain):  # a cure for short sentences, see search.py
        lengths = sorted(len(encode({}, sentence, tokenizer).sentence) for _, sentence in read)
        settings = replace(settings, usual_length=lengths[len(lengths) * 3 // 4])  # the upper quartile
    return Run(settings, source or Source(shots=len(pairs)), how, tokenizer, gpt2.config, model, habits)


def examples(run: Run, pairs: Sequence[Pair]) -> tuple[list[Example], list[Example]]:
    """The pairs to train on and, if the run is cautious, the same without their guesses."""
    whole = [run.encode(*pair) for pair in pairs]
    warn_of_cut(sum(example.cut for example in whole), len(pairs))
    if long := sum(len(example.sentence) == MAX_SENTENCE for example in whole):
        note(f"warning: {long} of {len(pairs)} sentences reach the limit of {MAX_SENTENCE} tokens, and end there")
    silent = []
    if run.settings.priced and run.settings.caution:
        for table, sentence in _as_read(run, pairs):
            shorter = caution.silence(sentence, caution.Prices(table, run.habits, run.tokenizer))
            silent.append(encode(table, shorter, run.tokenizer))
    return whole, silent


def warn_of_own_pairs(run: Run, pairs: Sequence[Pair]) -> None:
    """Tell a user of columns that the recipe does not read, and if the rules forbid writing as they do."""
    run.warn_of_unseen([table for table, _ in pairs])
    forbidden = []
    for pair, (table, sentence) in zip(pairs, _as_read(run, pairs), strict=True):
        if not Rules(table, run.style.free, run.tokenizer).kept_by(sentence):
            forbidden.append(pair.sentence)
    if run.settings.constrain and len(forbidden) > 0.05 * len(pairs):
        note(
            f"warning: the rules would forbid {len(forbidden)} of your {len(pairs)} sentences, which have a number "
            f'that their row lacks, say something twice, or affirm what it denies. One is "{forbidden[0][:300]}"'
        )


def first_stage(run: Run, pairs: Sequence[Pair], unpaired: Sequence[str]) -> list[Example]:
    """What comes before the pairs, and is not in the paper: trains Pivot's tagger, and returns the pseudo-pairs."""
    made = []
    if unpaired:
        styled = [Pair({}, run.style.text(run.style.reference(sentence))) for sentence in unpaired]
        made = pivot.pseudo_pairs([sentence for _, sentence in _as_read(run, styled)], _as_read(run, pairs))
    if isinstance(run.network, pivot.Pivot):
        run.network.train_tagger([encode(*pair, run.tokenizer) for pair in _as_read(run, pairs)], run.settings.seed)
        made = pivot.with_noise(made, run.settings.seed)
    return [encode(*pair, run.tokenizer) for pair in made]


def _as_read(run: Run, pairs: Sequence[Pair]) -> list[Pair]:
    return [Pair(*run.style.for_model(table, sentence, run.tokenizer)) for table, sentence in pairs]


def build(settings: Settings, gpt2: GPT2) -> CopyModel:
    """An untrained model around a GPT-2, of which the baselines take only the word embedding."""
    generator = _generator(settings, gpt2)
    if settings.model == "gpt2":
        return Control(generator)
    guide = None
    if settings.coverage or settings.ask_generator:
        guide = Guide(generator.width, settings.coverage, settings.ask_generator)
    if settings.model == "pivot":
        return pivot.Pivot(generator, settings.hidden, guide)
    model = CopyModel(generator, settings.hidden, guide)
    if settings.window:
        model.encoder = WindowedEncoder(generator.wte.embedding_dim, settings.hidden, settings.window)
    if not settings.has_switch:
        model.switch = NoSwitch()
    return model


def _generator(settings: Settings, gpt2: GPT2) -> Generator:
    if settings.model == "switch-scratch":
        pretrained = gpt2
        gpt2 = GPT2(pretrained.config)
        gpt2.wte = pretrained.wte
    _freeze(gpt2, settings)
    if settings.model == "lstm-original":
        embedding = nn.Embedding(gpt2.config.vocab_size, settings.hidden)
        nn.init.normal_(embedding.weight, std=0.1)
        return LSTMGenerator(embedding, settings.hidden, settings.dropout)
    if "lstm" in settings.model or settings.model == "pivot":
        return LSTMGenerator(gpt2.wte, settings.hidden, settings.dropout)
    for layer in gpt2.h[gpt2.frozen :].modules():
        if isinstance(layer, nn.Dropout):
            layer.p = settings.dropout
    return GPT2Generator(gpt2)


def _freeze(gpt2: GPT2, settings: Settings) -> None:
    """What does not learn: the word embedding (§3.3) and, beyond the paper, GPT-2's lowest layers."""
    gpt2.wte.requires_grad_(False)
    gpt2.frozen = _frozen_layers(settings, gpt2)


def _frozen_layers(settings: Settings, gpt2: GPT2) -> int:
    layers = gpt2.config.n_layer
    if settings.frozen_layers == Settings.frozen_layers and layers < 12:  # the default means half
        return layers // 2
    if settings.frozen_layers > layers:
        warnings.warn(f"frozen_layers is {settings.frozen_layers}, and this GPT-2 has {layers}", stacklevel=1)
    return min(settings.frozen_layers, layers)


def parameter_groups(model: CopyModel, settings: Settings) -> list[dict[str, Any]]:
    """All the rest learns: GPT-2 at one rate, and the new layers, which start from nothing, at another."""
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    in_gpt2 = {weight for part in model.modules() if isinstance(part, GPT2) for weight in part.parameters()}
    return [
        {"params": [weight for weight in learning if weight in in_gpt2], "lr": settings.learning_rate},
        {"params": [weight for weight in learning if weight not in in_gpt2], "lr": settings.new_learning_rate},
    ]
