"""Keeping a comparison of two runs fair: the same references, and the sentences that each run's own code wrote."""

from pathlib import Path

from experiment import decoding, scoring
from experiment.corpus import Case, Corpus
from experiment.run import Run
from plumbing.console import InputError, note, printable
from plumbing.files import attribute_name, read_json, read_lines

_SAMPLE = 8  # saved sentences that are written again, when other tables are scored


def saved_sentences(folder: str, data: Corpus) -> list[str]:
    """What train.py saved for the first test tables, if it scored the run on this data."""
    scores_file, predictions_file = Path(folder, "scores.json"), Path(folder, "predictions.txt")
    if not (scores_file.is_file() and predictions_file.is_file()):
        return []
    scores, sentences = read_json(scores_file), read_lines(predictions_file)
    if scores.get("data_hash") != data.hash():
        return []
    if scores.get("test_size") != len(sentences):  # with a line more or fewer, each later sentence has another's table
        note(
            f"warning: {predictions_file} is not used: it has {len(sentences)} lines, and not one for each scored table"
        )
        return []
    return sentences


def sample(run: Run, data: Corpus, saved: list[str]) -> list[str]:
    """The first few of the saved sentences, as today's code writes them."""
    cases = data.test[: min(len(saved), _SAMPLE)]
    return decoding.describe(run, [case.table for case in cases])


def warn_if_changed(folder: str, saved: list[str], again: list[str]) -> None:
    same = [old == printable(new) for old, new in zip(saved, again, strict=False)]
    if not all(same):
        note(
            f"warning: {folder} no longer writes {same.count(False)} of {len(same)} sentences of its predictions.txt. "
            "The code has changed since it was trained, or the precision"
        )


def check_comparable(run: Run, other: Run, cases: list[Case], name: str, other_name: str) -> None:
    """BLEU counts exact words, so references in one run's normalisation would favour that run."""
    if _normalisation(run, cases) != _normalisation(other, cases):
        raise InputError(
            f"{name} and {other_name} normalise text differently (letter case, or spaces and brackets), "
            "so no one form of the references is fair to both. Score each by itself"
        )
    for column in run.source.ignored:
        if other.normaliser.knows(attribute_name(column)):
            raise InputError(f"{name} ignores {column!r}, and {other_name} reads it. Name {other_name} first")


def _normalisation(run: Run, cases: list[Case]) -> tuple[bool, bool, list[list[str]]]:
    references = [case.references for case in scoring.normalised(run, cases)]
    return run.normaliser.lower, run.normaliser.tokenised, references
