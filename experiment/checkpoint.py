"""Saving and opening a run folder. docs/run-folder.md gives the format."""

import json
import shutil
from dataclasses import asdict, fields
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

import gpt2_loader
from additions.caution import Habits
from additions.style import Style
from baselines import templates
from experiment import systems
from experiment.corpus import Corpus
from experiment.recipes import MODELS, Settings
from experiment.run import Run, Source
from gpt2 import GPT2
from plumbing import folders, run_config
from plumbing.console import InputError
from plumbing.files import atomic, read_json, writable_parent, write_text
from plumbing.hashes import file_hash

FORMAT = 3
_CHECKED = ("model.safetensors", "vocab.json")  # config.json holds their checksums
_T = TypeVar("_T", Settings, Source, Style, Habits)


def default_folder(data: Corpus, shots: int, model: str) -> Path:
    name = Path(data.origin).stem if data.kind == "pairs" else Path(data.domain).name
    return Path("runs", f"{'practice-' if data.kind == 'practice' else ''}{name}-{shots}-{model}")


def size_of(run: Run) -> int:
    """In bytes, with some room for the small files."""
    return sum(weight.nbytes for weight in run.model.parameters()) + 2_000_000


def first_free(folder: Path) -> Path:
    """`folder` itself, or else folder-2, folder-3 and so on."""
    numbered = (Path(f"{folder.resolve()}-{n}") for n in count(2))
    return folder if folders.is_free(folder) else next(filter(folders.is_free, numbered))


def check_room(folder: Path, size: int = 0) -> None:
    """Refuse now what `save` would refuse after training."""
    if not folders.is_free(folder):
        raise InputError(f"{folder}: is not empty, and a run is never overwritten. Delete it, or choose another --out")
    if (free := shutil.disk_usage(writable_parent(folder)).free) < size:
        raise InputError(f"{folder}: the run needs {size / 1e6:.0f} MB, and the disk has {free / 1e6:.0f} MB free")


def save(run: Run, folder: str | Path) -> None:
    """A failure leaves nothing behind."""
    check_room(Path(folder))
    with folders.filling(
        Path(folder), [*_CHECKED, "config.json"]
    ) as scratch:  # which comes last, and marks a whole run
        _write(run, scratch)


def save_in_first_free(run: Run, folder: Path) -> Path:
    """Another run may take the folder while this one trains, or even while it saves. Then both are kept."""
    while True:
        free = first_free(folder)
        try:
            save(run, free)
            return free
        except (InputError, OSError):
            if folders.is_free(free):  # so no other run is the cause
                raise


def save_losses(curve: list[tuple[float, float]], folder: Path) -> None:
    losses = {"words": [words for words, _ in curve], "copy": [copy for _, copy in curve]}
    write_text(folder / "losses.json", json.dumps(losses) + "\n")


def _write(run: Run, folder: Path) -> None:
    weights = {} if run.network is None else run.network.state_dict()
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise InputError(f"{folder.parent}: the model's weights are not finite, and nothing was saved")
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
        "habits": asdict(run.habits),
        "gpt2": asdict(run.sizes),
        "sha256": {name: file_hash(folder / name) for name in _CHECKED},
    }
    write_text(folder / "config.json", json.dumps(config, indent=1, ensure_ascii=False) + "\n")


def load(folder: str | Path, device: torch.device | str = "cpu") -> Run:
    """A run needs nothing but its folder: no network, and no copy of GPT-2."""
    folder = Path(folder)
    config, path = _read_config(folder)
    settings = _read(Settings, config, "settings", path)
    source, style = _read(Source, config, "data", path), _read(Style, config, "style", path)
    habits = _read(Habits, config, "habits", path)
    known = settings.model in MODELS and (settings.model != "template" or source.domain in templates.PATTERNS)
    known = known and 0 <= settings.window <= 1000 and settings.caution >= 0
    if not (known and 0 < settings.hidden < 1e6 and 0 < settings.beams <= 100 and 0 <= settings.dropout <= 1):
        raise InputError(f"{path}: damaged, its settings describe no model")
    tokenizer = gpt2_loader.read_vocabulary(folder / "vocab.json")
    sizes = gpt2_loader.read_config(_section(config, "gpt2", path), tokenizer, path)
    weights = gpt2_loader.read_weights(folder / "model.safetensors")
    checksums = _section(config, "sha256", path) if "sha256" in config else {}  # format 1 has none
    for name in _CHECKED:
        if checksums and checksums.get(name) != file_hash(folder / name):
            raise InputError(
                f"{folder / name}: damaged, its checksum is not the one in config.json. Copy the run again"
            )
    if settings.model == "template":
        return Run(settings, source, style, tokenizer, sizes, None, habits)
    with torch.device("meta"):
        model = systems.build(settings, GPT2(sizes))
    gpt2_loader.assign(model, weights, folder / "model.safetensors")
    return Run(settings, source, style, tokenizer, sizes, model.to(device).eval(), habits)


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
    run_config.migrate(config)
    return config, path


def _section(config: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    if not isinstance(config.get(name), dict):
        raise InputError(f"{path}: damaged, {name!r} is missing")
    return config[name]


def _read(kind: type[_T], config: dict[str, Any], name: str, path: Path) -> _T:
    """Every field must be there, with its type."""
    values = _section(config, name, path)
    for field in fields(kind):
        if not run_config.fits(values.get(field.name), field.type):
            raise InputError(f"{path}: damaged, {name}.{field.name} is missing or of the wrong type")
    return kind(**{field.name: values[field.name] for field in fields(kind)})
