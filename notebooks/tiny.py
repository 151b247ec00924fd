"""A GPT-2 small enough to train in seconds on practice data, with no download. For lessons and tests."""

import io
import json
from collections import Counter
from contextlib import redirect_stderr
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tiktoken import Encoding

import train
from data import Pair
from experiment import corpus, practice, recipes, systems
from experiment.corpus import Source
from experiment.run import Run
from experiment.variants import Variant
from gpt2 import GPT2, GPT2Config
from gpt2_loader import make_tokenizer, vocabulary_json


@cache
def tokenizer() -> Encoding:
    """Bytes, syllables, numbers to 99 and the practice data's common words. A name is several tokens."""
    pairs = [pair for domain in ("humans", "books", "songs") for pair in practice.pairs(domain, "vocabulary", 150)]
    counts = Counter(word for table, text in pairs for word in " ".join([text, *table, *table.values()]).split())
    common = [word for word, count in counts.most_common() if count >= 8 and not word.isdigit()]
    pieces = [*practice.SYLLABLES, *map(str, range(100))]
    tokens = [bytes([byte]) for byte in range(256)]
    for word in [*pieces, *(" " + word for word in pieces + common)]:
        tokens += [word.encode()[:n] for n in range(2, len(word) + 1)]  # a token is merged from a shorter one
    return make_tokenizer(list(dict.fromkeys(tokens)))


def gpt2(seed: int = 0) -> GPT2:
    """Random weights: it knows no language, so whatever it gets right it learned from the pairs."""
    torch.manual_seed(seed)
    model = GPT2(GPT2Config(vocab_size=tokenizer().n_vocab, n_positions=512, n_embd=48, n_layer=1, n_head=4))
    torch.nn.init.normal_(model.wte.weight, std=0.3)  # frozen, the words must be told apart as they are
    return model


def write(folder: Path) -> Path:
    """The tiny GPT-2, as a folder for `train.py --gpt2`. OpenAI's files hold the blocks' matrices transposed."""
    model = gpt2()
    weights = {k: w.T.contiguous() if k.startswith("h.") and w.dim() == 2 else w for k, w in model.state_dict().items()}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(asdict(model.config)), "utf-8")
    vocabulary = vocabulary_json(tokenizer())
    (folder / "vocab.json").write_text(vocabulary, "utf-8")
    merges = [f"{token[:-1]} {token[-1]}\n" for token in list(json.loads(vocabulary))[256:-1]]  # after the bytes
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(merges), "utf-8")
    return folder


def untrained(
    model: str = "switch-gpt2", domain: str = "humans", shots: int = 400, variant: Variant | None = None, **changes: Any
) -> tuple[Run, list[Pair]]:
    """A tiny run and its training pairs. The model is the paper's, with the attention bias `coverage`."""
    settings = replace(
        recipes.choose(model, "paper"),
        recipe="tiny", hidden=48, coverage=True,
        epochs=5, batch_size=8, learning_rate=1e-2, new_learning_rate=1e-2, schedule=True,
    )  # fmt: skip
    settings, data = replace(settings, **changes), corpus.from_practice(domain)
    source = Source(data.kind, data.origin, domain, data.hash(), shots)
    pairs = data.shots(shots)
    return systems.new_run(settings, pairs, gpt2(settings.seed), tokenizer(), source, variant), pairs


def fit(run: Run, pairs: list[Pair]) -> None:
    """train.py's own loop, in silence: a lesson trains dozens of models, and their progress would bury it."""
    with redirect_stderr(io.StringIO()):
        train.fit(run, pairs)


def trained(model: str = "switch-gpt2", domain: str = "humans", shots: int = 400, **changes: Any) -> Run:
    run, pairs = untrained(model, domain, shots, **changes)
    fit(run, pairs)
    return run
