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
    done = subprocess.run([str(part) for part in command], capture_output=True, encoding="utf-8", **options)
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
    released = ROOT / "tests" / "fixtures" / "release"
    written = json.loads((released / "written.json").read_text("utf-8"))
    tables, expected = json.dumps(written["tables"]), written["switch-lstm"]["sentences"]
    printed = run(command, "generate", released / "switch-lstm", input=tables, env=env)
    assert printed.splitlines() == expected
    program = (
        "import evaluate, json, sys; from fewshot_nlg.api import describe; import data, evaluate as again;"
        "assert again is evaluate and evaluate.THEIRS and data.THEIRS;"
        "print(json.dumps(describe(sys.argv[1], json.load(sys.stdin))))"
    )
    assert json.loads(run(sys.executable, "-c", program, released / "switch-lstm", input=tables, env=env)) == expected
