"""Saving and opening a run folder. docs/run-folder.md gives the format."""

import json
import math
import os
import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

import gpt2_loader
import systems
import templates
from console import InputError
from files import atomic, read_json, write_text
from gpt2 import GPT2
from recipes import _FORMAT_1, MODELS, Settings
from run import Run, Source
from style import Style

FORMAT = 2
_T = TypeVar("_T", Settings, Source, Style)


def _is_free(folder: Path) -> bool:
    return not folder.exists() or folder.is_dir() and not any(folder.glob("[!.]*"))


def first_free(folder: Path) -> Path:
    """`folder` itself, or else folder-2, folder-3 and so on."""
    return next(filter(_is_free, (Path(f"{folder.resolve()}-{n}") if n > 1 else folder for n in count(1))))


def check_room(folder: Path, size: int = 0) -> None:
    """Refuse now what `save` would refuse after training."""
    if not _is_free(folder):
        raise InputError(f"{folder}: is not empty, and a run is never overwritten. Delete it, or choose another --out")
    parent = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{folder}: cannot be written, as {parent} is not a folder that you may write to")
    if (free := shutil.disk_usage(parent).free) < size:
        raise InputError(f"{folder}: the run needs {size / 1e6:.0f} MB, and the disk has {free / 1e6:.0f} MB free")


def save(run: Run, folder: str | Path) -> None:
    """config.json comes last and marks a whole checkpoint. A failure leaves nothing behind."""
    folder = Path(folder)
    check_room(folder)
    parts = {"settings": run.settings, "data": run.source, "style": run.style, "gpt2": run.sizes}
    config = {"format": FORMAT} | {name: asdict(part) for name, part in parts.items()}  # type: ignore[call-overload]
    weights = {} if run.network is None else run.network.state_dict()
    try:
        with atomic(folder / "model.safetensors") as partial:
            try:
                save_file({name: weight.cpu() for name, weight in weights.items()}, partial)
            except SafetensorError as error:  # how it reports a full disk
                raise OSError(str(error)) from None
        write_text(folder / "vocab.json", gpt2_loader.vocabulary_json(run.tokenizer))
        shutil.copymode(folder / "vocab.json", folder / "model.safetensors")  # safetensors hides it from other users
        write_text(folder / "config.json", json.dumps(config, indent=1, ensure_ascii=False) + "\n")
    except BaseException:
        for name in "config.json", "model.safetensors", "vocab.json":
            (folder / name).unlink(missing_ok=True)
        raise


def load(folder: str | Path, device: torch.device | str = "cpu") -> Run:
    """A run needs nothing but its folder: no network, and no copy of GPT-2."""
    folder = Path(folder)
    config, path = _read_config(folder)
    settings = _read(Settings, config, "settings", path)
    source, style = _read(Source, config, "data", path), _read(Style, config, "style", path)
    known = settings.model in MODELS and (settings.model != "template" or source.domain in templates.PATTERNS)
    if not (known and 0 < settings.hidden < 1e6 and 0 < settings.beams <= 100 and 0 <= settings.dropout <= 1):
        raise InputError(f"{path}: damaged, its settings describe no model")
    tokenizer = gpt2_loader.read_vocabulary(folder / "vocab.json")
    sizes = gpt2_loader.read_config(_section(config, "gpt2", path), tokenizer, path)
    weights = gpt2_loader.read_weights(folder / "model.safetensors")
    if settings.model == "template":
        return Run(settings, source, style, tokenizer, sizes, None)
    with torch.device("meta"):
        model = systems.build(settings, GPT2(sizes))
    gpt2_loader.assign(model, weights, folder / "model.safetensors")
    return Run(settings, source, style, tokenizer, sizes, model.to(device).eval())


def read_source(folder: str | Path) -> Source:
    """What a run was trained on, without loading its model."""
    config, path = _read_config(Path(folder))
    return _read(Source, config, "data", path)


def _read_config(folder: Path) -> tuple[dict[str, Any], Path]:
    path = folder / "config.json"
    if not path.is_file():
        cause = "it has no config.json" if folder.is_dir() else "no such folder"
        raise InputError(f"{folder}: not a run of train.py: {cause}")
    config = read_json(path)
    if type(version := config.get("format")) is not int or version < 1:
        raise InputError(f"{path}: damaged, or not written by train.py: it states no format")
    if version > FORMAT:
        raise InputError(f"{path}: has format {version}, and this version reads up to {FORMAT}. Update fewshot-nlg")
    if version == 1:
        config |= {name: lacking | _section(config, name, path) for name, lacking in _FORMAT_1.items()}
    return config, path


def _section(config: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    if not isinstance(config.get(name), dict):
        raise InputError(f"{path}: damaged, {name!r} is missing")
    return config[name]


def _read(kind: type[_T], config: dict[str, Any], name: str, path: Path) -> _T:
    """Every field must be there, with the type of its default."""
    values, default = _section(config, name, path), vars(kind())
    for key in default:
        value = values.get(key)
        number = type(default[key]) is float and type(value) in (int, float)
        fits = math.isfinite(value or 0) if number else type(value) is type(default[key])
        if not fits or isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise InputError(f"{path}: damaged, {name}.{key} is missing or of the wrong type")
    return kind(**{key: values[key] for key in default})
