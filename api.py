"""For programs that use the installed package: `from fewshot_nlg.api import describe`.

The modules here import each other by plain names such as `data` and `evaluate`. They hold those
names only while they load, so that a program keeps its own modules of the same names.
"""

import sys
from pathlib import Path

__all__ = ["InputError", "describe"]

_folder = Path(__file__).parent
_names = {path.stem for path in _folder.glob("[!_]*.py")} - {__name__}
_theirs = {name: sys.modules.pop(name) for name in _names if name in sys.modules}
sys.path.insert(0, str(_folder))
try:
    from console import InputError
    from generate import describe
finally:
    sys.path.remove(str(_folder))
    for _name in _names:
        sys.modules.pop(_name, None)
    sys.modules.update(_theirs)
