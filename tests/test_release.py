"""What was released still works: its public names, its flags and its run folders.

fixtures/release was recorded from commit 6697ee2, and fixtures/release-2 from 614832a.
Never rewrite them: keep an alias, or add a migration.
"""

import argparse
import importlib
import inspect
import json
from operator import attrgetter
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

import generate
from data import collate
from experiment import checkpoint
from model import loss_terms
from plumbing.tables.rows import clean_all

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = "release", "release-2"
RUNS = [
    *(("release", name) for name in "switch-gpt2 gpt2 switch-scratch switch-lstm lstm lstm-original".split()),
    *(("release", name) for name in ("template", "spreadsheet")),
    *(("release-2", name) for name in ("default", "pairs", "pivot")),
]
RENAMED = {"copy_logit": "gate", "alignment": "source"}  # test_model.py calls them by their old keywords


def recorded(release, name):
    return json.loads((FIXTURES / release / name).read_text("utf-8"))


def parameters(function):
    """f(a, b=1, *rest, c) gives ["a", "b=", "*rest", "c:"]: "=" has a default, ":" takes only a keyword."""
    forms = {"POSITIONAL_ONLY": "{}/", "VAR_POSITIONAL": "*{}", "KEYWORD_ONLY": "{}:", "VAR_KEYWORD": "**{}"}
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        form = forms.get(parameter.kind.name, "{}").format(RENAMED.get(name, name))
        found.append(form if parameter.default is parameter.empty else form + "=")
    return found


def takes_the_same_calls(old, new):
    """Old parameters keep their names and places, and may gain a default. New ones must be optional."""
    by_position = [name.rstrip("=") for name in old if ":" not in name and "**" not in name]
    in_place = [name.rstrip("=") for name in new[: len(by_position)]] == by_position
    kept = all(name in new or name + "=" in new for name in old)
    return in_place and kept and all(name in old or name.endswith("=") or "*" in name for name in new)


def flags(module):
    """Each flag of a command, or the number of a positional argument: [its nargs, is it required, its choices]."""
    with patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse:
        with pytest.raises(SystemExit):
            module.main()
    found, position = {}, 0
    for action in parse.call_args.args[0]._actions:
        if not action.option_strings:
            position += 1
        for name in action.option_strings or [str(position)]:
            found[name] = [action.nargs, action.required, list(action.choices or [])]
    return found


def behaviour(run, records):
    """The sentences. What the model reads, and its loss, would also show a change too small to alter them."""
    found = {"sentences": run.describe(records)}
    if run.network is not None:
        examples = [run.encode(*pair) for pair in zip(clean_all(records), found["sentences"], strict=True)]
        found["reads"] = [run.tokenizer.decode(example.context) for example in examples]
        batch = collate(examples)
        with torch.no_grad():
            found["losses"] = [round(term.item(), 3) for term in loss_terms(run.model(batch), batch)]
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_name_is_there_and_takes_the_same_arguments(release):
    broken = []
    for label, old in recorded(release, "surface.json").items():
        if label.endswith("--help"):
            continue
        module, *path, name = label.split(".")
        owner = importlib.import_module(module)
        owner = getattr(owner, path[0], None) if path else owner
        if not hasattr(owner, name) and name not in getattr(owner, "__dataclass_fields__", ()):
            broken.append(f"{label} is gone")
        elif name == "_fields" and len(owner._fields) != old:
            broken.append(f"{label}: the tuple no longer unpacks into {old} values")
        elif isinstance(old, list) and not takes_the_same_calls(old, new := parameters(getattr(owner, name))):
            broken.append(f"{label} took {old}, and now takes {new}")
    assert broken == []


@pytest.mark.parametrize(
    ("now", "same"),
    [
        (lambda a, b=1: 0, True),
        (lambda a=0, b=1, c=2, *, d=3: 0, True),
        (lambda a, b: 0, False),
        (lambda a, c=1: 0, False),
        (lambda a, c=2, b=1: 0, False),
        (lambda a, *, b=1: 0, False),
        (lambda a, /, b=1: 0, False),
        (lambda a, b=1, *, c: 0, False),
    ],
)
def test_the_comparison_of_arguments_itself(now, same):
    assert takes_the_same_calls(["a", "b="], parameters(now)) == same


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_flag_is_there_with_its_choices(release):
    commands = {label.split()[0]: old for label, old in recorded(release, "surface.json").items() if "--help" in label}
    assert {"train", "evaluate", "generate"} < set(commands)
    for command, old in commands.items():
        check_flags(old, flags(importlib.import_module(command)))


def check_flags(old, new):
    assert set(old) <= set(new)
    for name, (nargs, required, choices) in new.items():
        old_nargs, was_required, old_choices = old.get(name, (nargs, False, choices))
        assert nargs == old_nargs or (old_nargs, nargs) in [(None, "?"), (None, "+"), (None, "*")], name
        assert was_required or not required, name
        assert not choices or old_choices and set(old_choices) <= set(choices), name


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_released_run_writes_what_it_wrote(release, name):
    written = recorded(release, "written.json")
    old, tables, run = written[name], written["tables"], checkpoint.load(FIXTURES / release / name)
    new = behaviour(run, tables)
    assert new.get("reads") == old.get("reads")
    assert new["sentences"] == old["sentences"]
    assert new.get("losses", []) == pytest.approx(old.get("losses", []), abs=0.01)
    assert generate.describe(FIXTURES / release / name, tables, "cpu") == old["sentences"]
    for attribute in old["attributes"].split():
        attrgetter(attribute)(run.model)  # raises if it is gone


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_released_run_saved_again_writes_what_it_wrote(release, name):
    written = recorded(release, "written.json")
    checkpoint.save(checkpoint.load(FIXTURES / release / name), "again")
    assert checkpoint.load("again").describe(written["tables"]) == written[name]["sentences"]
