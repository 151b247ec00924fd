"""A run: what train.py saves, and all that is needed to describe a table."""

from dataclasses import dataclass

import torch
from tiktoken import Encoding

from additions.corpus_statistics import CorpusStatistics
from additions.normalisation import Normaliser
from experiment.corpus import Source
from experiment.recipes import Settings
from experiment.variants import Variant
from gpt2 import GPT2Config
from model import CopyModel
from plumbing.console import InputError


@dataclass
class Run:
    """The functions of batches.py and decoding.py take one."""

    settings: Settings
    source: Source  # the data that it was trained on
    normaliser: Normaliser  # between the data's text and the model's
    statistics: CorpusStatistics  # of its training pairs
    tokenizer: Encoding
    sizes: GPT2Config
    network: CopyModel | None = None  # read it as `model`, which refuses a template: that has none
    variant: Variant | None = None

    @property
    def model(self) -> CopyModel:
        if self.network is None:
            raise InputError("this run is a template, which has no model to look into")
        return self.network

    @property
    def device(self) -> torch.device:
        return self.model.generator.wte.weight.device
