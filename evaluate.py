"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE]
python evaluate.py RUN [RUN ...] --against OTHER [OTHER ...]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from experiment import checkpoint, comparing, corpus, decoding, scoring
from experiment.corpus import Case, Corpus
from experiment.run import Run
from plumbing import console, hardware
from plumbing.console import InputError, note, positive

_SAMPLE = 8  # saved sentences that are written again, when other tables are scored


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="OTHER", nargs="+", default=[], help="runs or files to compare BLEU with")
    parser.add_argument("--json", action="store_true", help="print one JSON object")

    group = parser.add_argument_group("scoring a run")
    group.add_argument("runs", metavar="RUN", nargs="*", help="folders written by train.py, such as one for each seed")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--data", metavar="DIR", help="a folder of domains (default: the data the run was trained on)")
    source.add_argument("--pairs", metavar="FILE", help="tables with sentences; rows with one table are its references")
    group.add_argument("--text-column", metavar="NAME", help="the column of --pairs with the sentences (the run's)")
    group.add_argument("--split", choices=corpus.SPLITS, default="test")
    group.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N")
    group.add_argument(
        "--variant", metavar="FILE", action="append", default=[], help="as at training; one for each run"
    )
    group.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")

    group = parser.add_argument_group("scoring a file of sentences")
    group.add_argument("--hypotheses", metavar="FILE", help="sentences to score, one a line or in JSON")
    group.add_argument("--references", metavar="FILE", nargs="+", help="the right sentences, in lines or blocks")
    console.add_reading_flags(parser)

    args = console.parse(parser, argv)
    if bool(args.runs) == bool(args.hypotheses) or bool(args.hypotheses) != bool(args.references):
        parser.error("give either RUN, or both --hypotheses and --references")
    for flag in "data", "pairs", "split", "test_size", "variant", "device", "na":
        if args.hypotheses and vars(args)[flag] != parser.get_default(flag):
            parser.error(f"--{flag.replace('_', '-')} goes with RUN, not with --hypotheses")
    for flag in "text_column", "ignore", "keep":
        if vars(args)[flag] and not args.pairs:
            parser.error(f"--{flag.replace('_', '-')} goes with --pairs")
    return args


def _score_runs(args: argparse.Namespace) -> scoring.Scores:
    """All the scores of the first run, and the BLEU of the rest on the same tables."""
    first, *others = args.runs + args.against
    run = checkpoint.read(first)  # without its weights
    data = _data(run, first, args)
    cases = data.cases(args.split)[: args.test_size]
    trained_on = {}
    for folder in others:
        if not Path(folder).is_file():
            other = checkpoint.read(folder)
            comparing.check_comparable(run, other, cases, first, folder)
            trained_on[folder] = scoring.count_trained_on(other, cases, folder)

    ours = {folder: _sentences(folder, data, cases, args) for folder in args.runs}
    scores = scoring.score(run, data, args.split, ours[first])
    references = comparing.references_of(run, cases)
    if len(ours) > 1:
        scores["each_bleu"] = comparing.each_bleu(ours, references)
    if args.against:
        theirs = {}
        for name in args.against:
            is_file = Path(name).is_file()
            theirs[name] = _from_file(name, run, cases, args) if is_file else _sentences(name, data, cases, args)
        scores["against"] = comparing.compare(ours, theirs, references)
        scores["against"]["trained_on"] = max(trained_on.get(name, 0) for name in theirs)
    return scores


def _data(run: Run, folder: str, args: argparse.Namespace) -> Corpus:
    """What the flags name, or else the data that the run was trained on."""
    if args.pairs or run.source.kind == "pairs":
        from own_tables import pair_files  # only a file of your own needs that folder

        data: Corpus = pair_files.to_score_on(run, folder, args)
    elif args.na:
        raise InputError(f"{folder}: was trained on a domain, where --na has no effect. It goes with --pairs")
    else:
        data = corpus.find_again(run.source, folder, args.data, args.encoding)
    if data.hash() != run.source.hash and not (args.data or args.pairs):
        note(f"warning: {data.origin} differs from the data that {folder} was trained on")
    return data


def _sentences(folder: str, data: Corpus, cases: list[Case], args: argparse.Namespace) -> list[str]:
    """What the run in `folder` writes about the cases' tables."""
    saved = comparing.saved_sentences(folder, checkpoint.read(folder), data)
    is_test = data.test[: len(cases)] == cases
    is_compared = len(args.runs + args.against) > 1
    if is_compared and is_test and len(saved) >= len(cases):  # the code may have been edited between the runs
        return saved[: len(cases)]

    run = checkpoint.load(folder, hardware.choose_device(args.device), args.variant, is_compared)
    tables = [case.table for case in cases]
    if data.kind == "pairs":
        from own_tables import describing, sheet

        tables = describing.as_the_run_reads(run, tables, args.keep)
    written = decoding.write(run, tables)
    sentences = [sentence.text for sentence in written]
    sample = [case.table for case in data.test[: len(saved)][:_SAMPLE]]
    comparing.warn_if_changed(folder, saved, sentences if is_test else decoding.describe(run, sample))

    # train.py may have been stopped before it had scored, or have scored fewer tables. Then this finishes its job.
    is_own_test = is_test and data.hash() == run.source.hash
    if is_own_test and not is_compared and len(sentences) > len(saved) and os.access(folder, os.W_OK):
        for name in "predictions.txt", "held-out.csv":
            comparing.set_aside(Path(folder, name))
        if data.kind == "pairs":
            sheet.write_held_out(Path(folder), run, data, written)
        scoring.save(Path(folder), scoring.score(run, data, "test", sentences), sentences)
        note(f"Saved the scores of {len(sentences):,} tables in {folder}")
    return sentences


def _from_file(path: str, run: Run, cases: list[Case], args: argparse.Namespace) -> list[str]:
    """Another system's sentences, written as the references are."""
    from own_tables import sentence_files

    sentences = sentence_files.read(path, args.encoding)
    if len(sentences) != len(cases):
        raise InputError(f"{path}: has {len(sentences)} lines, and {len(cases)} tables are scored. See --test-size")
    return list(map(run.style.reference, sentences))


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    from own_tables import sentence_files

    (ours, *theirs), references = sentence_files.read_aligned(
        [args.hypotheses, *args.against], args.references, args.encoding
    )
    scores = scoring.overlap(ours, references)
    if theirs:
        scores["against"] = comparing.compare({"": ours}, dict(zip(args.against, theirs, strict=True)), references)
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    with console.command():
        args = parse_flags(argv)
        scores = _score_runs(args) if args.runs else _score_files(args)
        print(json.dumps(scores) if args.json else scoring.report(scores) + comparing.report(scores))


if __name__ == "__main__":
    main()
