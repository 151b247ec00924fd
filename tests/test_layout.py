"""The rules by which the repository is laid out."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAPER = "model gpt2 gpt2_loader data align search bleu rouge parent".split()
COMMANDS = ["train", "evaluate", "generate"]
# A module may import from its own room, and from those before it.
ROOMS = [["plumbing"], PAPER, ["additions"], ["baselines"], ["experiment"], ["own_tables"], COMMANDS]
FLOOR = {name: floor for floor, room in enumerate(ROOMS) for name in room}


def imports():
    """For each module of the product, the others that it imports, in a function or anywhere else."""
    paths = [path for name in FLOOR for path in [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/**/*.py")]]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    graph = {}
    for module, path in modules.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            if isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        graph[module] = names & set(modules)
    return graph


def test_the_root_is_the_paper_and_three_commands():
    assert sorted(path.stem for path in ROOT.glob("*.py")) == sorted(PAPER + COMMANDS)


def test_imports_run_one_way():
    graph = imports()
    TopologicalSorter(graph).prepare()  # which raises if there is a cycle
    pairs = {(module, other) for module in graph for other in graph[module]}
    upward = {(module, other) for module, other in pairs if FLOOR[module.split(".")[0]] < FLOOR[other.split(".")[0]]}
    assert upward == {("plumbing.installed.api", "generate")}  # installed, that file is beside the commands
    assert {module for module, other in pairs if module in PAPER and other not in PAPER} == {"gpt2_loader"}


def test_the_model_loads_at_most_five_of_our_modules():
    loaded = subprocess.check_output([sys.executable, "-c", "import model, sys; print(*sys.modules)"], cwd=ROOT)
    ours = [name for name in loaded.decode().split() if name.split(".")[0] in FLOOR]
    assert "gpt2" in ours and len(ours) <= 5, ours


def test_the_project_speaks_of_itself_alone():
    """A reader has neither the folders of the machine that wrote a file, nor the numbers of a list of tasks."""
    elsewhere = re.compile(r"(?<![\w.])/(?:work|tmp|root|home|opt|Users)/\S+|\b[Ii]ssue #?\d+")
    folders = [*FLOOR, ".ci", "docs", "examples", "notebooks", "results", "scripts", "tests"]
    paths = [*ROOT.glob("*.*"), *(path for folder in folders for path in ROOT.glob(f"{folder}/**/*"))]
    texts = [path for path in paths if path.suffix in (".py", ".md", ".ipynb", ".json", ".jsonl", ".toml", ".txt")]
    found = {path: elsewhere.findall(path.read_text("utf-8", "replace")) for path in texts}
    assert ROOT / "README.md" in found and not {path: words for path, words in found.items() if words}
