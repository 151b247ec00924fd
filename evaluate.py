"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE] [--against OTHER_RUN]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from console import InputError, command, note, parse, positive, stop_quietly

if __name__ == "__main__":
    stop_quietly()

import bleu
import checkpoint
import corpus
import hardware
import scoring
from files import read_lines
from run import Run, Source

_BETWEEN = re.compile(r"\t|\|\|\|")  # the references of one line


def _find_corpus(source: Source, args: argparse.Namespace) -> corpus.Corpus:
    """What the flags name, or else the data that the run was trained on."""
    if args.pairs:
        cases = corpus.group(corpus.read_pairs(args.pairs, args.text_column or source.text_column or "text"))
        return corpus.Corpus("pairs", args.pairs, "", [], [], cases)
    if source.kind == "pairs":
        if args.data or not Path(source.origin).exists():
            raise InputError(f"{args.run}: was trained on {source.origin}. Name a file of pairs to score with --pairs")
        found = corpus.from_pairs(source.origin, source.text_column)
        held_out = sum(len(case.references) for case in found.test)
        if source.shots == len(found.train) + held_out:  # train.py --all
            raise InputError(f"{args.run}: was trained on every row. Name a file of other pairs to score with --pairs")
    elif args.data:
        return corpus.find(source.domain, args.data)
    elif source.kind == "practice":
        found = corpus.from_practice(source.domain)
    elif source.kind == "folder" and Path(source.origin).is_dir():
        found = corpus.find(source.domain, source.origin)
    elif source.kind == "folder" and not os.environ.get("FEWSHOT_NLG_DATA"):
        raise InputError(f"{args.run}: its data, {source.origin}, is not there. Name the folder with --data")
    else:
        found = corpus.find(source.domain, practise=False)
    if found.hash() != source.hash:
        note(f"warning: {found.origin} differs from the data that {args.run} was trained on")
    return found


def _score_run(args: argparse.Namespace) -> scoring.Scores:
    device = hardware.choose_device(args.device)
    found = _find_corpus(checkpoint.read_source(args.run), args)
    cases = found.cases(args.split)[: args.test_size]
    tables = [case.table for case in cases]
    run = checkpoint.load(args.run, device)
    other = checkpoint.load(args.against, device) if args.against else None
    if other:
        _check_comparable(run, other, cases, args)
    if args.pairs:
        run.warn_of_unseen(tables)
    scores, sentences = scoring.score(run, found, args.split, args.test_size)
    if other:
        references = [case.references for case in scoring.styled(run, cases)]
        scores["against"] = _compare(sentences, other.describe(tables), references, args.against)
    return scores


def _check_comparable(run: Run, other: Run, cases: list[corpus.Case], args: argparse.Namespace) -> None:
    """BLEU counts exact words, so references in one run's style would favour that run."""
    ours, theirs = ([case.references for case in scoring.styled(each, cases)] for each in (run, other))
    if (run.style.lower, run.style.tokenised) != (other.style.lower, other.style.tokenised) or ours != theirs:
        raise InputError(
            f"{args.run} and {args.against} write in different styles (letter case, or spaces and brackets), "
            "so no one form of the references is fair to both. Score each by itself"
        )


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    sentences = read_lines(args.hypotheses)
    files = [(args.hypotheses, sentences)]
    files += [(path, _read_references(path, len(sentences))) for path in args.references]
    if args.against:
        files.append((args.against, read_lines(args.against)))
    size = max((n for _, lines in files for n, line in enumerate(lines, 1) if line), default=0)  # without empty ends
    if not size:
        raise InputError(f"{args.hypotheses}: holds no sentences")
    longest, most = max(files, key=lambda file: len(file[1]))
    for path, lines in files:
        if len(lines) < size:
            raise InputError(f"{path} has {len(lines)} lines and {longest} has {len(most)}: they must be equal")
    sentences, *columns = (lines[:size] for _, lines in files)
    rows = zip(*columns[: len(args.references)], strict=True)
    references = [[text for line in row for text in _BETWEEN.split(line) if text.strip()] for row in rows]
    if [] in references:
        raise InputError(f"{args.references[0]}, line {references.index([]) + 1}: the reference is empty")
    scores = scoring.overlap(sentences, references)
    if args.against:
        scores["against"] = _compare(sentences, columns[-1], references, args.against)
    return scores


def _read_references(path: str, count: int) -> list[str]:
    """A line for each of `count` sentences. Blocks with empty lines between, as in the E2E challenge, become lines."""
    lines = read_lines(path)
    blocks = ["\t".join(block) for is_filled, block in groupby(lines, bool) if is_filled]
    is_too_long = any(lines[count:])
    return blocks if is_too_long and 1 < len(blocks) <= count else lines


def _compare(ours: list[str], theirs: list[str], references: list[list[str]], name: str) -> scoring.Scores:
    return {"name": name} | bleu.compare(ours, theirs, references)._asdict()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", nargs="?", help="a folder written by train.py")
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--data", metavar="DIR", help="a folder of domains (default: the data the run was trained on)")
    data.add_argument("--pairs", metavar="FILE", help="tables with sentences; rows with one table are its references")
    parser.add_argument("--text-column", metavar="NAME", help="where --pairs has its sentences (default: the run's)")
    parser.add_argument("--split", choices=corpus.SPLITS, default="test")
    parser.add_argument("--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N")
    parser.add_argument("--hypotheses", metavar="FILE", help="sentences to score, one a line")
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
