"""Train a model on a few table-sentence pairs, then score it on tables that it has not seen.

python train.py --domain humans --shots 200
python train.py --pairs my_tables.csv

The default is the paper's model with all that is in additions/. --recipe paper is the paper's alone.
"""

from collections.abc import Iterator, Sequence

import torch

import gpt2_loader
from data import Example, Pair, collate
from experiment import checkpoint, corpus, curriculum, curves, describing, flags, scoring, systems
from experiment.recipes import Settings
from experiment.run import Run
from model import CopyModel, Losses
from plumbing import hardware
from plumbing.console import command, note

_AT_ONCE = 8  # examples in memory; a larger batch adds up the gradients of its parts


def steps(model: CopyModel, batches: Sequence[list[Example]], settings: Settings) -> Iterator[curves.Update]:
    """The training loop. It pauses after each update, so that the caller can look.

    To follow one table, read this, then data.py (table to tensors), then model.py (tensors to loss).
    """
    device = model.generator.wte.weight.device
    optimizer = torch.optim.Adam(systems.parameter_groups(model, settings), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: _rate(i, len(batches)) if settings.schedule else 1
    )
    # In float16 small gradients round to zero, so the loss is scaled up. Elsewhere the scaler does nothing.
    scaler = torch.amp.GradScaler(device.type, enabled=hardware.precision(device) == torch.float16)

    for examples in batches:
        model.train()
        tokens = sum(len(example.sentence) for example in examples)
        sums = torch.zeros(3, device=device)
        for i in range(0, len(examples), _AT_ONCE):
            batch = collate(examples[i : i + _AT_ONCE]).to(device)

            # 1. Forward
            with hardware.mixed_precision(device):
                output = model(batch)

            # 2. Loss
            losses = model.loss(output, batch)
            sums += torch.stack(losses).detach()

            # 3. Backward
            scaler.scale(losses.total / tokens).backward()

        # 4. Step
        scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scale = scaler.scale(torch.ones_like(norm))
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        optimizer.zero_grad()
        yield curves.Update(Losses(*sums / tokens), norm, scale)
    model.eval()


def _rate(step: int, total: int) -> float:
    """The share of the full learning rate: up for a tenth of the steps, then down to zero."""
    rising = (step + 1) / (0.1 * total)
    falling = (total - step) / (0.9 * total)
    return min(rising, falling, 1)


def fit(
    run: Run, pairs: Sequence[Pair], unpaired: Sequence[str] = (), valid: Sequence[Pair] = ()
) -> dict[str, list[float]]:
    """Train a run, showing progress. Returns the losses, as losses.json has them."""
    if run.network is None:  # a template
        return {"words": [], "copy": [], "valid": []}
    if batches := curriculum.first_stage(run, pairs, unpaired):  # not in the paper
        note(f"First, on {len(unpaired):,} sentences without tables")
        curves.watch(steps(run.model, batches, run.settings), len(batches), run)
    batches = curriculum.of_pairs(run, pairs)
    unseen = [run.encode(*pair) for pair in valid[: curves.VALID_PAIRS]]
    return curves.watch(steps(run.model, batches, run.settings), len(batches), run, unseen)


def main(argv: Sequence[str] | None = None) -> None:
    with command():
        args = flags.of_train(__doc__, argv)
        device = hardware.choose_device(args.device)

        # 1. The data. Whatever can be refused is refused before GPT-2 loads.
        data, pairs, unpaired = flags.training_data(args)
        folder = checkpoint.folder_for(args.out, data, len(pairs), args.model)

        # 2. GPT-2
        gpt2, tokenizer = gpt2_loader.load(args.gpt2)

        # 3. Build
        settings = flags.settings(args, len(pairs), gpt2.config.n_layer)
        source = corpus.source_of(data, pairs)
        run = systems.new_run(settings, pairs, gpt2, tokenizer, source, args.variant)
        del gpt2  # a baseline keeps only its embedding
        if args.pairs:
            describing.warn_of_own_pairs(run, pairs)

        # 4. Train
        if run.network is not None:
            checkpoint.check_room(folder, run)
            note(
                f"Training {args.model} on {len(pairs)} pairs for {settings.epochs} epochs: {hardware.summary(device)}"
            )
            run.model.to(device)
        losses = fit(run, pairs, unpaired, scoring.validation_pairs(data))

        # 5. Save
        folder = checkpoint.save(run, folder, losses)
        note(f"Saved the model in {folder}")

        # 6. Score
        if data.held_out:
            describing.write_sheet(folder / "held-out.csv", run, data.held_out)
        print(scoring.score_into(folder, run, data, args.test_size))


if __name__ == "__main__":
    main()
