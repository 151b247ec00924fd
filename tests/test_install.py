"""The built wheel, run from another folder, beside a package called `evaluate`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_installed_command_and_call(tmp_path, tiny_folder):
    pytest.importorskip("build")
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "*venv*"))
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "source")
    site, (wheel,) = tmp_path / "site", Path("dist").iterdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    shutil.rmtree("source")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"fewshot_nlg", "bin"}
    for name in "evaluate", "data":
        (site / name).mkdir()
        (site / name / "__init__.py").write_text("THEIRS = True\n")

    command, env = site / "bin" / "fewshot-nlg", os.environ | {"PYTHONPATH": str(site)}
    run(command, "train", "--gpt2", tiny_folder, "--shots", 8, "--epochs", 1, "--test-size", 2, "--out", "r", env=env)
    scores = json.loads(run(command, "evaluate", "r", "--test-size", 2, "--json", env=env))
    assert scores == json.loads(Path("r/scores.json").read_text())
    program = (
        "import evaluate; from fewshot_nlg.api import describe; import data, evaluate as again;"
        "assert again is evaluate and evaluate.THEIRS and data.THEIRS; print(ascii(describe('r', [{'name': 'bo'}])[0]))"
    )
    sentence = run(command, "generate", "r", input="name\nbo\n", env=env)
    assert sentence.count("\n") == 1 and run(sys.executable, "-c", program, env=env).count("\n") == 1
