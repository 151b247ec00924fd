"""A model's files by its name on huggingface.co, with the cache and the variables of Hugging Face's own libraries."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from plumbing.console import InputError
from plumbing.download import Unreachable, cache_folder, fetch

PINNED = "openai-community/gpt2"  # any other model is taken at its latest revision, with the hashes that it states
_REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
_HASHES = {
    "config.json": "10c66461e4c109db5a2196bff4bb59be30396ed8",
    "vocab.json": "1f1d9aaca301414e7f6c9396df506798ff4eb9a6",
    "merges.txt": "226b0752cac7789c48f0cb3ec53eda48b7be36cc",
    "model.safetensors": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
}


def folder_of(name: str, check_config: Callable[[Path], object]) -> Path:
    """A whole copy in either cache, or a new download. `check_config` may refuse it before the large file comes."""
    folder = cache_folder() / "models" / name.replace("/", "--")
    for cached in folder, *_their_copies(name):
        has_tokenizer = has(cached, "vocab.json", "merges.txt") or has(cached, "tokenizer.json")
        if has_tokenizer and has(cached, "config.json", "model.safetensors"):
            return cached

    _download(name, folder / "config.json")
    check_config(folder / "config.json")
    try:
        _download(name, folder / "vocab.json")
        _download(name, folder / "merges.txt")
    except Unreachable as error:
        if error.status != 404 or name == PINNED:
            raise
        _download(name, folder / "tokenizer.json")
    _download(name, folder / "model.safetensors")
    return folder


def has(folder: Path, *files: str) -> bool:
    return all((folder / file).is_file() for file in files)


def _variable(name: str, older_name: str) -> tuple[str, str]:
    """Which of the two is set, and its value."""
    name = name if os.environ.get(name) else older_name
    return name, os.environ.get(name, "")


def _their_copies(name: str) -> list[Path]:
    """Where Hugging Face's libraries keep this model, if they have downloaded it."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    _, chosen = _variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
    cache = Path(os.path.expandvars(os.path.expanduser(chosen or Path(home, "hub"))))
    model = cache / f"models--{name.replace('/', '--')}"
    if name == PINNED:  # most people ask for it by its short name
        return [model / "snapshots" / _REVISION, cache / "models--gpt2" / "snapshots" / _REVISION]
    main = model / "refs" / "main"
    return [model / "snapshots" / main.read_text().strip()] if main.is_file() else []


def _download(name: str, path: Path) -> None:
    revision, digest = (_REVISION, _HASHES[path.name]) if name == PINNED else ("main", None)
    for copy in _their_copies(name):  # it may hold the weights without the tokenizer
        if digest and has(copy, path.name):
            fetch((copy / path.name).absolute().as_uri(), path, digest, timeout=120)
    if path.exists():
        return
    variable, offline = _variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
    if offline.upper() in ("1", "ON", "YES", "TRUE"):
        raise Unreachable(f"{name}: {path.name} is in no cache, and {variable} forbids a download")
    variable, token = _variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
    if not re.fullmatch("[!-~]*", token.strip()):  # the error from http.client would print it
        raise InputError(f"{variable} holds a character that no token has. Copy it again")
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    try:
        fetch(f"{endpoint}/{name}/resolve/{revision}/{path.name}", path, digest, timeout=120, token=token.strip())
    except Unreachable as error:
        if error.status in (401, 403):  # also the answer to a name that does not exist
            raise Unreachable(f"{error}. Check the model's name, and HF_TOKEN if it is private") from None
        raise
