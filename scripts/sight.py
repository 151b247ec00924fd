"""Where the pointer matters with real GPT-2: four runs on Humans, recorded in results/sight.jsonl.

python scripts/sight.py --data DIR

GPT-2 either sees the table as text or does not (examples/variants/blind.py), and either has the pointer or does not.
A case that has a record is skipped, so it can be stopped and started again.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from records import ROOT, SIGHT, add_record, commit, gpt2_name, matching, read_records  # puts the root on the path

# isort: split

import reproduce
import reuse
from experiment import corpus
from plumbing.console import command, note, positive

EXAMPLES = ROOT / "examples" / "variants"
_BLIND_EPOCHS = 6  # twice the recipe's: the attention must learn everything that GPT-2 would have read


def flags_of(sight: bool, pointer: bool) -> list[str]:
    """The flags of train.py. Two additions are off, as they let GPT-2 steer the pointer and learn names by heart."""
    if sight and not pointer:
        return ["--recipe=basic", "--model=gpt2"]
    flags = ["--recipe=basic", "--set=ask_generator=false", "--set=generator_weight=0"]
    if not sight:
        variant = EXAMPLES / ("blind.py" if pointer else "blind_no_pointer.py")
        flags += [f"--variant={variant}", f"--epochs={_BLIND_EPOCHS}"]
    return flags


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--test-size", type=positive, default=200, metavar="N", help="score at most N (200)")
    parser.add_argument("--results", type=Path, default=SIGHT, metavar="FILE", help="(results/sight.jsonl)")
    reuse.add_run_flags(parser)
    args = parser.parse_args(argv)

    with command():
        data = corpus.find("humans", args.data, practise=False)
        shared = reuse.run_flags(args)
        for sight, pointer in product([False, True], [True, False]):
            described = {"sight": sight, "pointer": pointer, "shots": args.shots, "gpt2": gpt2_name(args.gpt2)}
            described |= {"data_hash": data.hash(), "test_size": len(data.test[: args.test_size])}
            if matching(read_records(args.results), described):
                continue
            folder = args.keep / f"{'sighted' if sight else 'blind'}-{'pointer' if pointer else 'alone'}-{args.shots}"
            note(folder.name)
            _, _, record = reproduce.measure(folder, shared + flags_of(sight, pointer), data, args.test_size)
            add_record(args.results, described | record | {"commit": commit()})
        note(f"All four cases are in {args.results}. scripts/report.py writes the table")


if __name__ == "__main__":
    main()
