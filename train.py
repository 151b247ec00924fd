"""Train a model on a few table-sentence pairs, then score it on tables that it has not seen.

python train.py --domain humans --shots 200
python train.py --pairs my_tables.csv

The default is not the paper's model: it adds guide.py, the generator's loss, style.py,
constraints.py and caution.py. --recipe paper is the paper's.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from plumbing.console import InputError, command, note, parse, positive, printable, progress, stop_quietly

if __name__ == "__main__":
    stop_quietly()

import torch
from torch import Tensor

import generate
import gpt2_loader
from baselines import templates
from data import Example, Pair, collate
from experiment import checkpoint, corpus, recipes, scoring, systems
from experiment.recipes import Settings
from experiment.run import Run
from model import CopyModel, generator_loss, loss_terms
from plumbing import hardware

_AT_ONCE = 8  # examples in memory; a larger batch adds up the gradients of its parts
_LOOK_EVERY = 20  # updates. To read a number, the host must wait for the GPU


class Losses(NamedTuple):
    """The paper's two terms, for each token of one batch."""

    words: Tensor  # -log P(w_t)
    copy: Tensor  # 1 - p_copy at matched tokens, before λ


def steps(
    model: CopyModel, examples: Sequence[Example], settings: Settings, silent: Sequence[Example] = ()
) -> Iterator[Losses]:
    """The training loop. It pauses after each update, so that the caller can look.

    To follow one table, read this, then data.py (table to tensors), then model.py (tensors to loss).
    """
    device = model.generator.wte.weight.device
    total = count_steps(len(examples), settings)
    optimizer = torch.optim.Adam(systems.parameter_groups(model, settings), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: _rate(i, total) if settings.schedule else 1)
    # In float16 small gradients round to zero, so the loss is scaled up. Elsewhere the scaler does nothing.
    scaler = torch.amp.GradScaler(device.type, enabled=hardware.precision(device) == torch.float16)
    health = []

    for update, chosen in enumerate(batches(examples, settings, silent), 1):
        model.train()
        tokens = sum(len(example.sentence) for example in chosen)
        sums = torch.zeros(3, device=device)
        for i in range(0, len(chosen), _AT_ONCE):
            batch = collate(chosen[i : i + _AT_ONCE]).to(device)

            # 1. Forward
            with hardware.mixed_precision(device):
                output = model(batch)

            # 2. Loss
            words, copy = loss_terms(output, batch)
            loss = words + settings.copy_weight * copy
            if settings.generator_weight:  # not in the paper
                loss = loss + settings.generator_weight * generator_loss(output, batch)
            sums += torch.stack([loss, words, copy]).detach()

            # 3. Backward
            scaler.scale(loss / tokens).backward()

        # 4. Step
        loss, words, copy = sums / tokens
        scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        health.append(torch.stack([loss, norm, scaler.scale(torch.ones_like(norm))]))
        if update % _LOOK_EVERY == 0 or update == total:
            _stop_unless_finite(health, update, total)
            health = []
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        optimizer.zero_grad()
        yield Losses(words, copy)
    model.eval()


def batches(examples: Sequence[Example], settings: Settings, silent: Sequence[Example] = ()) -> Iterator[list[Example]]:
    random = Random(settings.seed)
    for _ in range(settings.epochs):
        shuffled = random.sample(range(len(examples)), len(examples))
        # Not in the paper: half the time, an example comes without its guesses. See caution.py.
        epoch = [silent[i] if silent and random.random() < 0.5 else examples[i] for i in shuffled]
        for i in range(0, len(epoch), settings.batch_size):
            yield epoch[i : i + settings.batch_size]


def count_steps(examples: int, settings: Settings) -> int:
    return settings.epochs * math.ceil(examples / settings.batch_size)


def _rate(step: int, total: int) -> float:
    """The share of the full learning rate: up for a tenth of the steps, then down to zero."""
    rising = (step + 1) / (0.1 * total)
    falling = (total - step) / (0.9 * total)
    return min(rising, falling, 1)


def _stop_unless_finite(health: list[Tensor], latest: int, total: int) -> None:
    """A gradient may overflow only because the loss was scaled up: the scaler then skips the step and scales less."""
    for update, (loss, norm, scale) in enumerate(torch.stack(health).tolist(), latest - len(health) + 1):
        if not math.isfinite(loss) or not math.isfinite(norm) and scale <= 1:
            culprit = "gradient" if math.isfinite(loss) else "loss"
            raise InputError(
                f"training stopped at update {update} of {total}: the {culprit} is not finite, and nothing was saved. "
                "Lower --copy-weight, or in 16 bits set FEWSHOT_NLG_FLOAT32=1"
            )


def fit(run: Run, pairs: Sequence[Pair], unpaired: Sequence[str] = ()) -> list[tuple[float, float]]:
    """Train a run, showing progress. Returns the word loss and the copy loss of each update on the pairs."""
    if run.network is None:
        return []
    if pseudo := systems.first_stage(run, pairs, unpaired):  # not in the paper
        once = replace(run.settings, epochs=1, batch_size=_AT_ONCE)
        _show(steps(run.model, pseudo, once), count_steps(len(pseudo), once), "training on pseudo-pairs")
    examples, silent = systems.examples(run, pairs)
    return _show(steps(run.model, examples, run.settings, silent), count_steps(len(pairs), run.settings), "training")


