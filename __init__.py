"""Makes the installed folder a package, `fewshot_nlg`. A clone does not use this file.

The modules import each other by plain names, such as `data` and `evaluate`, that a program may use
for modules of its own. So inside this package, and only there, `import data` means `fewshot_nlg.data`.
"""

import builtins
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_OURS = {path.stem for path in Path(__file__).parent.glob("[!_]*.py")}


def _import(name: str, *args: Any, **kwargs: Any) -> ModuleType:
    if name in _OURS:
        return import_module(f"{__name__}.{name}")
    return builtins.__import__(name, *args, **kwargs)


class _Loader(SourceFileLoader):
    """Loads the package's modules as usual, except that their import statements call `_import`."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(f"{__name__}.") else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
        super().exec_module(module)


sys.meta_path.insert(0, _Loader)
