"""What the training loop is fed: a run's pairs, as batches."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from additions import caution, pseudo_pairs, punctuation, short_pairs
from baselines import pivot
from data import MAX_SENTENCE, Example, Pair, encode
from experiment.recipes import Settings
from experiment.run import Run, warn_of_cut
from plumbing.console import note

Batches = list[list[Example]]


def batches(examples: Sequence[Example], settings: Settings, silent: Sequence[Example] = ()) -> Batches:
    """Each epoch in a new order. Half the time, an example gives way to its `silent` form."""
    random, made = Random(settings.seed), []
    for _ in range(settings.epochs):
        shuffled = random.sample(range(len(examples)), len(examples))
        epoch = [silent[i] if silent and random.random() < 0.5 else examples[i] for i in shuffled]
        made += [epoch[i : i + settings.batch_size] for i in range(0, len(epoch), settings.batch_size)]
    return made


def of_pairs(run: Run, pairs: Sequence[Pair]) -> Batches:
    pairs = [Pair(table, _mended(run, sentence)) for table, sentence in pairs]
    whole = [run.encode(*pair) for pair in pairs]
    warn_of_cut(sum(example.cut for example in whole), len(pairs))
    if long := sum(len(example.sentence) == MAX_SENTENCE for example in whole):
        note(f"warning: {long} of {len(pairs)} sentences reach the limit of {MAX_SENTENCE} tokens, and end there")
    if not (run.settings.caution or run.settings.short_pairs):
        return batches(whole, run.settings)

    read = [run.as_read(pair) for pair in pairs]
    silent = [Pair(table, caution.silence(sentence, run.prices(table))) for table, sentence in read]
    made = batches(whole, run.settings, [encode(*pair, run.tokenizer) for pair in silent if run.settings.caution])

    # Short pairs join the batches, and so add little time.
    random = Random(run.settings.seed)
    for batch in made:
        for pair in random.sample(silent, len(batch)):
            short = short_pairs.make(pair, run.habits, random) if random.random() < run.settings.short_pairs else None
            if short and not run.prices(short.table).guesses(short.sentence):
                batch.append(encode(*short, run.tokenizer))
    return made


def _mended(run: Run, sentence: str) -> str:
    return punctuation.mend(sentence) if run.settings.natural else sentence


def first_stage(run: Run, pairs: Sequence[Pair], unpaired: Sequence[str]) -> Batches:
    """What comes before the pairs, and is not in the paper: trains Pivot's tagger, and returns the pseudo-pairs."""
    made = []
    if unpaired:
        styled = [run.style.text(run.style.reference(_mended(run, sentence))) for sentence in unpaired]
        sentences = [run.as_read(Pair({}, sentence)).sentence for sentence in styled]
        made = pseudo_pairs.make(sentences, [run.as_read(pair) for pair in pairs])
    if isinstance(run.network, pivot.Pivot):
        run.network.train_tagger([encode(*run.as_read(pair), run.tokenizer) for pair in pairs], run.settings.seed)
        made = pivot.with_noise(made, run.settings.seed)
    return batches([encode(*pair, run.tokenizer) for pair in made], replace(run.settings, epochs=1, batch_size=8))
