"""A student's own model: a file with one subclass of model.CopyModel. See examples/variants."""

import hashlib
import inspect
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from model import CopyModel
from plumbing.console import InputError
from plumbing.files import read_text
from plumbing.prefix import prefixed


class Variant(NamedTuple):
    """The file of --variant. A run keeps its hash, and opens only with the same code."""

    path: str
    code: str

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.code.encode()).hexdigest()

    def subclass_of(self, ours: type[CopyModel]) -> Any:
        """The file's class on top of ours, so that its `super()` reaches the recipe's additions. Executes the file."""
        module = ModuleType(f"variant_{self.hash[:8]}")
        module.__file__ = self.path
        sys.modules[module.__name__] = module  # dataclasses look for it there
        code = prefixed(self.code) if __name__.startswith("fewshot_nlg.") else self.code  # as if it were installed too
        try:
            exec(compile(code, self.path, "exec"), vars(module))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.path]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise InputError(f"{self.path}, line {line}: {type(error).__name__}: {error}") from None
        classes = [thing for thing in vars(module).values() if isinstance(thing, type)]
        theirs = {kind for kind in classes if issubclass(kind, CopyModel) and kind.__module__ == module.__name__}
        if len(theirs) != 1:
            raise InputError(f"{self.path}: must define one subclass of model.CopyModel, and defines {len(theirs)}")
        (kind,) = theirs
        return type(kind.__name__, (kind, ours), {})


def read(path: str | Path) -> Variant:
    """The file's code. Nothing is executed yet."""
    return Variant(str(path), read_text(path))


def read_to_train(path: str | Path) -> Variant:
    """The same, but executed once to refuse two mistakes that would waste the training."""
    variant = read(path)
    for name in re.findall(r"(?m)^\s*(?:from|import) +(\w+)", variant.code):
        is_beside_it = Path(path).with_name(f"{name}.py").exists()
        is_ours = name in sys.modules or f"fewshot_nlg.{name}" in sys.modules
        if is_beside_it and not is_ours:
            raise InputError(
                f"{path}: imports {name}.py, but a variant is one file, which its run keeps. Copy that code in"
            )

    kind = variant.subclass_of(CopyModel)
    methods = inspect.getmembers(CopyModel, inspect.isfunction)
    if all(getattr(kind, name) is method for name, method in methods):
        raise InputError(
            f"{path}: {kind.__name__} changes nothing, as it overrides no method of CopyModel. "
            "Check the spelling: the usual ones are attend, predict and loss"
        )
    return variant


def restore_buffers(model: nn.Module, saved: dict[str, Tensor]) -> None:
    """Give the model every saved buffer as it is. Training may have made one, or changed its shape or type."""
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for key in saved.keys() - parameters.keys():
        owner, _, name = key.rpartition(".")
        model.get_submodule(owner).register_buffer(name, saved[key].clone())


def check_same(model: nn.Module, opened: nn.Module) -> None:
    """Refuse a tensor that saving loses, such as `self.R = torch.randn(4, 4)`: an opened model draws another."""
    for part, opened_part in zip(model.modules(), opened.modules(), strict=True):
        for name in [*vars(part), *dict(part.named_buffers(recurse=False))]:
            before, after = getattr(part, name), getattr(opened_part, name)
            if isinstance(before, Tensor) and (after.is_meta or not torch.allclose(before, after, equal_nan=True)):
                raise InputError(f"self.{name} is not saved, and would differ")
