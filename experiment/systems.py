"""Each --model, put together from the same parts, and which of its weights learn at which rate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from tiktoken import Encoding
from torch import nn

from additions import corpus_statistics, normalisation, word_scores
from additions.attention_bias import AttentionBias, BiasedModel
from additions.window import WindowedEncoder
from baselines import templates
from baselines.control import Control, FixedSwitch
from baselines.lstm import LSTMGenerator
from baselines.pivot import Pivot
from data import MAX_CONTEXT, MAX_SENTENCE, Pair, encode
from experiment.corpus import Source
from experiment.recipes import Settings
from experiment.run import Run
from experiment.variants import Variant
from gpt2 import GPT2
from model import CopyModel, FieldGatedEncoder, Generator
from plumbing.console import InputError


def new_run(
    settings: Settings,
    pairs: Sequence[Pair],
    gpt2: GPT2,
    tokenizer: Encoding,
    source: Source | None = None,
    variant: Variant | None = None,
) -> Run:
    """An untrained run. It takes `gpt2` over, so training changes it."""
    needed = MAX_CONTEXT + MAX_SENTENCE + 10
    if gpt2.config.n_positions < needed:
        raise InputError(f"this GPT-2 has {gpt2.config.n_positions} positions, and a table and sentence need {needed}")
    if settings.frozen_layers > gpt2.config.n_layer:
        raise InputError(f"frozen_layers is {settings.frozen_layers}, and this GPT-2 has {gpt2.config.n_layer}")
    source = source or Source(shots=len(pairs))
    if settings.model == "template" and source.domain not in templates.PATTERNS:
        raise InputError(f"--model template has patterns only for {', '.join(templates.PATTERNS)}")

    # What is learned by counting
    normaliser = normalisation.learn(pairs, settings.skip, settings.recase, settings.natural, settings.shorten)
    pairs = [normaliser.for_model(*pair, tokenizer) for pair in pairs]
    statistics = corpus_statistics.learn(pairs, tokenizer, gpt2.wte.weight.detach(), source.kind == "pairs")
    statistics = replace(statistics, reward=word_scores.fair_reward(pairs, statistics, tokenizer))
    if not settings.short_pairs:  # which teach the model itself when to stop
        lengths = sorted(len(encode({}, sentence, tokenizer).sentence) for _, sentence in pairs)
        statistics = replace(statistics, usual_length=lengths[len(lengths) * 3 // 4])

    # What is learned by gradient descent
    torch.manual_seed(settings.seed)
    model = None if settings.model == "template" else build(settings, gpt2, variant)
    return Run(settings, source, normaliser, statistics, tokenizer, gpt2.config, model, variant)


def build(settings: Settings, gpt2: GPT2, variant: Variant | None = None) -> CopyModel:
    """An untrained model around a GPT-2, of which the baselines take only the word embedding."""
    generator = _generator(settings, gpt2)
    if settings.model == "gpt2":
        return Control(generator)

    has_bias = settings.coverage or settings.ask_generator
    kind: type[CopyModel] = CopyModel  # the paper's
    if has_bias or settings.generator_weight:
        kind = BiasedModel
    if settings.model == "pivot":
        kind = Pivot
    if variant:
        kind = variant.subclass_of(kind)
    model = kind(generator, settings.hidden, settings.copy_weight)

    if isinstance(model, BiasedModel):
        model.generator_weight = settings.generator_weight
        if has_bias:
            model.guide = AttentionBias(generator.width, settings.coverage, settings.ask_generator)
    if settings.window and type(model.encoder) is FieldGatedEncoder:  # a variant may have its own
        model.encoder = WindowedEncoder(generator.wte.embedding_dim, settings.hidden, settings.window)
    if not settings.has_switch:
        model.switch = FixedSwitch(0.0)
    return model


def _generator(settings: Settings, gpt2: GPT2) -> Generator:
    gpt2.wte.requires_grad_(False)  # §3.3
    if settings.model == "lstm-original":
        embedding = nn.Embedding(gpt2.config.vocab_size, settings.hidden)
        nn.init.normal_(embedding.weight, std=0.1)
        return LSTMGenerator(embedding, settings.hidden, settings.dropout)
    if settings.model in ("switch-lstm", "lstm", "pivot"):
        return LSTMGenerator(gpt2.wte, settings.hidden, settings.dropout)
    if settings.model == "switch-scratch":
        pretrained = gpt2
        gpt2 = GPT2(pretrained.config)
        gpt2.wte = pretrained.wte
    if settings.frozen_layers:  # the position embedding lies below them
        gpt2.wpe.requires_grad_(False)
        gpt2.h[: settings.frozen_layers].requires_grad_(False)
    return Generator(gpt2)


def parameter_groups(model: CopyModel, settings: Settings) -> list[dict[str, Any]]:
    """GPT-2 learns at one rate, and the new layers, which start from nothing, at another."""
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    in_gpt2 = {weight for part in model.modules() if isinstance(part, GPT2) for weight in part.parameters()}
    return [
        {"params": [weight for weight in learning if weight in in_gpt2], "lr": settings.learning_rate},
        {"params": [weight for weight in learning if weight not in in_gpt2], "lr": settings.new_learning_rate},
    ]
