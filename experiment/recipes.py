"""The settings of a run. docs/recipe.md gives what each is worth, and `train.py --set` changes any."""

import math
from dataclasses import dataclass, fields, replace

from plumbing.console import InputError

MODELS = ("switch-gpt2", "gpt2", "switch-scratch", "switch-lstm", "lstm", "lstm-original", "pivot", "template")


@dataclass(frozen=True)
class Settings:
    """The values here are the paper's, so each of our additions is off. A saved run that lacks one gets it."""

    model: str = "switch-gpt2"
    recipe: str = "paper"
    seed: int = 0
    # What the model reads, see additions/style.py
    recase: bool = False  # guess the capitals of lower-cased data
    natural: bool = False  # read punctuation, dates, yes and no as GPT-2 knows them
    skip: bool = False  # leave out the attributes that the training sentences hardly quote
    shorten: bool = False  # or read three words of each, last
    # The model
    hidden: int = 768  # the width of the encoder and the attention, as in the authors' code
    window: int = 0  # the encoder sees so many tokens of a value; with 0, all the table so far
    coverage: bool = False  # hint to the attention what has been copied, and what comes next
    ask_generator: bool = False  # hint to it which of the table's tokens GPT-2 expects
    frozen_layers: int = 0  # GPT-2's lowest, which are not fine-tuned
    dropout: float = 0.0  # in an LSTM generator
    # The loss
    copy_weight: float = 0.7  # λ
    generator_weight: float = 0.0  # of the generator's own -log P_vocab(w_t)
    # Training
    epochs: int = 12  # the paper states none
    batch_size: int = 40
    learning_rate: float = 3e-4  # for GPT-2
    new_learning_rate: float = 3e-4  # for all other layers
    schedule: bool = False  # warm up, then decay to zero
    pseudo_pairs: int = 1500  # the most sentences of --unpaired that are trained on
    short_pairs: float = 0.0  # the chance that a pair is also shown with fewer cells and a shorter sentence
    # Decoding
    beams: int = 1
    usual_length: int = 0  # in tokens, see search.Policy; 0 takes it from the training sentences
    constrain: bool = False  # keep the rules of additions/constraints.py, and the prices
    reward: float = 0.0  # what a word of the table adds to log P, in units of what the pairs suggest
    caution: float = 0.0  # how much a guess costs. Above 0, training also shows sentences without their guesses
    veto: bool = False  # what the switch copies must also make sense to the generator

    @property
    def has_switch(self) -> bool:
        return self.model.startswith("switch") or self.model == "pivot"


PAPER = Settings()
_LEARNING = replace(  # what helps it to learn from few pairs
    PAPER,
    recase=True,
    hidden=256,
    coverage=True,
    ask_generator=True,
    generator_weight=1.0,
    epochs=3,
    batch_size=4,
    learning_rate=2e-4,
    new_learning_rate=1.5e-3,
    schedule=True,
    beams=3,
)
RECIPES = {
    "default": replace(_LEARNING, recipe="default", natural=True, shorten=True, constrain=True),
    "paper": PAPER,
    "basic": replace(_LEARNING, recipe="basic", skip=True),
}
_LSTM_EPOCHS = {"switch-lstm": 12, "lstm-original": 24, "lstm": 48, "pivot": 4}


def choose(
    model: str = "switch-gpt2", recipe: str = "default", shots: int = 200, layers: int = 12, own_pairs: bool = False
) -> Settings:
    """A system's settings. The epochs above are for 200 shots: fewer shots take more epochs, though fewer steps."""
    settings, power = replace(RECIPES[recipe], model=model), 0.4
    if recipe != "paper":
        settings = _for_its_generator(settings, layers)
    if recipe == "default" and model.endswith("gpt2"):  # these were measured with a pre-trained GPT-2 alone
        settings = replace(settings, window=6, short_pairs=0.75, beams=4, reward=1.2, caution=1.0, veto=True)
        power = 0.2  # it soon knows a few pairs by heart
    if own_pairs:  # a user chose their columns, so each is read whole
        settings = replace(settings, shorten=False)
    if not settings.has_switch:
        settings = replace(settings, copy_weight=0.0, generator_weight=0.0)
    return replace(settings, epochs=math.ceil(settings.epochs * (200 / shots) ** power))


def _for_its_generator(settings: Settings, layers: int) -> Settings:
    if settings.model == "switch-scratch":
        return replace(settings, epochs=10, learning_rate=3e-4)
    if settings.model in _LSTM_EPOCHS:
        epochs = _LSTM_EPOCHS[settings.model]
        return replace(settings, ask_generator=False, dropout=0.3, batch_size=8, new_learning_rate=3e-3, epochs=epochs)
    if layers > 12:  # a larger GPT-2 learns more gently
        settings = replace(settings, learning_rate=1.5e-4)
    return replace(settings, frozen_layers=layers // 2)


_LEAST = {"hidden": 1, "epochs": 1, "batch_size": 1, "beams": 1}
_MOST = {"seed": 2**63 - 1, "hidden": 10_000, "window": 1000, "dropout": 1, "short_pairs": 1, "beams": 100}


def check(settings: Settings, place: str) -> None:
    """Refuse settings that describe no model."""
    if settings.model not in MODELS:
        raise InputError(f"{place}: {settings.model!r} is no model")
    for name in (field.name for field in fields(settings) if field.type in (int, float)):
        value, least, most = getattr(settings, name), _LEAST.get(name, 0), _MOST.get(name, 1_000_000)
        if not least <= value <= most:
            raise InputError(f"{place}: {name} must be from {least} to {most}, not {value}")
