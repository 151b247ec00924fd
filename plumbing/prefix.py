"""A clone says `from data import ...`. Installed, that could find a user's own data.py, so our names get a prefix."""

import pkgutil
import re
from pathlib import Path


def prefixed(code: str) -> str:
    """The code with its imports of our modules taken from `fewshot_nlg`. Every line keeps its number."""
    root = Path(__file__).parent.parent
    ours = "|".join(re.escape(module.name) for module in pkgutil.iter_modules([str(root)]))
    # from data import Batch  ->  from fewshot_nlg.data import Batch
    code = re.sub(rf"(?m)^([ \t]*)from (({ours})(\.\w+)*) import\b", r"\1from fewshot_nlg.\2 import", code)
    # import data  ->  from fewshot_nlg import data
    return re.sub(rf"(?m)^([ \t]*)import ({ours})\b(?![.,])", r"\1from fewshot_nlg import \2", code)
