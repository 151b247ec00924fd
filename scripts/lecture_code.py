"""Put today's notebooks/plain.py into lesson 3, which must hold the model's code itself, as it imports nothing of ours.

A cell that shows a part of plain.py names it in its metadata: {"plain": ["Switch", "mixture"]}.
If a cell changes, run the notebook again, and read the text beside that cell.
"""

import argparse
import ast
import json
from pathlib import Path

NOTEBOOKS = Path(__file__).resolve().parent.parent / "notebooks"
LECTURE = NOTEBOOKS / "03_the_copy_switch.ipynb"
PLAIN = NOTEBOOKS / "plain.py"


def definitions(source: str) -> dict[str, str]:
    """The text of each function, class and constant at the top level of `source`, by its name."""
    lines = source.splitlines()
    found = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            name = node.name
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        elif isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            first_line = node.lineno
        else:
            continue
        found[name] = "\n".join(lines[first_line - 1 : node.end_lineno])
    return found


def cell_source(names: list[str], code: dict[str, str]) -> str:
    """Those definitions as one cell, with no blank line between constants and two around anything else."""
    all_are_constants = all(name.isupper() for name in names)
    separator = "\n" if all_are_constants else "\n\n\n"
    return separator.join(code[name] for name in names)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    code = definitions(PLAIN.read_text("utf-8"))
    notebook = json.loads(LECTURE.read_text("utf-8"))
    for cell in notebook["cells"]:
        names = cell["metadata"].get("plain")
        if not names:
            continue
        source = cell_source(names, code)
        if source != "".join(cell["source"]):
            cell["source"] = source.splitlines(keepends=True)
            print("Changed:", ", ".join(names))
    LECTURE.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
