"""The notebooks run, and each exercise's check tells the solution from a typical mistake."""

import importlib
import inspect
import math
import re
import shutil
import subprocess
import sys
import textwrap
from operator import attrgetter
from pathlib import Path

import pytest
import torch

import mechanisms
import solutions
from exercises import check
from experiment import checkpoint, corpus, explain, recipes
from plumbing.files import read_json

ROOT = Path(__file__).parent.parent
NOTEBOOKS = {int(path.name[:2]): path for path in sorted((ROOT / "notebooks").glob("0*.ipynb"))}
del NOTEBOOKS[3]  # it imports nothing of ours, and has tests of its own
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


@pytest.mark.parametrize("lesson", [1, 4, 5, 6, 8, 9])
def test_a_notebook_runs_offline(lesson, uploaded):
    run_notebook(lesson, uploaded)


@pytest.mark.parametrize("lesson", [2, 7])
def test_a_notebook_needs_only_gpt2(lesson, real_folder, uploaded, monkeypatch):
    monkeypatch.setenv("FEWSHOT_NLG_CACHE", str(real_folder.parent.parent))
    run_notebook(lesson, uploaded)


def run_notebook(number, uploaded):
    """Its outputs are committed too. The notebooks take turns at the three places to start from."""
    notebook = nbformat.read(NOTEBOOKS[number], 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    pictures = sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    assert all(cell.execution_count for cell in code) and pictures and NOTEBOOKS[number].stat().st_size < 1e6
    assert not any(output.output_type == "error" for cell in code for output in cell.outputs)
    execute(notebook, [uploaded, uploaded / "notebooks", uploaded.parent][(number - 1) % 3])
    assert pictures == sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


def test_lesson_5_uses_the_readers_own_run(uploaded, trained):
    checkpoint.save(trained, uploaded / "runs" / "mine")
    assert "Using your run: runs/mine" in execute(nbformat.read(NOTEBOOKS[5], 4), uploaded)


def first_cell(folder):
    """It is the same in every lesson."""
    notebooks = [nbformat.read(folder / path.name, 4) for path in NOTEBOOKS.values()]
    (cell,) = {next(c.source for c in notebook.cells if c.cell_type == "code") for notebook in notebooks}
    return cell


def test_without_an_address_the_first_cell_says_what_to_do():
    without_address = re.sub("^REPOSITORY = .*", 'REPOSITORY = ""', first_cell(ROOT / "notebooks"))
    with pytest.raises(SystemExit, match="folder beside this notebook, or its address in REPOSITORY"):
        exec(without_address, {})


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_given_an_address_the_first_cell_clones_the_repository(uploaded, tmp_path):
    subprocess.run([sys.executable, uploaded / "scripts" / "set_address.py", uploaded.as_uri()], check=True)
    for command in ["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]:
        subprocess.run(["git", *command], cwd=uploaded, check=True, capture_output=True)
    (content := tmp_path / "content").mkdir()
    cell = first_cell(uploaded / "notebooks")
    twice = f"{cell}\n{cell}\nimport rouge\nprint(rouge.__file__)"
    printed = subprocess.check_output([sys.executable, "-c", twice], cwd=content, text=True)
    assert Path(printed.strip()).samefile(content / "fewshot-nlg" / "rouge.py")


def test_recording_measures_each_part_and_leaves_the_model_whole(trained):
    record_traces = pytest.importorskip("record_traces")
    cases = corpus.from_practice("humans").valid[:3]
    before = {name: weight.clone() for name, weight in trained.model.state_dict().items()}
    scores = record_traces._measure(trained, cases)
    whole = scores["whole model"]
    assert whole["same_sentence"] == 3 and scores["switch held shut"]["name_exact"] < whole["name_exact"]
    assert scores["no bias from GPT-2"] == whole  # a tiny model has no such bias
    assert scores["no learned attention"]["pointer_right"] < whole["pointer_right"]
    assert scores["switch held shut"]["matched_surprise"] > whole["matched_surprise"]
    assert all(torch.equal(weight, before[name]) for name, weight in trained.model.state_dict().items())


def test_the_recording_is_of_the_default_recipe():
    """If this fails, train the default, run scripts/record_traces.py, and run and reread lessons 5 and 7."""
    recorded = read_json(ROOT / "notebooks" / "traces.json")["settings"]
    assert recipes.Settings(**recorded | {"usual_length": 0}) == recipes.choose()  # that one is measured on the pairs


@pytest.mark.parametrize("path", NOTEBOOKS.values(), ids=lambda path: path.stem)
def test_the_source_in_a_saved_output_is_todays(path):
    """If this fails, run the lesson again, and read the text beside the function."""
    cells = [cell for cell in nbformat.read(path, 4).cells if re.search(r"^source\(", cell.source, re.M)]
    shown = [
        output.data["text/markdown"]
        for cell in cells
        for output in cell.outputs
        if "text/markdown" in output.get("data", {})
    ]
    assert len(shown) >= len(cells) > 0
    for text in shown:
        name, module, code = re.fullmatch(r"`(.+?)`, from `([\w/]+)\.py`:\n```python\n(.*)```", text, re.S).groups()
        function = attrgetter(name)(importlib.import_module(module.replace("/", ".")))
        assert code == textwrap.dedent(inspect.getsource(function))


def test_the_drawing_names_real_functions():
    names = re.findall(r"\b(model|align|search)\.(\w+)", (ROOT / "docs/architecture.svg").read_text("utf-8"))
    assert len(names) >= 10 and all(hasattr(importlib.import_module(module), name) for module, name in names)


def test_a_tables_text_is_not_markup_in_a_picture(trained):
    plots = pytest.importorskip("plots")
    trace = explain.trace(trained, {r"$\oops$": r"$\frac$ <b> 北"}, r"$\frac$")
    for figure in plots.draw(trace, r"$\oops$"), plots.attentions(trace), plots.tokens([r"$\x$"], [r"$\x$"], []):
        figure.savefig("picture.png")  # a formula would fail to parse
        assert Path("picture.png").stat().st_size > 1000


EXERCISES = {  # the solution, a typical mistake, and what the check says of it
    "1.1": (solutions.matched_words, lambda words, values: [w in " ".join(values) for w in words], "whole words"),
    "2.1": (solutions.causal_attention, lambda q, k: (q @ k.T / q.size(1) ** 0.5).softmax(-1), "a later one"),
    "4.1": (solutions.token_loss, lambda P, gold, p, matched, w: -P[gold].log() + w * (1 - p), "only at matched"),
    "4.2": (solutions.gradients, lambda logit: (-1, -1 - math.exp(-logit)), "with respect to the logit"),
    "4.3": (solutions.copy_loss_effect, lambda measure: (measure(0.7, 0) - measure(0, 0), 0), "at least three"),
    "5.1": (solutions.grow, lambda beams, after, K: solutions.grow(beams, after, K * len(beams)), "for each beam"),
    "6.1": (solutions.matches_and_penalty, lambda words, ref, n: (sum(w in ref for w in words), 1), "at most as often"),
    "7.1": (solutions.copying_scores, lambda a, N: a.diagonal(-N, 2, 3)[..., 1:].mean(-1), "one place after"),
    "8.1": (mechanisms.copynet, lambda words, u, gate: (words.softmax(1) / 2, u.softmax(1) / 2), "one softmax"),
    "8.2": (mechanisms.sentinel, lambda words, u, gate: mechanisms.switch(words, u, -gate), "competes"),
    "8.3": (mechanisms.coverage, mechanisms.switch, "the plain switch"),
}


@pytest.mark.parametrize("number", EXERCISES)
def test_a_check_passes_the_solution_and_explains_a_mistake(number, capsys):
    solution, mistake, cause = EXERCISES[number]
    assert check(number, solution)
    assert not check(number, mistake) and cause in capsys.readouterr().out
    assert not check(number, lambda *args: None)


@pytest.mark.parametrize("number", EXERCISES)
def test_the_answer_to_the_first_input_is_not_enough(number):
    answers = []

    def by_rote(*args):
        answers.append(EXERCISES[number][0](*args))
        return answers[0]

    assert not check(number, by_rote)


def test_a_loss_that_ignores_the_gold_id_or_the_gate_fails():
    assert not check("4.1", lambda P, gold, p, matched, w: solutions.token_loss(P, P.argmax(), p, matched, w))
    assert not check("4.1", lambda P, gold, p, matched, w: solutions.token_loss(P, gold, 0.6, matched, w))


def test_a_mechanism_that_could_not_be_trained_fails(capsys):
    assert not check("8.2", lambda logits, scores, gate: mechanisms.sentinel(logits, scores, gate.detach()))
    assert "gradients" in capsys.readouterr().out


def test_an_ablation_may_ask_only_for_the_seeds_that_the_lesson_has(capsys):
    assert check("4.3", solutions.copy_loss_effect, range(3))
    assert not check("4.3", lambda measure: solutions.copy_loss_effect(lambda w, seed: measure(w, seed + 1)), range(3))
    assert "only for the seeds [0, 1, 2]" in capsys.readouterr().out


def test_the_head_score_is_one_for_a_perfect_copier_and_zero_for_a_head_that_rests():
    text = "^abcabc"
    weights = torch.zeros(1, 2, len(text), len(text))
    for i, token in enumerate(text):
        weights[0, 0, i, min(text.index(token) + 1, i)] = weights[0, 1, i, 0] = 1
    assert solutions.copying_scores(weights, 3).tolist() == [[1, 0]]


def test_a_beam_is_scored_by_all_its_words(capsys):
    assert not check("5.1", lambda beams, after, K: solutions.grow(dict.fromkeys(beams, 0.0), after, K))
    assert "the beam's, plus the word's log P" in capsys.readouterr().out
    assert not check(9, solutions.grow) and "no exercise 9" in capsys.readouterr().out


def test_exercises_are_numbered_in_reading_order():
    found = []
    for lesson, path in NOTEBOOKS.items():
        text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
        headings = re.findall(r"## Exercise (\S+):", text)
        assert headings == re.findall(r'check\("(.*?)"', text) == [f"{lesson}.{i + 1}" for i in range(len(headings))]
        found += headings
    assert found == list(EXERCISES)