def _show(updates: Iterator[Losses], total: int, label: str) -> list[tuple[float, float]]:
    show, details = progress(label, total), ""
    curve, unread = [], []
    for update, losses in enumerate(updates, 1):
        unread.append(torch.stack(losses))
        if update % _LOOK_EVERY == 0 or update == total:  # `steps` has just waited anyway
            recent = torch.stack(unread).cpu()
            curve += [(words, copy) for words, copy in recent.tolist()]
            words, copy = recent.mean(0).tolist()
            details, unread = f"word loss {words:.3f}" + (f"  copy loss {copy:.3f}" if copy else ""), []
        show(update, details)
    return curve


# The rest is the command: from the flags to a saved and scored run.

_SETTINGS = "seed", "epochs", "copy_weight", "pseudo_pairs", "caution"  # the flags that change a recipe


def _train(args: argparse.Namespace) -> None:
    # Whatever can be refused is refused before GPT-2 loads.
    device = hardware.choose_device(args.device)
    if args.out:
        checkpoint.check_room(Path(args.out))
    if args.pairs:
        data = corpus.from_pairs(args.pairs, args.text_column, hold_out=not args.all, ignore=args.ignore)
    else:
        data = corpus.find(args.domain, args.data)
    pairs = data.shots(args.shots or (len(data.train) if args.pairs else 200))
    unpaired = corpus.read_unpaired(args.unpaired, data.test) if args.unpaired else []
    if args.model == "template" and data.domain not in templates.PATTERNS:
        raise InputError(f"--model template has patterns only for {', '.join(templates.PATTERNS)}")
    wanted = Path(args.out or checkpoint.default_folder(data, len(pairs), args.model))
    if data.held_out:
        note(f"{args.pairs}: {len(data.test)} tables are held out for scoring. --all trains on them too")

    gpt2, tokenizer = gpt2_loader.load(args.gpt2)
    given = {name: vars(args)[name] for name in _SETTINGS if vars(args)[name] is not None}
    settings = replace(recipes.choose(args.model, args.recipe, len(pairs), gpt2.config.n_layer), **given)
    if len(unpaired) > settings.pseudo_pairs:
        note(f"{args.unpaired}: training on the first {settings.pseudo_pairs:,} of {len(unpaired):,} sentences")
        unpaired = unpaired[: settings.pseudo_pairs]
    source = corpus.source_of(data, pairs, args.text_column if args.pairs else "", len(unpaired))
    run = systems.new_run(settings, pairs, gpt2, tokenizer, source)
    del gpt2  # a baseline keeps only its embedding
    if args.pairs:
        systems.warn_of_own_pairs(run, pairs)
    if run.network is not None:
        checkpoint.check_room(checkpoint.first_free(wanted), checkpoint.size_of(run))
        note(f"Training {args.model} on {len(pairs)} pairs for {settings.epochs} epochs: {hardware.summary(device)}")
        run.model.to(device)
    curve = fit(run, pairs, unpaired)
    out = checkpoint.save_in_first_free(run, wanted)
    if args.out and out != wanted:
        note(f"warning: another run has taken {wanted} meanwhile")
    checkpoint.save_losses(curve, out)
    note(f"Saved the model in {out}")
    if args.all:
        print(f"No row was left to score. To score other rows: evaluate.py {printable(str(out))} --pairs FILE")
        return
    if data.held_out:
        generate.write_sheet(out / "held-out.csv", run, [data.held_out])
    print(scoring.score_into(out, run, data, args.test_size))
    if data.fallback:
        note(f"These scores are on made-up PRACTICE DATA ({data.fallback}). Run again, or give --data DIR")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--domain", default="humans", help="humans (default), books, songs, or any folder in --data")
    data.add_argument("--pairs", metavar="FILE", help="your own tables and sentences: CSV, TSV, JSON or JSON Lines")
    parser.add_argument("--data", metavar="DIR", help="a folder of domains (default: $FEWSHOT_NLG_DATA, or download)")
    parser.add_argument("--text-column", metavar="NAME", default="text", help="where --pairs has its sentences (text)")
    parser.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="do not read it; repeatable")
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
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--gpt2", metavar="DIR", default=gpt2_loader.DEFAULT, help="a folder, or a huggingface.co name")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument("--out", metavar="RUN", help="a new folder for the run (default: one in runs/)")
    parser.add_argument(
        "--test-size", type=positive, default=scoring.TEST_SIZE, metavar="N", help="score at most N (1000)"
    )
    args = parse(parser, argv)
    if (args.all or args.ignore) and not args.pairs:
        parser.error(f"{'--all' if args.all else '--ignore'} goes with --pairs")
    if args.pairs and args.data:
        parser.error("--data goes with --domain, not with --pairs")
    if not 0 <= args.seed < 2**63:
        parser.error("--seed must be from 0 to 2^63 - 1")
    for flag, number in ("--copy-weight", args.copy_weight), ("--caution", args.caution):
        if not 0 <= (number or 0) < math.inf:
            parser.error(f"{flag} must be a number of 0 or more")
    if args.caution and not recipes.choose(args.model, args.recipe).priced:
        parser.error("--caution goes with the default recipe, and the model switch-gpt2 or gpt2")
    if Settings(args.model).needs_unpaired and not args.unpaired:
        parser.error(f"--model {args.model} needs --unpaired FILE: it learns from sentences without tables too")
    if args.model == "template" and args.unpaired:
        parser.error("--unpaired needs a model that trains, and a template does not")
    if args.pseudo_pairs and not args.unpaired:
        parser.error("--pseudo-pairs goes with --unpaired")
    if args.copy_weight and not Settings(args.model).has_switch:
        parser.error(f"--copy-weight needs a switch, and {args.model} has none")
    with command():
        _train(args)


if __name__ == "__main__":
    main()
