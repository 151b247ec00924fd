"""Each --model, put together from the same parts, and which of its weights learn at which rate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from tiktoken import Encoding
from torch import nn

import style
from baselines import Control, LSTMGenerator, NoSwitch
from console import InputError
from corpus import Pair
from data import MAX_CONTEXT, MAX_SENTENCE
from generator import Generator, GPT2Generator
from gpt2 import GPT2
from guide import Guide
from model import CopyModel
from pivot import _Pivot
from recipes import Settings
from run import Run, Source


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
    model = None if settings.model == "template" else build(settings, gpt2)
    run = Run(settings, source or Source(shots=len(pairs)), how, tokenizer, gpt2.config, model)
    if not settings.reward:  # the search needs one cure or the other for sentences that are too short
        lengths = sorted(len(run.encode({}, sentence).sentence) for _, sentence in pairs)
        run.settings = replace(settings, usual_length=lengths[len(lengths) * 3 // 4])  # the upper quartile
    return run


def build(settings: Settings, gpt2: GPT2) -> CopyModel:
    """An untrained model around a GPT-2, of which the baselines take only the word embedding."""
    generator = _generator(settings, gpt2)
    if settings.model == "gpt2":
        return Control(generator)
    guide = None
    if settings.coverage or settings.ask_generator:
        guide = Guide(generator.width, settings.coverage, settings.ask_generator)
    if settings.model == "pivot":
        return _Pivot(generator, settings.hidden, guide)
    model = CopyModel(generator, settings.hidden, guide)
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
    gpt2.frozen = min(settings.frozen_layers, gpt2.config.n_layer // 2)  # distilgpt2 has only six


def parameter_groups(model: CopyModel, settings: Settings) -> list[dict[str, Any]]:
    """All the rest learns: GPT-2 at one rate, and the new layers, which start from nothing, at another."""
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    in_gpt2 = {weight for part in model.modules() if isinstance(part, GPT2) for weight in part.parameters()}
    return [
        {"params": [weight for weight in learning if weight in in_gpt2], "lr": settings.learning_rate},
        {"params": [weight for weight in learning if weight not in in_gpt2], "lr": settings.new_learning_rate},
    ]
