"""What the notebooks share: the running example, and a way to show the real source."""

import inspect
import textwrap
from pathlib import Path
from typing import Any

from IPython.display import Markdown, display

from explain import Step, Trace
from files import read_json
from practice import TABLE_2

TABLE = TABLE_2
SENTENCE = "andri ibo ( born april 3 , 1990 ) is an indonesian defender who plays for persipura jayapura ."
_NAME = "tevolu marzinek"
_PAINTER = {"name": "ilka varnemo", "birth date": "9 june 1902", "death date": "14 january 1987"}
EXPERIMENTS = {  # of notebook 05: a table, and the p_copy to force. Both new people are made up
    "table 2": (TABLE, None),
    "only generate": (TABLE, 0.0),
    "only copy": (TABLE, 1.0),
    "new name": (TABLE | {"name": _NAME, "fullname": _NAME}, None),
    "new country": (TABLE | {"birth place": "tromsø , norway", "currentclub": "skarvik il"}, None),
    "no birth date": ({name: value for name, value in TABLE.items() if name != "birth date"}, None),
    "a painter": (_PAINTER | {"birth place": "graz , austria", "occupation": "painter"}, None),
    "a name alone": ({"name": _NAME}, None),
}


def source(*functions: Any) -> None:
    """Show functions as they stand in their modules, so that a lesson cannot drift from the code."""
    for function in functions:
        code = textwrap.dedent(inspect.getsource(function))
        display(Markdown(f"`{function.__qualname__}`, from `{function.__module__}.py`:\n```python\n{code}```"))


def own_run(runs: Path) -> Path | None:
    """The latest run of the full model on Humans, if there is one."""
    for path in sorted(runs.glob("*/config.json"), key=lambda path: -path.stat().st_mtime):
        config = read_json(path)
        if (config.get("settings", {}).get("model"), config.get("data", {}).get("domain")) == ("switch-gpt2", "humans"):
            return path.parent
    return None


def recorded() -> tuple[str, dict[str, Trace]]:
    """The command that recorded traces.json from the real model, and its traces."""
    saved = read_json(Path(__file__).with_name("traces.json"))
    traces = {
        name: Trace(**t | {"steps": [Step(**step) for step in t["steps"]]}) for name, t in saved["traces"].items()
    }
    return saved["command"], traces
