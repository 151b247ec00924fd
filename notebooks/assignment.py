"""The assignment: write the model. It is plain.py without the bodies of its eight equations.

python notebooks/assignment.py start mine.py    writes the file to fill in
python notebooks/assignment.py grade mine.py    marks each part, then trains your model
"""

import argparse
import ast
import sys
import traceback
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn, randn

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import facts
import plain
import practice
import tiny
from console import InputError, command, printable

_TRIALS = 12
_D, _Z, _H, _V = 6, 6 + 2 * plain.POSITION_WIDTH, 4, 9  # no two alike, so that a wrong axis shows
_HEADER = '''"""Write the model of "Few-Shot NLG with Pre-Trained Language Model" (Chen et al., 2020).

Replace each `raise NotImplementedError` by the equation in the docstring above it, in any order: a part is
marked alone. Change nothing else. Model.forward shows how the parts fit together.

python notebooks/assignment.py grade THIS_FILE

Shapes: S table tokens, T sentence tokens, V vocabulary, D GPT-2's width, H the encoder's width,
Z a field with its two positions.
"""

'''


class Part(NamedTuple):
    points: int
    inputs: Callable[[int, int], tuple[Any, ...]]  # random arguments, for T sentence tokens and S table tokens
    hint: str


def _numbers(below: int, count: int) -> list[int]:
    return torch.randint(below, (count,)).tolist()


def _distributions(rows: int, columns: int) -> Tensor:
    return randn(rows, columns).softmax(-1)


