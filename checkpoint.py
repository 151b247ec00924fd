"""Saving and opening a run folder. docs/run-folder.md gives the format."""

import hashlib
import json
import math
import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

import gpt2_loader
import systems
import templates
from console import InputError
from files import atomic, read_json, writable_parent, write_text
from gpt2 import GPT2
from recipes import _FORMAT_1, MODELS, Settings
from run import Run, Source
from style import Style

FORMAT = 2
_CHECKED = ("model.safetensors", "vocab.json")  # config.json holds their checksums
_SCRATCH = ".saving-"
_T = TypeVar("_T", Settings, Source, Style)


def _is_free(folder: Path) -> bool:
    return not folder.exists() or folder.is_dir() and not any(folder.glob("[!.]*"))


def first_free(folder: Path) -> Path:
    """`folder` itself, or else folder-2, folder-3 and so on."""
    numbered = (Path(f"{folder.resolve()}-{n}") for n in count(2))
    return folder if _is_free(folder) else next(filter(_is_free, numbered))


def check_room(folder: Path, size: int = 0) -> None:
    """Refuse now what `save` would refuse after training."""
    if not _is_free(folder):
        raise InputError(f"{folder}: is not empty, and a run is never overwritten. Delete it, or choose another --out")
    if (free := shutil.disk_usage(writable_parent(folder)).free) < size:
        raise InputError(f"{folder}: the run needs {size / 1e6:.0f} MB, and the disk has {free / 1e6:.0f} MB free")


def save(run: Run, folder: str | Path) -> None:
    """Write in a hidden folder, then claim `folder` and move in. A failure leaves nothing behind."""
    folder = Path(folder)
    check_room(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_SCRATCH, dir=folder, ignore_cleanup_errors=True) as scratch:
        _write(run, Path(scratch))
        _move_in(Path(scratch), folder)
    for leftover in folder.glob(f"{_SCRATCH}*"):  # of a run that was killed, or that has lost the claim
        shutil.rmtree(leftover, ignore_errors=True)


def save_in_first_free(run: Run, folder: Path) -> Path:
    """Another run may take the folder while this one trains, or even while it saves. Then both are kept."""
    while True:
        free = first_free(folder)
        try:
            save(run, free)
            return free
        except (InputError, OSError):
            if _is_free(free):  # so no other run is the cause
                raise


def _write(run: Run, folder: Path) -> None:
    weights = {} if run.network is None else run.network.state_dict()
    with atomic(folder / "model.safetensors") as partial:
        try:
            save_file({name: weight.cpu() for name, weight in weights.items()}, partial)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(str(error)) from None
    write_text(folder / "vocab.json", gpt2_loader.vocabulary_json(run.tokenizer))
    shutil.copymode(folder / "vocab.json", folder / "model.safetensors")  # safetensors hides it from other users
    config = {
        "format": FORMAT,
        "settings": asdict(run.settings),
        "data": asdict(run.source),
        "style": asdict(run.style),
        "gpt2": asdict(run.sizes),
        "sha256": {name: _sha256(folder / name) for name in _CHECKED},
    }
    write_text(folder / "config.json", json.dumps(config, indent=1, ensure_ascii=False) + "\n")


def _move_in(scratch: Path, folder: Path) -> None:
    names = [*_CHECKED, "config.json"]  # config.json comes last, and marks a whole checkpoint
    try:
        (folder / names[0]).touch(exist_ok=False)  # the claim: of two runs, only one can make this file
    except FileExistsError:
        raise InputError(f"{folder}: another run has just been saved there. Choose another folder") from None
    try:
        for name in names:
            (scratch / name).replace(folder / name)
    except BaseException:
        for name in reversed(names):
            (folder / name).unlink(missing_ok=True)
        raise


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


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
    checksums = _section(config, "sha256", path) if "sha256" in config else {}  # format 1 has none
    for name in _CHECKED:
        if checksums and checksums.get(name) != _sha256(folder / name):
            raise InputError(
                f"{folder / name}: damaged, its checksum is not the one in config.json. Copy the run again"
            )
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
        if not _fits(values.get(key), default[key]):
            raise InputError(f"{path}: damaged, {name}.{key} is missing or of the wrong type")
    return kind(**{key: values[key] for key in default})


def _fits(value: Any, default: Any) -> bool:
    if type(default) is float:
        return type(value) in (int, float) and math.isfinite(value)
    if type(default) is list:
        return type(value) is list and all(isinstance(item, str) for item in value)
    return type(value) is type(default)
