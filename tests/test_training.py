"""What a model learns, on practice data."""

from dataclasses import replace

import pytest
import torch

import checkpoint
import corpus
import explain
import facts
import hardware
import recipes
import templates
import tiny
import training
from console import InputError
from data import collate

TEST = corpus.from_practice("humans").test[:60]
TABLES = [case.table for case in TEST]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def names_copied(run):
    return sum(map(facts.has_name, TABLES, run.describe(TABLES))) / len(TABLES)


def test_it_copies_names_that_it_never_saw(trained):
    assert not {table["name"] for table in TABLES} & {p.table["name"] for p in corpus.from_practice("humans").train}
    assert names_copied(trained) >= 0.8


def test_without_the_switch_it_cannot():
    assert names_copied(tiny.trained("gpt2")) <= 0.1


def test_changing_the_name_changes_the_sentence(trained):
    sentences = trained.describe([TABLES[0] | {"name": name} for name in ("kalo dimu", "vezo rapi")])
    assert sentences[0].startswith("kalo dimu ") and sentences[1].startswith("vezo rapi ")


def test_the_switch_opens_at_matched_tokens(trained):
    batch = collate([trained.encode(table, text) for table, (text,) in TEST])
    p_copy = trained.model(batch).p_copy
    assert p_copy[batch.matched].mean() > 0.8 and p_copy[~batch.matched & batch.target_mask].mean() < 0.2


def test_it_learns_to_stop(trained):
    assert sum(sentence.endswith(" .") for sentence in trained.describe(TABLES)) >= 57


def test_a_table_gives_the_same_sentence_alone_and_in_any_batch(trained, monkeypatch):
    alone = [trained.describe([table])[0] for table in [*TABLES[:12], {}]]
    assert trained.describe([*TABLES[:12], {}]) == alone
    monkeypatch.setattr("run._CHUNK", 5)
    assert trained.describe(TABLES[11::-1]) == alone[11::-1]


def test_the_embedding_is_bit_identical_and_the_rest_has_moved(trained):
    before, after = tiny.gpt2().state_dict(), trained.model.generator.gpt2.state_dict()
    assert [key for key in before if torch.equal(before[key], after[key])] == ["wte.weight"]


def test_frozen_layers_stay_as_they_were():
    run, pairs = tiny.untrained(shots=8, epochs=1)
    gpt2 = type(tiny.gpt2())(replace(run.sizes, n_layer=2))
    before = {key: weight.clone() for key, weight in gpt2.state_dict().items()}
    training.fit(training.new_run(replace(run.settings, frozen_layers=1), pairs, gpt2, run.tokenizer), pairs)
    for key, weight in gpt2.state_dict().items():
        assert torch.equal(before[key], weight) == key.startswith(("wte", "wpe", "h.0.")), key


def test_the_seed_decides_the_result():
    a, b, c = (tiny.trained(shots=16, epochs=2, dropout=0.1, seed=seed).model.state_dict() for seed in (1, 1, 2))
    assert all(torch.equal(a[key], b[key]) for key in a) and not all(torch.equal(a[key], c[key]) for key in a)


def test_accumulated_gradients_equal_one_large_batch(monkeypatch):
    losses = []
    for at_once in 3, 40:
        monkeypatch.setattr(training, "_AT_ONCE", at_once)
        run, pairs = tiny.untrained(shots=40, epochs=4, batch_size=40)
        losses.append(list(training.steps(run.model, [run.encode(*pair) for pair in pairs], run.settings)))
    torch.testing.assert_close(*losses, rtol=1e-3, atol=1e-4)
    assert len(losses[0]) == 4 and losses[0][-1].words < losses[0][0].words


def test_the_paper_recipe_has_the_papers_settings():
    s = recipes.choose(recipe="paper")
    assert (s.batch_size, s.learning_rate, s.new_learning_rate, s.copy_weight, s.beams) == (40, 3e-4, 3e-4, 0.7, 1)
    assert not (
        s.coverage or s.ask_generator or s.generator_weight or s.frozen_layers or s.recase or s.skip or s.schedule
    )


def test_the_control_has_the_same_recipe():
    for shots in 50, 200, 500:
        full = recipes.choose("switch-gpt2", shots=shots)
        assert recipes.choose("gpt2", shots=shots) == replace(full, model="gpt2", copy_weight=0, generator_weight=0)


