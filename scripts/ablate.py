"""Train with some settings changed, and score on validation tables: the measurements of docs/recipe.md.

python scripts/ablate.py --data DIR --shots 50 epochs=6 natural=false

A setting is a field of recipes.Settings, and its value is JSON.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import gpt2_loader
import train
from experiment import corpus, recipes, scoring, systems
from plumbing import hardware
from plumbing.console import command, positive
from plumbing.run_config import fits


def _change(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    defaults = vars(recipes.Settings())
    if name not in defaults or not fits(json.loads(value), type(defaults[name])):
        raise argparse.ArgumentTypeError(f"{text!r} is no setting, or its value is of the wrong type")
    return name, json.loads(value)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("changes", metavar="SETTING=VALUE", type=_change, nargs="*")
    parser.add_argument("--test-size", type=positive, default=200, metavar="N", help="score at most N (200)")
    same = parser.add_argument_group("as for train.py")
    same.add_argument("--domain", default="humans")
    same.add_argument("--data", metavar="DIR")
    same.add_argument("--shots", type=positive, default=200, metavar="N")
    same.add_argument("--unpaired", metavar="FILE")
    same.add_argument("--model", choices=recipes.MODELS[:-1], default="switch-gpt2")
    same.add_argument("--recipe", choices=recipes.RECIPES, default="default")
    same.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT)
    same.add_argument("--device", default="auto")
    args = parser.parse_args(argv)
    with command():
        device, data = hardware.choose_device(args.device), corpus.find(args.domain, args.data, practise=False)
        pairs = data.shots(args.shots)
        gpt2, tokenizer = gpt2_loader.load(args.gpt2)
        settings = recipes.choose(args.model, args.recipe, args.shots, gpt2.config.n_layer)
        source = corpus.source_of(data, pairs)
        run = systems.new_run(replace(settings, **dict(args.changes)), pairs, gpt2, tokenizer, source)
        run.model.to(device)
        data = data.for_tuning(args.shots)
        unpaired = corpus.read_unpaired(args.unpaired, data.valid + data.test) if args.unpaired else []
        train.fit(run, pairs, unpaired[: run.settings.pseudo_pairs])
        scores, _ = scoring.score(run, data, "valid", args.test_size)
        print(scoring.report(scores))


if __name__ == "__main__":
    main()
