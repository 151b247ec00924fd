"""The settings of a run. docs/recipe.md gives what each is worth."""

import math
from dataclasses import dataclass, replace
from typing import Any

MODELS = ("switch-gpt2", "gpt2", "switch-scratch", "switch-lstm", "lstm", "lstm-original", "pivot", "template")
RECIPES = ("default", "paper", "basic")


@dataclass(frozen=True)
class Settings:
    model: str = "switch-gpt2"
    recipe: str = "default"
    seed: int = 0
    # What the model reads
    recase: bool = True  # guess the capitals of lower-cased data, see style.py
    skip: bool = False  # leave out the attributes that the training sentences hardly quote
    # The model
    hidden: int = 256  # the width of the encoder and the attention
    coverage: bool = True  # the two hints of guide.py
    ask_generator: bool = True
    frozen_layers: int = 6  # GPT-2's lowest, which are not fine-tuned
    dropout: float = 0.0
    # The loss
    copy_weight: float = 0.7  # λ
    generator_weight: float = 1.0  # of the generator's own -log P_vocab(w_t)
    # Training
    epochs: int = 3
    batch_size: int = 4
    learning_rate: float = 2e-4  # for GPT-2
    new_learning_rate: float = 1.5e-3  # for all other layers
    schedule: bool = True  # warm up, then decay to zero
    # Decoding
    beams: int = 4
    usual_length: int = 0  # in tokens, see search.py; new_run sets it from the sentences
    # Against false sentences
    natural: bool = True  # read punctuation, dates, yes and no as GPT-2 knows them, see style.py
    shorten: bool = True  # read three words of an infobox's hardly quoted attributes
    constrain: bool = True  # keep the rules of constraints.py
    reward: float = 1.3  # the most that a word of the table adds to log P, with `constrain`
    format_1_patterns: bool = False  # only for a template that was saved with them, see templates.py
    # With --unpaired
    pseudo_pairs: int = 1500  # the most that are made, see pivot.py; they are trained on once
    # See caution.py
    priced: bool = True  # with `constrain`; otherwise every word of the table earns the whole reward, and none costs
    caution: float = 1.0  # how much a guess costs. At 0, training shows no sentence without its guesses either
    veto: bool = True
    # For speed
    window: int = 6  # the encoder sees so many tokens of a value; with 0, all the table so far

    @property
    def has_switch(self) -> bool:
        return self.model.startswith("switch") or self.needs_unpaired

    @property
    def needs_unpaired(self) -> bool:
        return self.model == "pivot"


# What was measured with a pre-trained GPT-2 alone, and so is off for the other systems.
_PLAIN: dict[str, Any] = {"reward": 0.0, "priced": False, "caution": 0.0, "veto": False, "window": 0, "beams": 3}

# What --recipe basic changes.
_BASIC: dict[str, Any] = _PLAIN | {"skip": True, "natural": False, "shorten": False, "constrain": False}

# What --recipe paper changes. The paper states no number of epochs; 768 is the width in the authors' code.
_PAPER: dict[str, Any] = _BASIC | {
    "recase": False,
    "skip": False,
    "hidden": 768,
    "coverage": False,
    "ask_generator": False,
    "frozen_layers": 0,
    "dropout": 0.0,
    "generator_weight": 0.0,
    "epochs": 12,
    "batch_size": 40,
    "learning_rate": 3e-4,
    "new_learning_rate": 3e-4,
    "schedule": False,
    "beams": 1,
}


def choose(model: str = "switch-gpt2", recipe: str = "default", shots: int = 200, layers: int = 12) -> Settings:
    """A system's settings. The epochs above are for 200 shots: fewer shots take more epochs, though fewer steps."""
    settings = Settings(model, recipe)
    if layers > 12 and recipe == "default":  # a larger GPT-2 also learns in its upper half, and more gently
        settings = replace(settings, frozen_layers=layers // 2, learning_rate=1.5e-4)
    if layers < 12:  # distilgpt2 has six
        settings = replace(settings, frozen_layers=layers // 2)
    if model == "switch-scratch":
        settings = replace(settings, frozen_layers=0, epochs=10, learning_rate=3e-4)
    if "lstm" in model or model == "pivot":
        settings = replace(settings, ask_generator=False, dropout=0.3, batch_size=8, new_learning_rate=3e-3)
        settings = replace(settings, epochs={"switch-lstm": 12, "lstm-original": 24, "lstm": 48, "pivot": 4}[model])
    if not model.endswith("gpt2"):
        settings = replace(settings, **_PLAIN)
    if recipe == "basic":
        settings = replace(settings, **_BASIC)
    if recipe == "paper":
        settings = replace(settings, **_PAPER)
    if not settings.has_switch:
        settings = replace(settings, copy_weight=0.0, generator_weight=0.0)
    power = 0.2 if recipe == "default" and model.endswith("gpt2") else 0.4  # GPT-2 soon knows a few pairs by heart
    return replace(settings, epochs=math.ceil(settings.epochs * (200 / shots) ** power))
