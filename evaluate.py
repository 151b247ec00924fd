"""Score a run, or a file of sentences, with BLEU-4 and ROUGE-4.

python evaluate.py RUN [--data DIR | --pairs FILE] [--against OTHER_RUN]
python evaluate.py --hypotheses FILE --references FILE [FILE ...] [--against OTHER_FILE]
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from experiment import checkpoint, comparing, flags, scoring
from plumbing import hardware
from plumbing.console import command, note
from plumbing.tables import sentence_files


def _score_run(args: argparse.Namespace) -> scoring.Scores:
    device = hardware.choose_device(args.device)
    run = checkpoint.read(args.run)  # without its weights
    data = flags.scoring_data(run, args)
    cases = data.cases(args.split)[: args.test_size]

    def written_by(folder: str) -> list[str]:
        """A comparison takes what a run wrote when it was trained: the code may have been edited since."""
        if args.against and (saved := comparing.saved_sentences(folder, data, cases)):
            return saved
        opened = checkpoint.load(folder, device, args.variant, compared=bool(args.against))
        return comparing.decode_again(opened, folder, data, cases)

    if not args.against:
        sentences = written_by(args.run)
        scores = scoring.score_sentences(run, data, args.split, sentences)
        is_own_test = args.split == "test" and data.hash() == run.source.hash
        if is_own_test and not Path(args.run, "scores.json").exists() and os.access(args.run, os.W_OK):
            scoring.save(Path(args.run), scores, sentences)  # train.py was stopped before it had scored
            note(f"Wrote the scores.json that {args.run} lacked")
        return scores
    other = checkpoint.read(args.against)
    comparing.check_comparable(run, other, cases, args.run, args.against)
    ours, theirs = written_by(args.run), written_by(args.against)
    references = [case.references for case in scoring.styled(run, cases)]
    against = scoring.compare(ours, theirs, references, args.against)
    against["trained_on"] = scoring.count_trained_on(other, cases, args.against)
    return scoring.score_sentences(run, data, args.split, ours) | {"against": against}


def _score_files(args: argparse.Namespace) -> scoring.Scores:
    systems = [args.hypotheses, args.against] if args.against else [args.hypotheses]
    sentences, references = sentence_files.read_aligned(systems, args.references, args.encoding)
    scores = scoring.overlap(sentences[0], references)
    if args.against:
        scores["against"] = scoring.compare(sentences[0], sentences[1], references, args.against)
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    with command():
        args = flags.of_evaluate(__doc__, argv)
        scores = _score_run(args) if args.run else _score_files(args)
        print(json.dumps(scores) if args.json else scoring.report(scores))


if __name__ == "__main__":
    main()
