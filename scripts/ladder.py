"""A ladder from the paper's recipe to the default, on Humans' validation tables. It goes to results/ladder.jsonl.

python scripts/ladder.py --data DIR

Each rung adds one group of settings to the last, by `train.py --recipe paper --set ...`. A rung that changes only the
decoding keeps the weights of the one before. One that has a record is skipped, so it can be stopped and resumed.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from records import LADDER, Record, add_record, commit, gpt2_name, matching, read_records  # puts the root on the path

# isort: split

import gpt2_loader
import judge
import reproduce
import reuse
from experiment import checkpoint, corpus, recipes, scoring
from experiment.corpus import Corpus
from plumbing.console import command, note, positive

RUNGS = {  # what each adds: settings, which take their values from the default recipe
    "The paper": "",
    "The optimiser and the smaller encoder": (
        "epochs batch_size learning_rate new_learning_rate schedule frozen_layers hidden window"
    ),
    "Normalised text": "recase natural shorten",
    "The attention bias and the generator's loss": "coverage ask_generator generator_weight",
    "Beams and constraints": "beams constrain",
    "The word reward and the product of experts": "reward veto",
    "Caution": "caution",
    "Short pairs": "short_pairs",
}


def _measure(folder: Path, flags: Sequence[str], data: Corpus, args: argparse.Namespace) -> Record:
    """The scores of one rung, and the judge's verdict."""
    run, sentences, record = reproduce.measure(folder, flags, data, args.valid_size, "valid")
    judged = scoring.normalised(run, data.valid[: len(sentences)])[: args.judged]
    probabilities = judge.verdicts(judged, sentences[: args.judged], args.judge, run.device)
    return record | judge.shares(probabilities) | {"judged": len(judged)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rungs", nargs="+", type=positive, metavar="N", help="only these, of 1 to 8")
    parser.add_argument("--valid-size", type=positive, default=400, metavar="N", help="score at most N (400)")
    parser.add_argument("--judged", type=positive, default=400, metavar="N", help="judge the first N of them (400)")
    parser.add_argument("--judge", default=judge.DEFAULT, metavar="DIR", help="as for judge.py")
    parser.add_argument("--results", type=Path, default=LADDER, metavar="FILE", help="(results/ladder.jsonl)")
    reuse.add_run_flags(parser)
    args = parser.parse_args(argv)

    with command():
        data = corpus.find("humans", args.data, practise=False).for_tuning(args.shots)
        default = recipes.choose(shots=args.shots, layers=gpt2_loader.load(args.gpt2)[0].config.n_layer)
        flags = reuse.run_flags(args)
        flags.append("--recipe=paper")
        changes: dict[str, object] = {}
        folders: dict[str, Path] = {}  # by the settings that decide a run's weights

        for number, (rung, names) in enumerate(RUNGS.items(), 1):
            changes |= {name: getattr(default, name) for name in names.split()}
            settings = recipes.choose(recipe="paper", shots=args.shots, changes=changes)
            weights = str(reuse.training_settings(settings))
            folder = folders.setdefault(weights, args.keep / f"ladder-{args.shots}-{number}")

            described = {"rung": rung, "changes": changes, "shots": args.shots, "gpt2": gpt2_name(args.gpt2)}
            described |= {"data_hash": data.hash(), "valid_size": len(data.valid[: args.valid_size])}
            described["format"] = checkpoint.FORMAT
            is_wanted = not args.rungs or number in args.rungs
            if is_wanted and not matching(read_records(args.results), described):
                note(f"{number}. {rung}")
                sets = [f"--set={name}={value}" for name, value in changes.items()]
                add_record(args.results, described | _measure(folder, flags + sets, data, args) | {"commit": commit()})
        note(f"The rungs are in {args.results}. scripts/report.py writes the table and the picture")


if __name__ == "__main__":
    main()