@pytest.mark.parametrize("domain", ["humans", "books", "songs"])
@pytest.mark.parametrize("model", recipes.MODELS)
def test_every_system_trains_saves_reloads_and_generates(model, domain, tmp_path):
    run, pairs = tiny.untrained(model, domain, shots=16, epochs=4)
    if model != "template":
        losses = list(training.steps(run.model, [run.encode(*pair) for pair in pairs], run.settings))
        assert losses[-1].words < losses[0].words - 0.2
    checkpoint.save(run, tmp_path / "run")
    tables = [table for table, _ in pairs[:2]]
    sentences = checkpoint.load(tmp_path / "run").describe(tables)
    assert sentences == run.describe(tables) and len(sentences) == 2


def test_templates_cope_with_missing_fields():
    table = {"name": "al", "birth date": "1900", "nationality": "irish", "occupation": "poet"}
    assert templates.fill("humans", table) == "al ( born 1900 ) is an irish poet ."
    assert templates.fill("humans", table | {"death date": "1950"}) == "al ( 1900 -- 1950 ) was an irish poet ."
    assert templates.fill("books", {"name": "it", "author": "{al}"}) == "it is a book by {al} ."
    assert [templates.fill(domain, {}) for domain in ("books", "songs")] == ["this is a book .", "this is a song ."]


def test_a_trace_adds_up(trained):
    trace = explain.trace(trained, TABLES[0])
    assert trace.sentence == trained.describe(TABLES[:1])[0] == trace.marked().replace("[", "").replace("]", "")
    assert trace.marked().startswith(f"[{TABLES[0]['name']}]") and trace.fields[0] == "name"
    for step in trace.steps:
        copied = step.p_copy * sum(
            a for a, token in zip(step.attention, trace.table, strict=True) if token == step.token
        )
        assert step.share == pytest.approx(copied / step.probability, abs=1e-4)
        assert step.token in dict(step.from_table + step.from_vocabulary)


def test_forcing_the_switch(trained):
    copying, generating = (explain.trace(trained, TABLES[0], force=force) for force in (1, 0))
    assert all(step.token in copying.table and step.p_copy == 1 for step in copying.steps[:-1])
    assert all(step.share == 0 for step in generating.steps) and TABLES[0]["name"] not in generating.sentence
    with pytest.raises(InputError, match="from 0 to 1"):
        trained.describe(TABLES[:1], force=2)


@pytest.mark.parametrize(("capability", "dtype"), [(6, torch.float32), (7, torch.float16), (8, torch.bfloat16)])
def test_a_gpu_gets_only_what_it_does_natively(monkeypatch, capability, dtype):
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 5))
    assert hardware.precision(torch.device("cuda")) == dtype


@pytest.mark.parametrize(("feature", "dtype"), [("avx2", torch.float32), ("avx512_bf16", torch.bfloat16)])
def test_so_does_a_cpu(monkeypatch, feature, dtype):
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    assert hardware.precision(torch.device("cpu")) == dtype


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("model", ["switch-gpt2", "switch-lstm"])
def test_mixed_precision_trains_and_decodes(monkeypatch, model, device, dtype):
    monkeypatch.setattr(hardware, "precision", lambda device: dtype)
    run, pairs = tiny.untrained(model, shots=8, epochs=12, ask_generator=True, beams=2)
    losses = list(training.steps(run.model.to(device), [run.encode(*pair) for pair in pairs], run.settings))
    assert losses[-1].words < losses[0].words - 1 and len(run.describe(TABLES[:2])) == 2


@needs_gpu
def test_cuda_gives_the_cpus_sentences(trained, run_folder):
    assert checkpoint.load(run_folder, "cuda").describe(TABLES[:10]) == trained.describe(TABLES[:10])


@needs_gpu
def test_cuda_trains_a_model_that_copies(monkeypatch, tmp_path):
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    run, pairs = tiny.untrained()
    run.model.to("cuda")
    training.fit(run, pairs)
    checkpoint.save(run, tmp_path / "run")
    assert names_copied(run) >= 0.7 and names_copied(checkpoint.load(tmp_path / "run")) >= 0.7
