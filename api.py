"""For programs that use the installed package: `from fewshot_nlg.api import describe`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

if "fewshot_nlg" not in sys.modules:  # `import api` from a clone must also leave a program's own `data` alone
    _spec = spec_from_file_location("fewshot_nlg", Path(__file__).with_name("__init__.py"))
    assert _spec and _spec.loader
    sys.modules["fewshot_nlg"] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["fewshot_nlg"])

from fewshot_nlg.console import InputError
from fewshot_nlg.generate import describe, load

__all__ = ["InputError", "describe", "load"]
