"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE] [--against OTHER_RUN]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from experiment import checkpoint, comparing, corpus, decoding, scoring
from experiment.corpus import Corpus
from experiment.run import Run
from own_tables import columns, describing, pair_files, sentence_files
from plumbing import console, hardware
from plumbing.console import note, positive


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="OTHER", help="a second run or file, for a paired comparison of BLEU")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--encoding", type=console.encoding, metavar="NAME", help="of files that are not Unicode")

    group = parser.add_argument_group("scoring a run")
    group.add_argument("run", metavar="RUN", nargs="?", help="a folder written by train.py")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--data", metavar="DIR", help="a folder of domains (default: the data the run was trained on)")
    source.add_argument("--pairs", metavar="FILE", help="tables with sentences; rows with one table are its references")
    group.add_argument("--split", choices=corpus.SPLITS, default="test")
    group.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N")
    group.add_argument(
        "--variant", metavar="FILE", action="append", default=[], help="as at training; one for each run"
    )
    group.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")

    group = parser.add_argument_group("how --pairs is read")
    group.add_argument("--text-column", metavar="NAME", help="the column of the sentences (default: the run's)")
    group.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="it is no fact; repeatable")
    group.add_argument("--keep", metavar="COLUMN", action="append", default=[], help="it is a fact; repeatable")
    group.add_argument("--na", choices=("empty", "value"), help="what a cell NA or None is")

    group = parser.add_argument_group("scoring a file of sentences")
    group.add_argument("--hypotheses", metavar="FILE", help="sentences to score, one a line or in JSON")
    group.add_argument("--references", metavar="FILE", nargs="+", help="the right sentences, in lines or blocks")

    args = console.parse(parser, argv)
    if bool(args.run) == bool(args.hypotheses) or bool(args.hypotheses) != bool(args.references):
        parser.error("give either RUN, or both --hypotheses and --references")
    if args.hypotheses and (args.data or args.pairs):
        parser.error("--data and --pairs go with RUN, not with --hypotheses")
    for flag in "text_column", "ignore", "keep":
        if vars(args)[flag] and not args.pairs:
            parser.error(f"--{flag.replace('_', '-')} goes with --pairs")
    return args


def _score_run(args: argparse.Namespace) -> scoring.Scores:
    run = checkpoint.read(args.run)  # without its weights
    data = _data(run, args)
    cases = data.cases(args.split)[: args.test_size]
    if args.against:
        other = checkpoint.read(args.against)
        comparing.check_comparable(run, other, cases, args.run, args.against)

    sentences = _sentences(args.run, data, cases, args)
    scores = scoring.score(run, data, args.split, sentences)

    is_own_test = args.split == "test" and data.hash() == run.source.hash
    lacks_scores = not Path(args.run, "scores.json").exists()  # train.py was stopped before it had scored
    if args.against:
        theirs = _sentences(args.against, data, cases, args)
        references = [case.references for case in scoring.normalised(run, cases)]
        scores["against"] = scoring.compare(sentences, theirs, references, args.against)
        scores["against"]["trained_on"] = scoring.count_trained_on(other, cases, args.against)
    elif is_own_test and lacks_scores and os.access(args.run, os.W_OK):
        scoring.save(Path(args.run), scores, sentences)
        note(f"Wrote the scores.json that {args.run} lacked")
    return scores


def _data(run: Run, args: argparse.Namespace) -> Corpus:
    """What the flags name, or else the data that the run was trained on."""
    if args.pairs or run.source.kind == "pairs":
        data: Corpus = pair_files.to_score_on(run, args)
    else:
        data = corpus.find_again(run.source, args.run, args.data, args.encoding)
    if data.hash() != run.source.hash and not (args.data or args.pairs):
        note(f"warning: {data.origin} differs from the data that {args.run} was trained on")
    return data


def _sentences(folder: str, data: Corpus, cases: list[corpus.Case], args: argparse.Namespace) -> list[str]:
    """What the run in `folder` writes about the cases' tables."""
    saved = comparing.saved_sentences(folder, data)
    is_test = data.test[: len(cases)] == cases
    if args.against and is_test and len(saved) >= len(cases):  # the code may have been edited between the two runs
        return saved[: len(cases)]

    device = hardware.choose_device(args.device)
    run = checkpoint.load(folder, device, args.variant, compared=bool(args.against))
    tables = [case.table for case in cases]
    if data.kind == "pairs":
        # In a comparison, the file was read as the first run reads it.
        ignored = columns.other_than(run.source.ignored, args.keep)
        tables = [{name: table[name] for name in columns.other_than(table, ignored)} for table in tables]
        describing.warn_of_unseen(run, tables)
    sentences = decoding.describe(run, tables)
    comparing.warn_if_changed(folder, saved, sentences if is_test else comparing.sample(run, data, saved))
    return sentences


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    systems = [args.hypotheses, args.against] if args.against else [args.hypotheses]
    sentences, references = sentence_files.read_aligned(systems, args.references, args.encoding)
    scores = scoring.overlap(sentences[0], references)
    if args.against:
        scores["against"] = scoring.compare(sentences[0], sentences[1], references, args.against)
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    with console.command():
        args = parse_flags(argv)
        scores = _score_run(args) if args.run else _score_files(args)
        print(json.dumps(scores) if args.json else scoring.report(scores))


if __name__ == "__main__":
    main()
