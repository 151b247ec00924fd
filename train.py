"""Train a model on a few table-sentence pairs, then score it on tables that it has not seen.

python train.py --domain humans --shots 200
python train.py --pairs my_tables.csv
"""

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import checkpoint
import corpus
import explain
import gpt2_loader
import hardware
import recipes
import scoring
import templates
import training
from console import InputError, command, note, positive, printable
from files import write_text
from run import Run, Source


def _train(args: argparse.Namespace) -> None:
    # Whatever can be refused is refused before GPT-2 loads.
    device = hardware.choose_device(args.device)
    if args.out:
        checkpoint.check_room(args.out)
    data = corpus.from_pairs(args.pairs, args.text_column) if args.pairs else corpus.find(args.domain, args.data)
    pairs = data.shots(args.shots or (len(data.train) if args.pairs else 200))
    if args.model == "template" and data.domain not in templates.PATTERNS:
        raise InputError(f"--model template has patterns only for {', '.join(templates.PATTERNS)}")
    given = {name: vars(args)[name] for name in ("seed", "epochs", "copy_weight") if vars(args)[name] is not None}
    settings = replace(recipes.choose(args.model, args.recipe, len(pairs)), **given)
    name = Path(args.pairs).stem if args.pairs else "practice-" * (data.kind == "practice") + Path(args.domain).name
    out = args.out or checkpoint.first_free(Path("runs", f"{name}-{len(pairs)}-{args.model}"))
    if args.pairs:
        note(f"{args.pairs}: {len(data.test)} tables are held out for scoring")

    source = Source(data.kind, data.origin, data.domain, data.hash(), len(pairs), args.text_column * bool(args.pairs))
    run = training.new_run(settings, pairs, *gpt2_loader.load(args.gpt2), source)
    if run.network is not None:
        checkpoint.check_room(out, sum(weight.nbytes for weight in run.model.parameters()) + 2_000_000)
        note(f"Training {args.model} on {len(pairs)} pairs for {settings.epochs} epochs: {hardware.summary(device)}")
        run.model.to(device)
    if args.pairs and run.style.skipped:
        note(f"These columns are not read, as the sentences hardly quote them: {', '.join(run.style.skipped)}")
    training.fit(run, pairs)
    out = checkpoint.first_free(out)  # another run may have taken the folder meanwhile
    checkpoint.save(run, out)
    note(f"Saved the model in {out}")

    scores, sentences = scoring.score(run, data, "test", args.test_size)
    write_text(out / "predictions.txt", "".join(printable(sentence) + "\n" for sentence in sentences))
    write_text(out / "scores.json", json.dumps(scores, indent=1) + "\n")
    print(scoring.report(scores))
    _show_samples(run, data.test, sentences[:3])


def _show_samples(run: Run, cases: list[corpus.Case], sentences: list[str]) -> None:
    print("\nSamples" + ", with the copied words in [brackets]" * run.settings.has_switch)
    for (table, references), sentence in zip(cases, sentences, strict=False):
        marked = explain.trace(run, table, sentence).marked() if run.settings.has_switch else printable(sentence)
        print("  model:", marked)
        print("  gold: ", printable(references[0]))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--domain", default="humans", help="humans (default), books, songs, or any folder in --data")
    data.add_argument("--pairs", metavar="FILE", help="your own tables and sentences: CSV, TSV, JSON or JSON Lines")
    parser.add_argument("--data", metavar="DIR", help="a folder of domains (default: $FEWSHOT_NLG_DATA, or download)")
    parser.add_argument("--text-column", metavar="NAME", default="text", help="where --pairs has its sentences (text)")
    parser.add_argument("--shots", type=positive, metavar="N", help="pairs to train on (200, or all of --pairs)")
    parser.add_argument(
        "--model", choices=recipes.MODELS, default="switch-gpt2", help="default: the paper's full model"
    )
    parser.add_argument("--recipe", choices=recipes.RECIPES, default="default", help="our settings, or the paper's")
    parser.add_argument("--copy-weight", type=float, metavar="W", help="the weight of the copy loss (0.7)")
    parser.add_argument("--epochs", type=positive, metavar="N", help="default: chosen from the number of shots")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT, help="a folder, or a huggingface.co name")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--out", type=Path, metavar="RUN", help="a new folder for the run (default: one in runs/)")
    parser.add_argument(
        "--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N (1000)"
    )
    args = parser.parse_args(argv)
    if args.pairs and args.data:
        parser.error("--data goes with --domain, not with --pairs")
    if not 0 <= args.seed < 2**63:
        parser.error("--seed must be from 0 to 2^63 - 1")
    if not 0 <= (args.copy_weight or 0) < math.inf:
        parser.error("--copy-weight must be a number of 0 or more")
    if args.copy_weight and not args.model.startswith("switch"):
        parser.error(f"--copy-weight needs a switch, and {args.model} has none")
    with command():
        _train(args)


if __name__ == "__main__":
    main()
