"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE] [--against OTHER_RUN]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

import bleu
import checkpoint
import corpus
import hardware
import scoring
from console import InputError, command, note, positive
from files import read_lines
from run import Source


def _find_corpus(source: Source, args: argparse.Namespace) -> corpus.Corpus:
    """What the flags name, or else the data that the run was trained on."""
    if args.pairs:
        cases = corpus.group(corpus.read_pairs(args.pairs, args.text_column or source.text_column or "text"))
        return corpus.Corpus("pairs", args.pairs, "", [], [], cases)
    if source.kind == "pairs":
        if args.data or not Path(source.origin).exists():
            raise InputError(f"{args.run}: was trained on {source.origin}. Name a file of pairs to score with --pairs")
        found = corpus.from_pairs(source.origin, source.text_column)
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
    if args.pairs:
        run.warn_of_unseen(tables)
    scores, sentences = scoring.score(run, found, args.split, args.test_size)
    if other:
        references = [case.references for case in scoring.styled(run, cases)]
        scores["against"] = _compare(sentences, other.describe(tables), references, args.against)
    return scores


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    paths = [args.hypotheses, *args.references, *filter(None, [args.against])]
    files = [read_lines(path) for path in paths]
    size = max((n for lines in files for n, line in enumerate(lines, 1) if line), default=0)  # empty ends don't count
    if not size:
        raise InputError(f"{args.hypotheses}: holds no sentences")
    for path, lines in zip(paths, files, strict=True):
        if len(lines) < size:
            longest, its_lines = max(zip(paths, files, strict=True), key=lambda file: len(file[1]))
            raise InputError(f"{path} has {len(lines)} lines and {longest} has {len(its_lines)}: they must be equal")
    sentences, *columns = (lines[:size] for lines in files)
    references = [[text for text in row if text] for row in zip(*columns[: len(args.references)], strict=True)]
    if [] in references:
        raise InputError(f"{args.references[0]}, line {references.index([]) + 1}: the reference is empty")
    scores = scoring.overlap(sentences, references)
    if args.against:
        scores["against"] = _compare(sentences, columns[-1], references, args.against)
    return scores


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
    parser.add_argument("--references", metavar="FILE", nargs="+", help="the right sentences, line by line")
    parser.add_argument("--against", metavar="OTHER", help="a second run or file, for a paired comparison of BLEU")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args(argv)
    if bool(args.run) == bool(args.hypotheses) or bool(args.hypotheses) != bool(args.references):
        parser.error("give either RUN, or both --hypotheses and --references")
    if args.hypotheses and (args.data or args.pairs):
        parser.error("--data and --pairs go with RUN, not with --hypotheses")
    with command():
        scores = _score_run(args) if args.run else _score_files(args)
        print(json.dumps(scores) if args.json else scoring.report(scores))


if __name__ == "__main__":
    main()
