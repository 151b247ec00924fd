"""scripts/judge.py, with a stand-in judge whose verdicts are known."""

import json
from types import SimpleNamespace

import pytest
import torch

import judge
from experiment import corpus, decoding

transformers = pytest.importorskip("transformers")


class DoubtsTheSecond:
    """Both the tokenizer and the model. It contradicts the second sentence, and is neutral on the third."""

    config = SimpleNamespace(label2id={"entailment": 0, "contradiction": 1, "neutral": 2})

    def __init__(self):
        self.read = []

    def __call__(self, premise=None, sentence=None, doubt=None, **options):
        if doubt is not None:
            return SimpleNamespace(logits=3 * torch.eye(3)[[{2: 1, 3: 2}.get(doubt, 0)]])
        self.read.append((premise, sentence))
        return SimpleNamespace(to=lambda device: {"doubt": len(self.read)})

    def to(self, device):
        return self

    def eval(self):
        return self


def test_the_share_of_contradicted_sentences(run_folder, trained, data_folder, monkeypatch, capsys):
    stand_in = DoubtsTheSecond()
    for auto in transformers.AutoTokenizer, transformers.AutoModelForSequenceClassification:
        monkeypatch.setattr(auto, "from_pretrained", lambda name: stand_in)
    judge.main([str(run_folder), "--data", str(data_folder), "--split", "test", "--device", "cpu"])
    result = json.loads(capsys.readouterr().out)
    assert (result["contradicted"], result["not_entailed"]) == (25, 50)
    cases = corpus.find("humans", data_folder).test
    assert [sentence for _, sentence in stand_in.read] == decoding.describe(trained, [case.table for case in cases])
    for (premise, _), (table, (gold,)) in zip(stand_in.read, cases, strict=True):
        assert premise.startswith(f"{gold} name: {table['name']}. ")