PARTS = {
    "Encoder.field": Part(
        10,
        lambda T, S: (randn(T, _D), S, S + T),
        "Take the mean over the name's tokens, not the sum. Then come from_start and from_end, in that order.",
    ),
    "Encoder.step": Part(
        15,
        lambda T, S: (randn(_D), randn(_Z), randn(_H), randn(_H)),
        "Split into write, forget, show, candidate. The field's term enters the cell before h is read from it. "
        "Return h first.",
    ),
    "DualAttention.forward": Part(
        20,
        lambda T, S: (randn(T, _D), randn(S, _Z), randn(S, _H)),
        "Each row of a sums to 1 over the table's places. Probabilities multiply, so scores add. "
        "Queries and keys both pass through tanh.",
    ),
    "decoder_input": Part(
        10,
        lambda T, S: (randn(_D), [None, 0, S - 1][T % 3], randn(S, _Z)),
        "Place 0 is a match: only None is not. The word comes first, then the field.",
    ),
    "Switch.forward": Part(
        10,
        lambda T, S: (randn(T, _H), randn(T, _D), randn(T, _D + _Z)),
        "Sum all three terms, and return a probability, not a logit. The shape is (T,) also when T is 1.",
    ),
    "copy_distribution": Part(
        15,
        lambda T, S: (_distributions(T, S), _numbers(_V // 2, S), _V),
        "A token that stands twice in the table gets the sum of both weights. All other words get exactly 0.",
    ),
    "mixture": Part(
        10,
        lambda T, S: (_distributions(T, _V), _distributions(T, _V), torch.rand(T)),
        "p_copy weighs the table, and 1 - p_copy the vocabulary. Each row has its own p_copy.",
    ),
    "loss": Part(
        10,
        lambda T, S: (_distributions(T, _V), torch.rand(T), _numbers(_V, T), (torch.rand(T) < 0.5).tolist(), S / 10),
        "Sum over the tokens, and take no mean. The second term is copy_weight (1 - p_copy), at matched tokens only.",
    ),
}


def blank() -> str:
    """plain.py with each part's body removed, and without the script at its end."""
    source = Path(plain.__file__).read_text("utf-8")
    lines = source.splitlines(keepends=True)
    functions: dict[str, Any] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = node
        elif isinstance(node, ast.ClassDef):
            functions |= {f"{node.name}.{f.name}": f for f in node.body if isinstance(f, ast.FunctionDef)}
    for name in sorted(PARTS, key=lambda name: -functions[name].lineno):  # from the end, so that lines keep their place
        docstring = functions[name].body[0]
        gap = " " * docstring.col_offset + f"raise NotImplementedError  # {PARTS[name].points} points\n"
        lines[docstring.end_lineno : functions[name].end_lineno] = [gap]
    text = "".join(lines)
    return _HEADER + text[text.index("from typing import") : text.index("\n\ndef main(")]


def load(path: Path) -> ModuleType:
    student, source = ModuleType("student"), path.read_bytes()
    try:
        exec(compile(source, path, "exec"), vars(student))
    except Exception as error:
        raise InputError(f"{path}: cannot be run: {_described(error)}") from None
    return student


def _described(error: Exception) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals["__name__"] == "student"]
    place = f" (line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {error}{place}"


def _call(module: ModuleType, name: str, trial: int) -> tuple[list[Any], list[Tensor]]:
    """A part's results, and the tensors that they may depend on. A trial has the same numbers for any module."""
    function, owner = attrgetter(name)(module), name.rpartition(".")[0]
    layers = [getattr(module, owner)(_D, _Z, _H)] if owner else []
    torch.manual_seed(trial)
    weights = [nn.init.normal_(weight, std=0.4) for layer in layers for weight in layer.parameters()]
    inputs = PARTS[name].inputs(1 + trial % 4, 2 + trial % 5)
    leaves = [x.requires_grad_() for x in inputs if isinstance(x, Tensor)]
    results = function(*layers, *(x.clone() if isinstance(x, Tensor) else x for x in inputs))  # free to change them
    return list(results) if isinstance(results, tuple) else [results], leaves + weights


def _gradients(results: list[Tensor], leaves: list[Tensor]) -> Tensor:
    total = sum(result.square().sum() for result in results) + 0 * leaves[0].sum()  # has a gradient in any case
    return torch.cat([g.flatten() for g in torch.autograd.grad(total, leaves, materialize_grads=True)])


def fault(student: ModuleType, name: str) -> str | None:
    """What is wrong with one part, or None."""
    for trial in range(_TRIALS):
        wanted, our_leaves = _call(plain, name, trial)
        try:
            got, leaves = _call(student, name, trial)
            shapes = [tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in got]
            if shapes != [tuple(x.shape) for x in wanted]:
                return f"It returns {shapes}, where the shapes should be {[tuple(x.shape) for x in wanted]}."
            if not all(torch.allclose(a.float(), b, atol=1e-4) for a, b in zip(got, wanted, strict=True)):
                return "The shapes are right, and the values are not."
            if not torch.allclose(_gradients(got, leaves), _gradients(wanted, our_leaves), atol=1e-3):
                return "The values are right, and the gradients are not. Did .item() or .detach() cut them?"
        except NotImplementedError:
            return "Not attempted yet."
        except Exception as error:
            return f"It raised {_described(error)}."
    return None


def _short_pairs(split: str, count: int) -> list[tuple[dict[str, str], str]]:
    """Practice people in one phrasing, which a model that knows no English can learn in seconds."""
    pairs = []
    for person, _ in practice.pairs("humans", split, count):
        table = {"name": person["name"], "job": person.get("position") or person["occupation"]}
        born = ""
        if "birth date" in person:
            table["birth date"] = person["birth date"]
            born = f" ( born {person['birth date']} )"
        pairs.append((table, f"{table['name']}{born} is a {table['job']} ."))
    return pairs


def _train(student: ModuleType) -> None:
    gpt2, tokenizer = tiny.gpt2(), tiny.tokenizer()
    nn.init.normal_(gpt2.wpe.weight, std=0.3)  # with no hints, the pointer needs a clear sense of position
    model = student.Model(gpt2, H=48)
    student.train(model, [student.encode(*pair, tokenizer) for pair in _short_pairs("train", 600)], learning_rate=4e-3)
    tables = [table for table, _ in _short_pairs("test", 20)]
    sentences = [student.describe(model, table, tokenizer) for table in tables]
    for table, sentence in zip(tables[:3], sentences, strict=False):
        print(f"{table}\n    {printable(sentence)}")
    print(f"Unseen names spelled exactly: {sum(map(facts.has_name, tables, sentences))} of {len(tables)}")


def grade(path: Path) -> int:
    """Print the marks, and return their sum. Training earns none, so that no mistake is charged twice."""
    student, total = load(path), 0
    for name, part in PARTS.items():
        wrong = fault(student, name)
        points = 0 if wrong else part.points
        total += points
        print(f"{name:22}{points:3} / {part.points}  {printable(wrong or 'Correct.')}")
        if wrong:
            print(f"{'':32}Hint: {part.hint}")
    print(f"{'Total':22}{total:3} / 100\n\nTraining your model, around a tiny GPT-2 with random weights:")
    try:
        _train(student)
    except NotImplementedError:
        print("It can be trained once every part is written.")
    except Exception as error:
        print(printable(f"Training raised {_described(error)}"))
    return total


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["start", "grade"])
    parser.add_argument("file", type=Path, metavar="FILE", help="your Python file. Grading runs it")
    args = parser.parse_args(argv)
    torch.set_num_threads(1)  # more only slow a tiny model
    with command():
        if args.action == "start":
            with args.file.open("x", encoding="utf-8") as file:  # "x" never overwrites a student's work
                file.write(blank())
            print(f"Wrote {args.file}. Fill in its {len(PARTS)} parts, and grade it as often as you like.")
        elif grade(args.file) < 100:
            sys.exit(1)


if __name__ == "__main__":
    main()
