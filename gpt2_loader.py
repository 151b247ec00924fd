"""OpenAI's weights into gpt2.GPT2, and the checkpoint's vocabulary into a tiktoken encoding."""

import json
import os
import re
from dataclasses import fields
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tiktoken import Encoding
from torch import Tensor, nn

from console import InputError
from download import cache_folder, fetch
from files import read_json, read_lines
from gpt2 import GPT2, GPT2Config

DEFAULT = "openai-community/gpt2"
_REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
_HASHES = {
    "config.json": "10c66461e4c109db5a2196bff4bb59be30396ed8",
    "vocab.json": "1f1d9aaca301414e7f6c9396df506798ff4eb9a6",
    "merges.txt": "226b0752cac7789c48f0cb3ec53eda48b7be36cc",
    "model.safetensors": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
}
_END = "<|endoftext|>"
# Byte pairs merge only inside these pieces: contractions, letters, digits, marks and spaces.
_PIECES = r"'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# vocab.json writes each byte as a visible character: itself if it has one, else one from U+0100 on.
_HIDDEN = [*range(33), *range(127, 161), 173]
_CHARACTER = {byte: chr(256 + _HIDDEN.index(byte) if byte in _HIDDEN else byte) for byte in range(256)}


def load(source: str | Path = DEFAULT) -> tuple[GPT2, Encoding]:
    """A GPT-2 of any size and its tokenizer, from a folder or by its name on huggingface.co."""
    folder = locate(source)
    tokenizer = read_vocabulary(folder / "vocab.json")
    _check_merges(folder)
    with torch.device("meta"):  # no random numbers for weights that are about to be replaced
        gpt2 = GPT2(read_config(read_json(folder / "config.json"), tokenizer, folder / "config.json"))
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
    """The folder that holds the four files, downloaded first if need be."""
    if Path(source).is_dir():
        return Path(source)
    if not (isinstance(source, str) and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source, re.ASCII)):
        raise InputError(f"{source}: no such folder, and not the name of a model on huggingface.co")
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    pinned = source == DEFAULT
    folder = cache_folder() / "models" / source.replace("/", "--")
    for name, digest in _HASHES.items():
        url = f"{endpoint}/{source}/resolve/{_REVISION if pinned else 'main'}/{name}"
        fetch(url, folder / name, digest if pinned else None, timeout=120)
    return folder


def read_config(settings: dict, tokenizer: Encoding, path: Path) -> GPT2Config:
    config = GPT2Config(**{f.name: settings[f.name] for f in fields(GPT2Config) if f.name in settings})
    for name, value in vars(config).items():
        if type(value) is not type(getattr(GPT2Config, name)) or value <= 0:
            raise InputError(f"{path}: {name} cannot be {value!r}")
    if settings.get("model_type", "gpt2") != "gpt2" or config.n_embd % config.n_head:
        raise InputError(f"{path}: does not describe a GPT-2")
    if config.vocab_size != tokenizer.n_vocab:
        raise InputError(f"{path}: vocab_size is {config.vocab_size}, but vocab.json has {tokenizer.n_vocab} tokens")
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
    return Encoding("gpt2", pat_str=_PIECES, mergeable_ranks=ranks, special_tokens={_END: len(tokens)})


def read_vocabulary(path: Path) -> Encoding:
    vocabulary, byte = read_json(path), {character: byte for byte, character in _CHARACTER.items()}
    try:
        names = sorted(vocabulary, key=vocabulary.__getitem__)
        whole = names[-1] == _END and all(vocabulary[name] == i for i, name in enumerate(names))
        if whole and all(character in vocabulary for character in byte):
            return make_tokenizer([bytes(byte[character] for character in name) for name in names[:-1]])
    except (KeyError, TypeError, IndexError):
        pass
    raise InputError(f"{path}: damaged, not a GPT-2 vocabulary")


def vocabulary_json(tokenizer: Encoding) -> str:
    tokens = tokenizer.decode_tokens_bytes(range(tokenizer.n_vocab))
    return json.dumps({"".join(map(_CHARACTER.__getitem__, token)): i for i, token in enumerate(tokens)})


def _check_merges(folder: Path) -> None:
    """tiktoken merges in the order of the ids, which is right only if merges.txt agrees."""
    vocabulary = read_json(folder / "vocab.json")
    merges = [line for line in read_lines(folder / "merges.txt") if line and not line.startswith("#version")]
    if [vocabulary.get(merge.replace(" ", "")) for merge in merges] != list(range(256, len(vocabulary) - 1)):
        raise InputError(f"{folder / 'merges.txt'}: damaged, its merges are not those of vocab.json")
