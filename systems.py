"""Each --model, put together from the same parts."""

from torch import nn

from baselines import Control, LSTMGenerator, NoSwitch
from generator import GPT2Generator
from gpt2 import GPT2
from model import CopyModel
from recipes import Settings


def build(settings: Settings, gpt2: GPT2) -> CopyModel:
    """An untrained model around a GPT-2, of which the baselines take only the word embedding."""
    embedding = gpt2.wte.requires_grad_(False)
    if settings.model == "lstm-original":
        embedding = nn.Embedding(embedding.num_embeddings, settings.hidden)
        nn.init.normal_(embedding.weight, std=0.1)
    if "lstm" in settings.model:
        model = CopyModel(LSTMGenerator(embedding, settings.hidden, settings.dropout), settings.hidden, guided=False)
        if not settings.has_switch:
            model.switch = NoSwitch()
        return model

    if settings.model == "switch-scratch":
        gpt2 = GPT2(gpt2.config)
        gpt2.wte = embedding
    frozen = min(settings.frozen_layers, gpt2.config.n_layer // 2)  # distilgpt2 has only six
    if frozen:  # then backpropagation stops above them
        nn.ModuleList([gpt2.wpe, gpt2.h[:frozen]]).requires_grad_(False)
    for layer in gpt2.h[frozen:].modules():
        if isinstance(layer, nn.Dropout):
            layer.p = settings.dropout
    generator = GPT2Generator(gpt2)
    return Control(generator) if settings.model == "gpt2" else CopyModel(generator, settings.hidden, settings.guided)
