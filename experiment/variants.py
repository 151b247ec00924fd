"""A student's own model: a file with one subclass of model.CopyModel. See examples/variants."""

import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from model import CopyModel
from plumbing.console import InputError
from plumbing.files import read_text
from plumbing.prefix import prefixed


class Variant(NamedTuple):
    path: str
    code: str

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.code.encode()).hexdigest()

    def subclass_of(self, ours: type[CopyModel]) -> Any:
        """Executes the file. Its class goes on top of ours, so its `super()` reaches the recipe's additions."""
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
    """Nothing is executed yet."""
    return Variant(str(path), read_text(path))
