"""Keeping a comparison of two runs fair: the same references, and the sentences that each run's own code wrote."""

from pathlib import Path

from experiment import describing, scoring
from experiment.corpus import Case, Corpus
from experiment.run import Run
from plumbing.console import InputError, note, printable
from plumbing.files import read_json, read_lines
from plumbing.tables import columns

_SAMPLE = 8  # saved sentences that are written again, when other tables are scored


def saved_sentences(folder: str, data: Corpus, cases: list[Case]) -> list[str]:
    """What train.py saved, if it is of these very tables."""
    saved = _predictions(folder, data)
    is_of_these = len(saved) >= len(cases) and data.test[: len(cases)] == cases
    return saved[: len(cases)] if is_of_these else []


def _predictions(folder: str, data: Corpus) -> list[str]:
    """The run's sentences for the first test tables, if it was scored on this data."""
    scores, predictions = Path(folder, "scores.json"), Path(folder, "predictions.txt")
    if not (scores.is_file() and predictions.is_file()):
        return []
    return read_lines(predictions) if read_json(scores).get("data_hash") == data.hash() else []


def decode_again(run: Run, folder: str, data: Corpus, cases: list[Case]) -> list[str]:
    """The run's sentences under today's code. It says so if that no longer writes what the run saved."""
    tables = [columns.without(case.table, run.source.ignored) for case in cases]
    if data.kind == "pairs":
        describing.warn_of_unseen(run, tables)
    sentences = again = run.describe(tables)
    saved = _predictions(folder, data)
    if data.test[: len(cases)] != cases:
        again = run.describe([case.table for case in data.test[: len(saved[:_SAMPLE])]])
    same = [old == printable(new) for old, new in zip(saved, again, strict=False)]
    if not all(same):
        note(
            f"warning: {folder} no longer writes {same.count(False)} of {len(same)} sentences of its predictions.txt. "
            "The code has changed since it was trained, or the precision"
        )
    return sentences


def check_comparable(run: Run, other: Run, cases: list[Case], name: str, other_name: str) -> None:
    """BLEU counts exact words, so references in one run's style would favour that run."""
    ours, theirs = ([case.references for case in scoring.styled(each, cases)] for each in (run, other))
    if (run.style.lower, run.style.tokenised) != (other.style.lower, other.style.tokenised) or ours != theirs:
        raise InputError(
            f"{name} and {other_name} write in different styles (letter case, or spaces and brackets), "
            "so no one form of the references is fair to both. Score each by itself"
        )
    theirs_read = {columns.key(name) for name in other.style.attributes}
    if read := [name for name in run.source.ignored if columns.key(name) in theirs_read]:
        raise InputError(f"{name} ignores {read[0]!r}, and {other_name} reads it. Name {other_name} first")
