"""The flags of the three commands: what each means, which go together, and the data and settings that they name."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import gpt2_loader
from baselines import templates
from data import Pair
from experiment import corpus, recipes, scoring, variants
from experiment.corpus import Corpus
from experiment.recipes import Settings
from experiment.run import Run
from plumbing import files
from plumbing.console import InputError, note, parse, positive

_TYPES = {field.name: field.type for field in fields(Settings) if field.name not in ("model", "recipe")}
_SHORTHANDS = "seed", "epochs", "copy_weight", "pseudo_pairs", "caution"  # the settings that have a flag of their own


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument("--encoding", type=_encoding, metavar="NAME", help="of files that are not Unicode, as cp1252")
    parser.add_argument("--na", choices=("empty", "value"), help="what a cell NA or None is, in a spreadsheet")
    parser.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="it is no fact; repeatable")
    parser.add_argument("--keep", metavar="COLUMN", action="append", default=[], help="its sentences are facts")
    return parser


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{name!r} is no encoding. Try cp1252, cp1250, cp1251 or shift_jis") from None
    return name


def _parse(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace:
    args = parse(parser, argv)  # which refuses an empty argument
    args.encoding, args.na = args.encoding or "", args.na or ""
    return args


# ---- train.py ----


def of_train(description: str | None, argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser(description)
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--domain", default="humans", help="humans (default), books, songs, or any folder in --data")
    data.add_argument("--pairs", metavar="FILE", help="your own tables and sentences: CSV, TSV, JSON or JSON Lines")
    parser.add_argument("--data", metavar="DIR", help="a folder of domains (default: $FEWSHOT_NLG_DATA, or download)")
    parser.add_argument("--text-column", metavar="NAME", default="text", help="where --pairs has its sentences (text)")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--shots", type=positive, metavar="N", help="pairs to train on (200, or nine tenths of --pairs)")
    rows.add_argument("--all", action="store_true", help="train on every row of --pairs, and hold none out to score")
    parser.add_argument("--unpaired", metavar="FILE", help="sentences without tables, one a line, to train on first")
    parser.add_argument("--pseudo-pairs", type=positive, metavar="N", help="use at most N of them (1500)")
    parser.add_argument(
        "--model", choices=recipes.MODELS, default="switch-gpt2", help="default: GPT-2 with the copy switch"
    )
    parser.add_argument("--recipe", choices=recipes.RECIPES, default="default", help="default: ours; basic: ours "
                        "without the measures against false sentences; paper: the paper's")  # fmt: skip
    parser.add_argument("--caution", type=float, metavar="C", help="what a guess costs (1); 0 is for the best BLEU")
    parser.add_argument("--copy-weight", type=float, metavar="W", help="the weight of the copy loss (0.7)")
    parser.add_argument("--epochs", type=positive, metavar="N", help="default: chosen from the number of shots")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--set", type=_change, action="append", default=[], metavar="NAME=VALUE",
                        help=f"repeatable. docs/recipe.md says what each is: {', '.join(_TYPES)}")  # fmt: skip
    parser.add_argument("--variant", metavar="FILE", help="train the subclass of CopyModel that this file defines")
    parser.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT, help="a folder, or a huggingface.co name")
    parser.add_argument("--out", metavar="RUN", help="a new folder for the run (default: one in runs/)")
    parser.add_argument(
        "--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N (1000)"
    )
    args = _parse(parser, argv)
    for flag in "all", "ignore", "keep", "na":
        if vars(args)[flag] and not args.pairs:
            parser.error(f"--{flag} goes with --pairs")
    if args.pairs and args.data:
        parser.error("--data goes with --domain, not with --pairs")
    args.set = {name: vars(args)[name] for name in _SHORTHANDS if vars(args)[name] is not None} | dict(args.set)
    if conflict := _conflict(args, settings(args)):
        parser.error(conflict)
    args.variant = variants.read(args.variant) if args.variant else None
    return args


def _change(text: str) -> tuple[str, Any]:
    name, _, written = text.partition("=")
    name = name.strip().replace("-", "_")
    if name not in _TYPES:
        raise argparse.ArgumentTypeError(f"{name!r} is no setting. Choose from {', '.join(_TYPES)}")
    kind: Any = _TYPES[name]
    try:
        return name, {"true": True, "false": False}[written.strip().lower()] if kind is bool else kind(written)
    except (KeyError, ValueError):
        needed = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise argparse.ArgumentTypeError(f"{name} takes {needed}, not {written!r}") from None


def _conflict(args: argparse.Namespace, chosen: Settings) -> str:
    """What was asked for, and would have no effect."""
    if (args.set.get("caution") or args.set.get("reward")) and not chosen.constrain:
        return "--caution and reward are prices in the rules: use the default recipe, or --set constrain=true"
    if args.model == "pivot" and not args.unpaired:
        return "--model pivot needs --unpaired FILE: it learns from sentences without tables too"
    if args.model == "template" and args.unpaired:
        return "--unpaired needs a model that trains, and a template does not"
    if args.set.get("pseudo_pairs") and not args.unpaired:
        return "--pseudo-pairs goes with --unpaired"
    if chosen.copy_weight and not chosen.has_switch:
        return f"--copy-weight needs a switch, and {args.model} has none"
    if args.variant and args.model in ("gpt2", "template"):
        return f"--variant changes the copy model, and {args.model} has none"
    if chosen.dropout and args.model.endswith(("gpt2", "scratch")):
        return "dropout is for the LSTM: in GPT-2 it doubles the time for no gain"
    if chosen.ask_generator and ("lstm" in args.model or args.model == "pivot"):
        return "ask_generator needs GPT-2, and an LSTM has not read the table"
    return ""


def settings(args: argparse.Namespace, shots: int = 200, layers: int = 12) -> Settings:
    """The recipe, with the changes that were asked for."""
    chosen = replace(recipes.choose(args.model, args.recipe, shots, layers, bool(args.pairs)), **args.set)
    recipes.check(chosen, "the settings")
    return chosen


def training_data(args: argparse.Namespace) -> tuple[Corpus, list[Pair], list[str]]:
    """All the data, the pairs of it to train on, and the sentences without tables."""
    if args.pairs:
        how = {"ignored": args.ignore, "kept": args.keep, "encoding": args.encoding, "na": args.na}
        data = corpus.from_pairs(args.pairs, args.text_column, hold_out=not args.all, **how)
    else:
        data = corpus.find(args.domain, args.data, encoding=args.encoding)
    pairs = data.shots(args.shots or (len(data.train) if args.pairs else 200))
    unpaired = corpus.read_unpaired(args.unpaired, data.valid + data.test, args.encoding) if args.unpaired else []
    if args.model == "template" and data.domain not in templates.PATTERNS:
        raise InputError(f"--model template has patterns only for {', '.join(templates.PATTERNS)}")
    if data.held_out:
        note(f"{args.pairs}: {len(data.test)} tables are held out for scoring. --all trains on them too")
    if len(unpaired) > (most := settings(args).pseudo_pairs):
        note(f"{args.unpaired}: training on the first {most:,} of {len(unpaired):,} sentences")
    return replace(data, unpaired=unpaired[:most]), pairs, unpaired[:most]


# ---- evaluate.py ----


def of_evaluate(description: str | None, argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser(description)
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
    parser.add_argument(
        "--variant", metavar="FILE", action="append", default=[], help="as at training; one for each run"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = _parse(parser, argv)
    if bool(args.run) == bool(args.hypotheses) or bool(args.hypotheses) != bool(args.references):
        parser.error("give either RUN, or both --hypotheses and --references")
    if args.hypotheses and (args.data or args.pairs):
        parser.error("--data and --pairs go with RUN, not with --hypotheses")
    return args


def scoring_data(run: Run, args: argparse.Namespace) -> Corpus:
    """What the flags name, or else the data that the run was trained on."""
    source = run.source
    how = {"ignored": source.ignored + args.ignore, "kept": source.kept + run.style.attributes + args.keep}
    if args.pairs:
        text_column = args.text_column or source.text_column or "text"
        pairs = corpus.read_pairs(args.pairs, text_column, encoding=args.encoding, na=args.na, **how)
        return Corpus("pairs", args.pairs, "", [], [], corpus.group(pairs))
    if source.kind == "pairs":
        if args.data or not Path(source.origin).exists():
            raise InputError(f"{args.run}: was trained on {source.origin}. Name a file of pairs to score with --pairs")
        how |= {"encoding": args.encoding or source.encoding, "na": args.na or source.na}
        found = corpus.from_pairs(source.origin, source.text_column, True, **how)
        if source.shots == len(found.train) + sum(len(case.references) for case in found.test):  # train.py --all
            raise InputError(f"{args.run}: was trained on every row. Name a file of other pairs to score with --pairs")
    elif source.kind == "practice" and not args.data:
        found = corpus.from_practice(source.domain)
    else:
        folder = args.data or (source.origin if source.kind == "folder" and Path(source.origin).is_dir() else None)
        if source.kind == "folder" and not (folder or os.environ.get("FEWSHOT_NLG_DATA")):
            raise InputError(f"{args.run}: its data, {source.origin}, is not there. Name the folder with --data")
        found = corpus.find(source.domain, folder, practise=False, encoding=args.encoding)
    if found.hash() != source.hash and not args.data:
        note(f"warning: {found.origin} differs from the data that {args.run} was trained on")
    return found


# ---- generate.py ----


def of_generate(description: str | None, argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser(description)
    parser.add_argument("run", metavar="RUN", help="a folder written by train.py")
    parser.add_argument("tables", metavar="TABLES", nargs="?", default="-", help="CSV, TSV, Markdown, JSON, JSON Lines "
                        "or .box (default: standard input)")  # fmt: skip
    parser.add_argument("--out", metavar="FILE", help="a new .csv or .tsv file for your rows, each with its sentence "
                        "and a check; with --explain, a new .html page")  # fmt: skip
    parser.add_argument("--explain", action="store_true", help="show for each token what the switch did")
    parser.add_argument("--force", type=float, metavar="P", help="hold p_copy at P: 0 only generates, 1 only copies")
    parser.add_argument("--variant", metavar="FILE", help="the file that the run was trained with, if any")
    args = _parse(parser, argv)
    out = args.out = Path(args.out) if args.out else None
    if out and out.suffix.lower() not in ((".html", ".htm") if args.explain else (".csv", ".tsv")):
        parser.error("--out takes a .csv or .tsv file, or with --explain an .html file")
    if out and os.path.lexists(out):
        raise InputError(f"{out}: exists, and is never overwritten. Delete it, or choose another --out")
    if out:
        files.writable_parent(out)
    return args
