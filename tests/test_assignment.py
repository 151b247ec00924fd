"""The solution gets full marks, and each typical mistake loses its own part and no other."""

import ast
import re
from pathlib import Path

import pytest

import assignment
import plain

SOLUTION = Path(plain.__file__).read_text("utf-8")
MISTAKES = [  # the part, a piece of the solution, what a student writes instead, and what the grader says
    ("Encoder.field", "name.mean(0)", "name.sum(0)", "values"),
    ("Encoder.field", "self.from_end.weight[end]", "self.from_start.weight[end]", "values"),
    ("Encoder.step", "cell + self.W_r(z).sigmoid() * self.W_d(z).tanh()", "cell", "values"),
    ("Encoder.step", "write, forget, show, candidate =", "forget, write, show, candidate =", "values"),
    ("Encoder.step", "show.sigmoid() * cell.tanh(), cell", "cell, show.sigmoid() * cell.tanh()", "values"),
    ("DualAttention.forward", "word_scores + field_scores", "word_scores * field_scores", "values"),
    ("DualAttention.forward", "field_scores).softmax(-1)", "field_scores).softmax(0)", "values"),
    ("DualAttention.forward", "s + field_scores).softmax(-1)", "s.softmax(-1) * field_scores.softmax(-1))", "values"),
    ("DualAttention.forward", "return a, a @ h", "return a, h @ a", r"raised RuntimeError.*\(line \d+\)"),
    ("decoder_input", "if place is None else", "if not place else", "values"),
    ("Switch.forward", ".sigmoid().squeeze(-1)", ".squeeze(-1)", "values"),
    ("Switch.forward", ".sigmoid().squeeze(-1)", ".sigmoid().squeeze()", "shapes should be"),
    ("copy_distribution", ".index_add(1,", ".index_copy(1,", "values"),
    ("copy_distribution", "torch.tensor(table), a)", "torch.tensor(table), a.detach())", "gradients"),
    ("mixture", "* p_vocab + p_copy[:, None] * p_table", "* p_table + p_copy[:, None] * p_vocab", "values"),
    ("mixture", "return (1 - p_copy[:, None])", "(1 - p_copy[:, None])", "NoneType"),
    ("loss", "p_copy[matched]", "p_copy", "values"),
    ("loss", "p_right.log().sum()", "p_right.log().mean()", "values"),
    ("loss", "+ copy_weight *", "+ 0.7 *", "values"),
]


def faults(old, new):
    assert SOLUTION.count(old) == 1
    Path("mine.py").write_text(SOLUTION.replace(old, new), "utf-8")
    student = assignment.load(Path("mine.py"))
    return {name: fault for name in assignment.PARTS if (fault := assignment.fault(student, name))}


@pytest.mark.parametrize(("part", "old", "new", "message"), MISTAKES)
def test_a_mistake_loses_its_own_part(part, old, new, message):
    found = faults(old, new)
    assert list(found) == [part] and re.search(message, found[part])


def test_another_right_answer_is_right():
    product = "a = word_scores.softmax(-1) * field_scores.softmax(-1); a = a / a.sum(-1, keepdim=True)"
    assert not faults("a = (word_scores + field_scores).softmax(-1)", product)
    assert not faults("cell = cell + self.W_r", "cell += self.W_r")


def test_the_solution_gets_full_marks_and_learns_to_copy(capsys):
    assignment.main(["grade", plain.__file__])
    out = capsys.readouterr().out
    assert "100 / 100" in out and int(re.search(r"exactly: (\d+) of 20", out)[1]) >= 18


def test_the_blank_is_plain_py_without_the_answers(capsys):
    assignment.main(["start", "mine.py"])
    blank = Path("mine.py").read_text("utf-8")
    code = blank.removeprefix(assignment._HEADER).splitlines()
    added = [line for line in code if line not in SOLUTION.splitlines()]
    assert len(added) == len(assignment.PARTS) and all("raise NotImplementedError" in line for line in added)
    assert ast.get_docstring(ast.parse(blank)) and not any(old in blank for _, old, _, _ in MISTAKES)
    with pytest.raises(SystemExit, match="1"):
        assignment.main(["grade", "mine.py"])
    out = capsys.readouterr().out
    assert out.count("Not attempted") == out.count("Hint: ") == 8 and " 0 / 100" in out and "once every part" in out


def test_bad_files_are_refused_and_work_is_never_overwritten(refused):
    Path("mine.py").write_text("x = 1\ndef broken(:\n")
    assert "mine.py: File exists" in refused(assignment.main, "start", "mine.py")
    assert re.search("mine.py.*SyntaxError.*line 2", refused(assignment.main, "grade", "mine.py"))
    assert "absent.py: No such file" in refused(assignment.main, "grade", "absent.py")
