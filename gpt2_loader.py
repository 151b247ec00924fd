"""OpenAI's weights into gpt2.GPT2, and the checkpoint's vocabulary into a tiktoken encoding."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tiktoken import Encoding
from torch import Tensor, nn

from gpt2 import GPT2, GPT2Config
from plumbing import hub, vocabulary_file
from plumbing.console import InputError
from plumbing.files import read_json

DEFAULT = hub.PINNED  # GPT-2 small
# Settings of transformers that change what is computed, and the values that gpt2.py implements.
_IMPLEMENTED: dict[str, list[Any]] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_fast", "gelu_accurate"],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False, None],
    "add_cross_attention": [False, None],
    "tie_word_embeddings": [True],
}
# Byte pairs merge only inside these pieces: contractions, letters, digits, marks and spaces.
_PIECES = r"'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def load(source: str | Path = DEFAULT) -> tuple[GPT2, Encoding]:
    """A GPT-2 of any size and its tokenizer, from a folder or by its name on huggingface.co."""
    folder = locate(source)
    settings = read_json(folder / "config.json")
    tokenizer = make_tokenizer(vocabulary_file.read_tokens(folder))
    with torch.device("meta"):  # no random numbers for weights that are about to be replaced
        gpt2 = GPT2(read_config(settings, tokenizer, folder / "config.json"))
    weights = {}
    for key, tensor in read_weights(folder / "model.safetensors").items():
        key = key.removeprefix("transformer.")
        if key.endswith((".attn.bias", ".attn.masked_bias")) or key == "lm_head.weight":
            continue  # stored causal masks, and a second copy of the embedding
        # OpenAI's layers compute x @ W, and nn.Linear x @ W.T.
        weights[key] = tensor.T if key.startswith("h.") and tensor.dim() == 2 else tensor
    assign(gpt2, weights, folder / "model.safetensors")
    return gpt2.eval(), tokenizer


def locate(source: str | Path = DEFAULT) -> Path:
    """The folder that holds the model's files: the one named, one in a cache, or a new download."""
    if Path(source).is_dir():
        return Path(source)
    if not (isinstance(source, str) and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source, re.ASCII)):
        raise InputError(f"{source}: no such folder, and not the name of a model on huggingface.co")
    return hub.folder_of(source, check_config=lambda path: _sizes(read_json(path), path))


def _sizes(settings: dict[str, Any], path: Path) -> GPT2Config:
    for name, values in _IMPLEMENTED.items():
        if name in settings and settings[name] not in values:
            found, needed = json.dumps(settings[name]), json.dumps(values[0])
            raise InputError(f"{path}: {name} is {found}, and this GPT-2 implements only {needed}")
    sizes = {}
    for name, usual in asdict(GPT2Config()).items():
        if name not in settings:  # with a wrong guess at n_head, every weight would still fit
            raise InputError(f"{path}: states no {name}. Add it: GPT-2 small's is {usual}")
        sizes[name] = value = settings[name]
        if not (type(value) is type(usual) and value > 0):
            raise InputError(f"{path}: {name} cannot be {value!r}")
    if sizes["n_embd"] % sizes["n_head"]:
        raise InputError(f"{path}: does not describe a GPT-2, as n_head does not divide n_embd")
    return GPT2Config(**sizes)


def read_config(settings: dict, tokenizer: Encoding, path: Path) -> GPT2Config:
    config = _sizes(settings, path)
    if config.vocab_size != tokenizer.n_vocab:
        raise InputError(f"{path}: vocab_size is {config.vocab_size}, but the tokenizer has {tokenizer.n_vocab} tokens")
    return config


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"{path}: missing or damaged ({error}). Replace it, or delete it if it was downloaded"
        ) from None


def assign(module: nn.Module, weights: dict[str, Tensor], path: Path) -> None:
    """Put the weights into the module, or name the first one that does not fit."""
    expected = module.state_dict()
    for key in expected | weights:
        if key not in weights or key not in expected:
            raise InputError(f"{path}: the weight {key} is {'missing' if key in expected else 'not part of the model'}")
        if weights[key].shape != expected[key].shape:
            raise InputError(f"{path}: {key} has shape {list(weights[key].shape)}, not {list(expected[key].shape)}")
        weights[key] = torch.empty(weights[key].shape).copy_(weights[key])  # float32, and free of the file
        if not weights[key].sum().isfinite():
            raise InputError(f"{path}: damaged, {key} holds values that are not finite")
    module.load_state_dict(weights, assign=True)


def make_tokenizer(tokens: list[bytes]) -> Encoding:
    """A token's id is its place in the list, and also its rank: lower ids merge first."""
    ranks = {token: rank for rank, token in enumerate(tokens)}
    return Encoding("gpt2", pat_str=_PIECES, mergeable_ranks=ranks, special_tokens={vocabulary_file.END: len(tokens)})


def read_vocabulary(path: Path) -> Encoding:
    return make_tokenizer(vocabulary_file.tokens_of(read_json(path), path))


def vocabulary_json(tokenizer: Encoding) -> str:
    return vocabulary_file.as_json(tokenizer.decode_tokens_bytes(range(tokenizer.n_vocab - 1)))
