"""Downloads and their cache: the data through torch.hub, and a model through huggingface_hub."""

import hashlib
import os
import socket
import sys
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import URLError

import huggingface_hub as hub
import torch
from huggingface_hub import constants, errors

from plumbing.console import InputError


class Unreachable(InputError):
    """The server gave no file at all, which is different from giving a wrong one."""


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fewshot-nlg"
    return Path(os.environ.get("FEWSHOT_NLG_CACHE") or default)


def fetch(url: str, path: Path, digest: str, timeout: float = 20) -> Path:
    """Download to `path` unless it is there. A file gets that name only once its git blob id is `digest`."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        _save(url, partial, timeout)
        content = partial.read_bytes()
        if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != digest:
            raise InputError(f"{url}: wrong hash, so it was cut short or is another file. Nothing was kept")
        partial.replace(path)
    return path


def _save(url: str, path: Path, timeout: float) -> None:
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(timeout)  # torch.hub would wait for ever
    try:
        torch.hub.download_url_to_file(url, str(path), progress=sys.stderr.isatty())
    except URLError as error:
        raise Unreachable(f"{url} cannot be reached: {error.reason}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"{url}: the download failed: {error}") from None
    finally:
        socket.setdefaulttimeout(usual)


def model(name: str, revision: str, check_config: Callable[[Path], object]) -> Path:
    """The folder of a model on huggingface.co. `check_config` may refuse it before the large file comes."""
    folder = cache_folder() / "models" / name.replace("/", "--")
    if _is_whole(folder):
        return folder
    for known_as in name, name.removeprefix("openai-community/"):  # most people ask transformers for "gpt2"
        theirs = hub.try_to_load_from_cache(known_as, "model.safetensors", revision=revision)
        if isinstance(theirs, str) and _is_whole(Path(theirs).parent):
            return Path(theirs).parent

    # File by file: snapshot_download lists them with no time limit, and fetches in threads that Ctrl-C cannot stop.
    def get(*files: str) -> None:
        for file in files:
            hub.hf_hub_download(name, file, revision=revision, local_dir=folder)

    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Any answer will do. Where there is none, the library would go on trying for up to six minutes.
        hub.get_session().head(hub.hf_hub_url(name, "config.json"), timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        get("config.json")
        check_config(folder / "config.json")
        try:
            get("vocab.json", "merges.txt")
        except errors.RemoteEntryNotFoundError:
            get("tokenizer.json")
        get("model.safetensors")
    except InputError:
        raise
    except Exception as error:  # the library and its HTTP client share no base class
        raise Unreachable(f"{name} cannot be downloaded from {constants.ENDPOINT}: {_cause(error)}") from None
    return folder


def _is_whole(folder: Path) -> bool:
    files = {path.name for path in folder.glob("*")}
    has_tokenizer = {"vocab.json", "merges.txt"} <= files or "tokenizer.json" in files
    return has_tokenizer and {"config.json", "model.safetensors"} <= files


def _cause(error: BaseException) -> str:
    """One line, where the library writes a paragraph."""
    if isinstance(error, errors.LocalEntryNotFoundError):  # which says only that the cache has no copy
        error = error.__cause__ or error
    if isinstance(error, errors.HfHubHTTPError):
        status, file = error.response.status_code, error.response.url.path.rpartition("/")[2]
        advice = ". Check the model's name, and HF_TOKEN if it is private" if status in (401, 403, 404) else ""
        return f"HTTP {status} for {file}{advice}"
    return str(error).partition("\n")[0]
