"""For programs that use the installed package: `from fewshot_nlg.api import describe`."""

from generate import InputError, describe, load

__all__ = ["InputError", "describe", "load"]
