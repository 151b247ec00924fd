"""Lesson 3 stands alone, holds plain.py's own code, shows what its text says, and makes a deck of slides."""

import ast
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import lecture_code
from lecture_code import LECTURE, PLAIN
from plumbing import weights

nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
ROOT = Path(__file__).parent.parent
LIBRARIES = {"torch", "matplotlib", "tiktoken", "safetensors", "huggingface_hub"}  # the notebook names these

# One more cell, which runs after the lesson's own. Each line is a claim of the text.
CLAIMS = """
assert torch.allclose(logit.grad, p_copy - share, atol=1e-5)
assert torch.allclose(u.grad, share[:, None] * (a - a_star), atol=1e-5)

without, with_switch = (torch.tensor([[*seed.values()] for seed in seeds]).float() for seeds in tiny_scores.values())
assert with_switch.mean(0)[:2].min() > 10 and without.mean(0)[1] < 5  # made-up and ordinary names
assert max(with_switch[:, 2:].max(), without[:, 2:].max()) < 5  # long names and new countries
assert all(min(seed.values()) >= 15 for (seed,) in real_scores.values())

assert surprise[:, N + 1 :].mean() < surprise[:, :N].mean() / 10
assert weights[N + 1 :, 2:].diagonal().mean() > 0.7  # the head looks one place after the token's first
assert unaided <= 2 and min(informed, misled) >= 15

from transformers import AutoModel, AutoTokenizer

odd_text = "Zoë's 北京 café,  1984\\n"
assert tokenizer.encode(odd_text) == AutoTokenizer.from_pretrained(FOLDER).encode(odd_text)
assert torch.allclose(gpt2(ids[:1]), AutoModel.from_pretrained(FOLDER)(ids[:1]).last_hidden_state, atol=1e-3)
"""


def code_cells():
    return [cell for cell in nbformat.read(LECTURE, 4).cells if cell.cell_type == "code"]


def test_its_model_is_the_whole_of_plain_py_word_for_word():
    """If this fails, run scripts/lecture_code.py, and then the notebook."""
    source = PLAIN.read_text("utf-8")
    theirs = {}
    for cell in code_cells():
        if "plain" in cell.metadata:
            for name, node in zip(cell.metadata.plain, ast.parse(cell.source).body, strict=True):
                theirs[name] = ast.dump(node)
            assert all(part in source for part in cell.source.split("\n\n\n"))  # the comments too
    is_model = re.compile(r"(Assign|ClassDef|FunctionDef)\((?!name='main')").match
    assert sorted(theirs.values()) == sorted(filter(is_model, map(ast.dump, ast.parse(source).body)))

    others = "\n".join(cell.source for cell in code_cells() if "plain" not in cell.metadata)
    assert not theirs.keys() & lecture_code.definitions(others).keys()  # no later cell puts another in its place


def test_the_script_carries_a_change_of_plain_py_into_the_notebook(monkeypatch, capsys):
    before = LECTURE.read_text("utf-8")
    Path("plain.py").write_text(PLAIN.read_text("utf-8").replace("No coin is tossed", "No die is cast"), "utf-8")
    monkeypatch.setattr(lecture_code, "PLAIN", Path("plain.py"))
    monkeypatch.setattr(lecture_code, "LECTURE", Path(shutil.copy(LECTURE, ".")))
    monkeypatch.setattr(sys, "argv", ["lecture_code.py"])
    lecture_code.main()
    assert capsys.readouterr().out == "Changed: mixture\n"
    assert Path(LECTURE.name).read_text("utf-8") == before.replace("No coin is tossed", "No die is cast")


def test_it_imports_only_the_libraries_that_it_names():
    imported = set()
    for cell in code_cells():
        imported |= set(re.findall(r"(?m)^ *(?:import|from) (\w+)", cell.source))
    assert imported - sys.stdlib_module_names == LIBRARIES


def test_it_runs_alone_in_an_empty_folder_and_its_claims_hold(real_folder, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    snapshot = tmp_path / "hub" / "models--openai-community--gpt2" / "snapshots" / weights.REVISION
    shutil.copytree(real_folder, snapshot)  # as if the notebook had downloaded it before
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (empty := tmp_path / "empty").mkdir()

    notebook = nbformat.read(LECTURE, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"FOLDER = {str(real_folder)!r}{CLAIMS}"))
    nbclient.NotebookClient(notebook, timeout=900, resources={"metadata": {"path": empty}}).execute()
    assert not any(empty.iterdir())


def test_the_slides_have_each_heading_and_picture_and_no_skipped_cell(monkeypatch):
    pytest.importorskip("nbconvert")
    import slides

    monkeypatch.setattr(sys, "argv", ["slides.py", "--out", "deck/lecture.html"])
    slides.main()
    html = Path("deck/lecture.html").read_text("utf-8")
    shown = re.sub(r"(?s)<aside.*?</aside>|<head>.*?</head>", "", html)  # without the speaker's notes

    cells = json.loads(LECTURE.read_text("utf-8"))["cells"]
    openings = [cell for cell in cells if cell["metadata"]["slideshow"]["slide_type"] == "slide"]
    headings = [cell for cell in openings if cell["source"][0].startswith("#")]
    pictures = [output for cell in code_cells() for output in cell.outputs if "image/png" in output.get("data", {})]
    assert shown.count("<section") == 2 * len(openings)  # reveal.js puts each slide in a column of its own
    assert len(re.findall("<h[123]", shown)) == len(headings) > 30
    assert shown.count("<img") == len(pictures) > 0
    assert "copy_distribution" in shown and "byte_of" not in shown and "subplots" not in shown
    assert all(cell.execution_count for cell in code_cells())
