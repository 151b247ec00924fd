"""Each --model, put together from the same parts."""

from torch import nn

from baselines import Control, LSTMGenerator, NoSwitch
from generator import Generator, GPT2Generator
from gpt2 import GPT2
from guide import Guide
from model import CopyModel
from recipes import Settings


def build(settings: Settings, gpt2: GPT2) -> CopyModel:
    """An untrained model around a GPT-2, of which the baselines take only the word embedding."""
    generator = _generator(settings, gpt2)
    if settings.model == "gpt2":
        return Control(generator)
    guide = (
        Guide(generator.width, settings.coverage, settings.ask_generator)
        if settings.coverage or settings.ask_generator
        else None
    )
    model = CopyModel(generator, settings.hidden, guide)
    if not settings.has_switch:
        model.switch = NoSwitch()
    return model


def _generator(settings: Settings, gpt2: GPT2) -> Generator:
    embedding = gpt2.wte.requires_grad_(False)
    if settings.model == "lstm-original":
        embedding = nn.Embedding(embedding.num_embeddings, settings.hidden)
        nn.init.normal_(embedding.weight, std=0.1)
    if "lstm" in settings.model:
        return LSTMGenerator(embedding, settings.hidden, settings.dropout)
    if settings.model == "switch-scratch":
        gpt2 = GPT2(gpt2.config)
        gpt2.wte = embedding
    gpt2.frozen = min(settings.frozen_layers, gpt2.config.n_layer // 2)  # distilgpt2 has only six
    for layer in gpt2.h[gpt2.frozen :].modules():
        if isinstance(layer, nn.Dropout):
            layer.p = settings.dropout
    return GPT2Generator(gpt2)
