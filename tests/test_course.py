"""The notebooks run, and each exercise's check tells the solution from a typical mistake."""

import dataclasses
import math
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch

import checkpoint
import explain
import practice
import solutions
from exercises import check

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")


def execute(notebook, folder):
    """Returns what the notebook printed."""
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


@pytest.fixture
def uploaded(tmp_path):
    """The repository as Colab has it: a folder beside the notebook, with no runs."""
    ignore = shutil.ignore_patterns(".*", "runs", "tests", "build", "*venv*")
    return shutil.copytree(ROOT, tmp_path / "fewshot-nlg", ignore=ignore)


@pytest.mark.parametrize("number", [0, 2, 3, 4, 5])
def test_a_notebook_runs_offline(number, uploaded):
    run_notebook(number, uploaded)


def test_lesson_2_needs_only_gpt2(real_folder, uploaded, monkeypatch):
    monkeypatch.setenv("FEWSHOT_NLG_CACHE", str(real_folder.parent.parent))
    run_notebook(1, uploaded)


def run_notebook(number, uploaded):
    """Its outputs are committed too. The notebooks take turns at the three places to start from."""
    notebook = nbformat.read(NOTEBOOKS[number], 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    pictures = sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    assert all(cell.execution_count for cell in code) and pictures and NOTEBOOKS[number].stat().st_size < 1e6
    execute(notebook, [uploaded, uploaded / "notebooks", uploaded.parent][number % 3])
    assert pictures == sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


def test_lesson_5_uses_the_readers_own_run(uploaded, trained):
    checkpoint.save(trained, uploaded / "runs" / "mine")
    assert "Using your run: runs/mine" in execute(nbformat.read(NOTEBOOKS[4], 4), uploaded)


def test_the_first_cell_says_what_is_missing():
    (first,) = {next(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code") for path in NOTEBOOKS}
    with pytest.raises(SystemExit, match="Put the repository's folder beside this notebook"):
        exec(first, {})


def test_a_tables_text_is_not_markup_in_a_picture(trained):
    plots = pytest.importorskip("plots")
    trace = explain.trace(trained, {r"$\oops$": r"$\frac$ <b> 北"}, r"$\frac$")
    for figure in plots.draw(trace, r"$\oops$"), plots.attentions(trace), plots.tokens([r"$\x$"], [r"$\x$"], []):
        figure.savefig("picture.png")  # a formula would fail to parse
        assert Path("picture.png").stat().st_size > 1000


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_a_tables_text_is_not_markup_in_a_page(trained):
    name, value = "<img src=x>", "</style><script>a &amp; b"
    trace = explain.trace(trained, {name: value}, value)
    whole = dataclasses.replace(trace, table=[value] * len(trace.table))  # as if the markup were one token
    for text in explain.page([trace, whole]), whole._repr_html_():
        page = Page(text)
        assert name in page.text and value in page.text
        assert not {"img", "script"} & set(page.tags) and "src" not in page.attributes and "http" not in text


def test_each_token_of_a_page_lights_its_own_attention(trained):
    trace = explain.trace(trained, practice.TABLE_2)
    text = explain.page([trace, explain.trace(trained, {"name": "bo"})])
    panels = re.findall(r'var\(--panel\d+, none\)">(.*?)The table offers', text, re.DOTALL)
    assert text.count('<input type="radio" name="trace-0"') == len(trace.steps)
    for t, step in enumerate(trace.steps):
        rule = re.search(rf"\.trace-0:has\(\.t{t}:hover\).*", text)[0]
        lit = {int(i): float(a) for i, a in re.findall(r"--a(\d+): ([\d.]+)", rule)}
        assert [lit.get(i, 0) for i in range(len(trace.table))] == pytest.approx(step.attention, abs=0.01)
        assert f"--panel{t}:" in rule and f"p_copy <b>{step.p_copy:.2f}" in panels[t]


EXERCISES = {
    1: (solutions.scatter, lambda a, ids, V: torch.zeros(V).scatter(0, ids, a), "must add"),
    2: (solutions.mix, lambda v, t, p: p * v + (1 - p) * t, "p_copy weighs the table"),
    3: (solutions.token_loss, lambda P, gold, p, matched, w: -P[gold].log() + w * (1 - p), "only at matched"),
    4: (solutions.dual_scores, lambda word, field: word * field, "logarithms"),
    5: (solutions.matched_words, lambda words, values: [word in " ".join(values) for word in words], "whole words"),
    6: (solutions.gradients, lambda logit: (-1, -1 - math.exp(-logit)), "with respect to the logit"),
    7: (solutions.matches_and_penalty, lambda words, ref, n: (sum(w in ref for w in words), 1), "at most as often"),
    8: (solutions.copy_loss_effect, lambda measure: (measure(0.7, 0) - measure(0, 0), 0), "at least three"),
    9: (solutions.edit_and_predict, lambda table: (table | {"height": "199 cm"}, "199"), "The model wrote"),
}


@pytest.mark.parametrize("number", EXERCISES)
def test_a_check_passes_the_solution_and_explains_a_mistake(number, trained, capsys):
    solution, mistake, cause = EXERCISES[number]
    given = (trained.describe, practice.TABLE_2) if number == 9 else ()
    assert check(number, solution, *given)
    assert not check(number, mistake, *given) and cause in capsys.readouterr().out
    assert not check(number, lambda *args: None, *given)
    assert sum(f"check({number}, " in path.read_text("utf-8") for path in NOTEBOOKS) == 1
