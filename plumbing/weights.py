"""A checkpoint's files: finding them, reading them, and naming what is wrong with them."""

import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import validate_repo_id
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from plumbing import download
from plumbing.console import InputError
from plumbing.files import read_json

PINNED = "openai-community/gpt2"  # any other model is taken at its latest revision
REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
# Settings of transformers that change what is computed, and the values that gpt2.py implements.
_IMPLEMENTED: dict[str, list[Any]] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_fast", "gelu_accurate"],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False, None],
    "add_cross_attention": [False, None],
    "tie_word_embeddings": [True],
}


def locate(source: str | Path = PINNED) -> Path:
    """The folder that holds the model's files: the one named, one in a cache, or a new download."""
    if Path(source).is_dir():
        return Path(source)
    try:
        validate_repo_id(source)  # type: ignore[arg-type]  # it refuses a Path too
    except ValueError:
        raise InputError(f"{source}: no such folder, and not the name of a model on huggingface.co") from None
    revision = REVISION if source == PINNED else "main"
    return download.model(str(source), revision, lambda path: _check_implemented(read_json(path), path))


def _check_implemented(settings: dict[str, Any], path: Path) -> None:
    for name, values in _IMPLEMENTED.items():
        if name in settings and settings[name] not in values:
            found, needed = json.dumps(settings[name]), json.dumps(values[0])
            raise InputError(f"{path}: {name} is {found}, and this GPT-2 implements only {needed}")


def read_sizes(settings: dict[str, Any], usual: dict[str, Any], tokens: int, path: Path) -> dict[str, Any]:
    """The settings that `usual` names. None is guessed: with a wrong n_head, every weight would still fit."""
    _check_implemented(settings, path)
    for name, example in usual.items():
        if name not in settings:
            raise InputError(f"{path}: states no {name}. Add it: GPT-2 small's is {example}")
        if not (type(settings[name]) is type(example) and settings[name] > 0):
            raise InputError(f"{path}: {name} cannot be {settings[name]!r}")
    if settings["n_embd"] % settings["n_head"]:
        raise InputError(f"{path}: does not describe a GPT-2, as n_head does not divide n_embd")
    if settings["vocab_size"] != tokens:
        raise InputError(f"{path}: vocab_size is {settings['vocab_size']}, but the tokenizer has {tokens} tokens")
    return {name: settings[name] for name in usual}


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
