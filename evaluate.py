"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE] [--against OTHER_RUN]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from plumbing.console import InputError, command, note, parse, positive, stop_quietly

if __name__ == "__main__":
    stop_quietly()

from experiment import checkpoint, corpus, scoring
from experiment.run import Run, Source
from plumbing import hardware
from plumbing.tables import columns, sentence_files


def _find_corpus(source: Source, args: argparse.Namespace) -> corpus.Corpus:
    """What the flags name, or else the data that the run was trained on."""
    if args.pairs:
        pairs = corpus.read_pairs(args.pairs, args.text_column or source.text_column or "text", source.ignored)
        return corpus.Corpus("pairs", args.pairs, "", [], [], corpus.group(pairs))
    if args.data and source.kind != "pairs":
        return corpus.find(source.domain, args.data)
    if source.kind == "pairs" and (args.data or not Path(source.origin).exists()):
        raise InputError(f"{args.run}: was trained on {source.origin}. Name a file of pairs to score with --pairs")
    found = _own_corpus(source, args.run)
    if not found.test:
        raise InputError(f"{args.run}: was trained on every row. Name a file of other pairs to score with --pairs")
    if found.hash() != source.hash:
        note(f"warning: {found.origin} differs from the data that {args.run} was trained on")
    return found


def _own_corpus(source: Source, name: str) -> corpus.Corpus:
    if source.kind == "pairs":
        found = corpus.from_pairs(source.origin, source.text_column, ignore=source.ignored)
        is_all = source.shots == len(found.train) + sum(len(case.references) for case in found.test)  # train.py --all
        return corpus.from_pairs(source.origin, source.text_column, False, source.ignored) if is_all else found
    if source.kind == "practice":
        return corpus.from_practice(source.domain)
    if source.kind == "folder" and Path(source.origin).is_dir():
        return corpus.find(source.domain, source.origin)
    if source.kind == "folder" and not os.environ.get("FEWSHOT_NLG_DATA"):
        raise InputError(f"{name}: its data, {source.origin}, is not there. Name the folder with --data")
    return corpus.find(source.domain, practise=False)


def _load(folder: str, device: str, found: corpus.Corpus) -> Run:
    """An older run kept no fingerprints of its training tables, but its data may still be there."""
    run = checkpoint.load(folder, hardware.choose_device(device))
    if run.source.fingerprints:
        return run
    with suppress(InputError):
        own = found if found.hash() == run.source.hash else _own_corpus(run.source, folder)
        if own.hash() == run.source.hash:
            fingerprints = [corpus.fingerprint(table) for table, _ in own.train[: run.source.shots]]
            return replace(run, source=replace(run.source, fingerprints=fingerprints))
    note(f"warning: the data of {folder} has moved or changed, so it may have been trained on tables that are scored")
    return run


def _score_run(args: argparse.Namespace) -> scoring.Scores:
    found = _find_corpus(checkpoint.read_source(args.run), args)
    cases = found.cases(args.split)[: args.test_size]
    run = _load(args.run, args.device, found)
    other = _load(args.against, args.device, found) if args.against else None
    if other:
        _check_comparable(run, other, cases, args)
    if args.pairs:
        run.warn_of_unseen([case.table for case in cases])
    scores, sentences = scoring.score(run, found, args.split, args.test_size)
    if other:
        references = [case.references for case in scoring.styled(run, cases)]
        theirs = other.describe([columns.without(case.table, other.source.ignored) for case in cases])
        scores["against"] = scoring.compare(sentences, theirs, references, args.against)
        scores["against"]["trained_on"] = scoring.count_trained_on(other, cases, args.against)
    return scores


def _check_comparable(run: Run, other: Run, cases: list[corpus.Case], args: argparse.Namespace) -> None:
    """BLEU counts exact words, so references in one run's style would favour that run."""
    ours, theirs = ([case.references for case in scoring.styled(each, cases)] for each in (run, other))
    if (run.style.lower, run.style.tokenised) != (other.style.lower, other.style.tokenised) or ours != theirs:
        raise InputError(
            f"{args.run} and {args.against} write in different styles (letter case, or spaces and brackets), "
            "so no one form of the references is fair to both. Score each by itself"
        )
    if read := [name for name in run.source.ignored if name in other.style.attributes]:
        raise InputError(f"{args.run} ignores {read[0]!r}, and {args.against} reads it. Name {args.against} first")


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    systems = [args.hypotheses, args.against] if args.against else [args.hypotheses]
    sentences, references = sentence_files.read_aligned(systems, args.references)
    scores = scoring.overlap(sentences[0], references)
    if args.against:
        scores["against"] = scoring.compare(sentences[0], sentences[1], references, args.against)
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", nargs="?", help="a folder written by train.py")
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--data", metavar="DIR", help="a folder of domains (default: the data the run was trained on)")
    data.add_argument("--pairs", metavar="FILE", help="tables with sentences; rows with one table are its references")
    parser.add_argument("--text-column", metavar="NAME", help="where --pairs has its sentences (default: the run's)")
    parser.add_argument("--split", choices=corpus.SPLITS, default="test")
    parser.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N")
    parser.add_argument("--hypotheses", metavar="FILE", help="sentences to score, one a line or in JSON")
    parser.add_argument("--references", metavar="FILE", nargs="+", help="the right sentences, in lines or blocks")
    parser.add_argument("--against", metavar="OTHER", help="a second run or file, for a paired comparison of BLEU")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parse(parser, argv)
    if bool(args.run) == bool(args.hypotheses) or bool(args.hypotheses) != bool(args.references):
        parser.error("give either RUN, or both --hypotheses and --references")
    if args.hypotheses and (args.data or args.pairs):
        parser.error("--data and --pairs go with RUN, not with --hypotheses")
    with command():
        scores = _score_run(args) if args.run else _score_files(args)
        print(json.dumps(scores) if args.json else scoring.report(scores))


if __name__ == "__main__":
    main()
