"""What the model is fed: a run's pairs as examples, and the examples as epochs of batches."""

from collections.abc import Sequence
from random import Random

import data
from additions import field_dropping, pseudo_pairs, punctuation, reference_cleaning
from additions.word_scores import WordScores
from baselines import pivot
from data import MAX_CONTEXT, MAX_SENTENCE, Example, Pair, Table
from experiment.run import Run
from plumbing.console import note

Epochs = list[list[list[Example]]]  # an epoch is a list of batches, and a batch a list of examples
_CLEANED_SHARE = 0.5  # how often a sentence is shown in its cleaned form
_UNPAIRED_BATCH = 8


def normalise(run: Run, table: Table, sentence: str = "") -> Pair:
    """The pair as the model reads it."""
    return run.normaliser.for_model(table, sentence, run.tokenizer)


def encode(run: Run, table: Table, sentence: str = "") -> Example:
    """A pair as the data has it, normalised and turned into token ids."""
    return _token_ids(run, *normalise(run, table, sentence))


def _token_ids(run: Run, table: Table, sentence: str) -> Example:
    example = data.encode(table, sentence, run.tokenizer)
    if isinstance(run.network, pivot.Pivot):  # which reads only the cells that its tagger chooses
        key_facts = run.network.key_facts(table, run.tokenizer)
        return data.encode(key_facts, sentence, run.tokenizer)._replace(cut=example.cut)
    return example


def of_pairs(run: Run, pairs: Sequence[Pair]) -> Epochs:
    """Every batch of training, made beforehand from the run's seed."""
    settings = run.settings
    pairs = [normalise(run, table, _mended(run, sentence)) for table, sentence in pairs]
    if settings.caution:  # the search refuses "her second album", so the model never sees it
        rates = run.statistics.mention_rates
        pairs = [Pair(table, reference_cleaning.without_ordinals(sentence, table, rates)) for table, sentence in pairs]
    examples = [_token_ids(run, *pair) for pair in pairs]
    warn_of_cut(sum(example.cut for example in examples), len(pairs))
    too_long = sum(len(example.sentence) == MAX_SENTENCE for example in examples)
    if too_long:
        note(f"warning: {too_long} of {len(pairs)} sentences reach the limit of {MAX_SENTENCE} tokens, and end there")

    # The paper needs no more than `shuffle`. The two additions make more pairs out of these.
    cleaned = []
    if settings.caution:
        pairs = [Pair(table, reference_cleaning.clean(sentence, _scores(run, table))) for table, sentence in pairs]
        cleaned = [data.encode(*pair, run.tokenizer) for pair in pairs]
    epochs = shuffle(examples, settings.epochs, settings.batch_size, settings.seed, cleaned)
    if settings.short_pairs:
        _add_short_pairs(run, pairs, epochs)
    return epochs


def shuffle(
    examples: Sequence[Example], epochs: int, batch_size: int, seed: int, cleaned: Sequence[Example] = ()
) -> Epochs:
    """Each epoch in a new order. If there are `cleaned` forms, an example sometimes gives way to its own."""
    random = Random(seed)
    made = []
    for _ in range(epochs):
        shuffled = []
        for i in random.sample(range(len(examples)), len(examples)):
            show_cleaned = cleaned and random.random() < _CLEANED_SHARE
            shuffled.append(cleaned[i] if show_cleaned else examples[i])
        made.append([shuffled[i : i + batch_size] for i in range(0, len(shuffled), batch_size)])
    return made


def _add_short_pairs(run: Run, pairs: Sequence[Pair], epochs: Epochs) -> None:
    """Augmentation by dropping fields. The short pairs join the batches that there are, and so add little time."""
    random = Random(run.settings.seed)
    for epoch in epochs:
        for batch in epoch:
            for pair in random.sample(pairs, len(batch)):
                if random.random() >= run.settings.short_pairs:
                    continue
                short = field_dropping.make(pair, run.statistics, random)
                if short and not _scores(run, short.table).unsupported(short.sentence):
                    batch.append(data.encode(*short, run.tokenizer))


def _scores(run: Run, table: Table) -> WordScores:
    return WordScores(table, run.statistics, run.tokenizer)


def _mended(run: Run, sentence: str) -> str:
    return punctuation.mend(sentence) if run.settings.natural else sentence


def of_unpaired(run: Run, pairs: Sequence[Pair], unpaired: Sequence[str]) -> Epochs:
    """One epoch of pseudo-pairs: sentences, each with a table made from it. Pivot's tagger is trained here too."""
    normaliser, seed = run.normaliser, run.settings.seed
    pairs = [normalise(run, *pair) for pair in pairs]
    sentences = []
    for sentence in unpaired:
        like_the_data = normaliser.text(normaliser.reference(_mended(run, sentence)))
        sentences.append(normalise(run, {}, like_the_data).sentence)
    made = pseudo_pairs.make(sentences, pairs)
    if isinstance(run.network, pivot.Pivot):
        run.network.train_tagger([data.encode(*pair, run.tokenizer) for pair in pairs], seed)
        made = pivot.with_noise(made, seed)
    return shuffle([data.encode(*pair, run.tokenizer) for pair in made], 1, _UNPAIRED_BATCH, seed)


def warn_of_cut(cut: int, total: int) -> None:
    if cut:
        note(f"warning: {cut} of {total} tables are longer than {MAX_CONTEXT} tokens, and their ends were cut")
