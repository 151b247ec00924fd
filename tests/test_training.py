"""What a model learns, on practice data."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import tiny
import train
from additions import style
from baselines import templates
from data import cells, collate
from experiment import checkpoint, corpus, explain, facts, recipes, systems
from model import generator_loss, loss_terms
from plumbing import hardware
from plumbing.console import InputError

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
    train.fit(systems.new_run(replace(run.settings, frozen_layers=1), pairs, gpt2, run.tokenizer), pairs)
    for key, weight in gpt2.state_dict().items():
        assert torch.equal(before[key], weight) == key.startswith(("wte", "wpe", "h.0.")), key


@pytest.mark.parametrize(("asked", "layers", "frozen"), [(9, 12, 9), (12, 12, 12), (6, 12, 6), (6, 6, 3), (0, 2, 0)])
def test_as_many_layers_are_frozen_as_were_asked_for_and_saved(asked, layers, frozen):
    run, pairs = tiny.untrained(shots=2)
    gpt2 = type(tiny.gpt2())(replace(run.sizes, n_layer=layers))
    run = systems.new_run(replace(run.settings, frozen_layers=asked), pairs, gpt2, run.tokenizer)
    checkpoint.save(run, "run")
    assert gpt2.frozen == run.settings.frozen_layers == checkpoint.load("run").model.generator.gpt2.frozen == frozen


def test_more_frozen_layers_than_there_are_get_a_warning():
    with pytest.warns(UserWarning, match="frozen_layers is 9, and this GPT-2 has 1"):
        tiny.untrained(shots=2, frozen_layers=9)


def test_fewer_shots_take_more_epochs_and_fewer_steps():
    """As docs/recipe.md states them. GPT-2 under the default recipe gains epochs more slowly."""
    assert [recipes.choose(shots=n).epochs for n in (50, 100, 200, 500)] == [4, 4, 3, 3]
    assert [recipes.choose(recipe="basic", shots=n).epochs for n in (50, 100, 200, 500)] == [6, 4, 3, 3]
    assert [recipes.choose("lstm", shots=n).epochs for n in (50, 100, 200)] == [84, 64, 48]


def test_a_long_table_loses_its_shortened_attributes_before_one_that_training_never_saw():
    how = style.Style(ranked=["name", "photo"], shortened=["photo"])
    run = replace(tiny.untrained(shots=1)[0], style=how)
    example = run.encode({"photo": "a b c d", "name": "bo", "new": "ka " * 293})
    read = run.tokenizer.decode(example.context)
    assert example.cut and read.startswith(" name: bo; new: ka") and "photo" not in read


@pytest.mark.parametrize(("model", "noisy"), [("pivot", True), ("switch-lstm", False)])
def test_only_pivots_pseudo_pairs_lose_cells_and_gain_strays(model, noisy, monkeypatch):
    monkeypatch.setattr("pivot._TAGGER_UPDATES", 0)
    run, pairs = tiny.untrained(model, shots=30)
    sentences = [sentence for _, sentence in corpus.from_practice("humans").train[100:200]]
    made = [(cells(e, run.tokenizer), run.text(e.sentence[:-1])) for e in systems.first_stage(run, pairs, sentences)]
    stray = [
        any(word not in text for word in " ".join(table.values()).replace(",", "").split()) for table, text in made
    ]
    nameless = ["name" not in table for table, _ in made]
    assert (sum(stray) >= 5, sum(nameless) >= 5) == (noisy, noisy)


def test_the_seed_decides_the_result():
    a, b, c = (tiny.trained(shots=16, epochs=2, dropout=0.1, seed=seed).model.state_dict() for seed in (1, 1, 2))
    assert all(torch.equal(a[key], b[key]) for key in a) and not all(torch.equal(a[key], c[key]) for key in a)


def test_accumulated_gradients_equal_one_large_batch(monkeypatch):
    losses = []
    for at_once in 3, 40:
        monkeypatch.setattr(train, "_AT_ONCE", at_once)
        run, pairs = tiny.untrained(shots=40, epochs=4, batch_size=40)
        losses.append(list(train.steps(run.model, [run.encode(*pair) for pair in pairs], run.settings)))
    torch.testing.assert_close(*losses, rtol=1e-3, atol=1e-4)
    assert len(losses[0]) == 4 and losses[0][-1].words < losses[0][0].words


@pytest.fixture
def updates():
    """What the optimiser is given at each step: for each weight, its learning rate and its gradient."""
    seen = []

    def record(optimizer, args, kwargs):
        groups = optimizer.param_groups
        seen.append({w: (g["lr"], w.grad.clone()) for g in groups for w in g["params"] if w.grad is not None})

    with register_optimizer_step_pre_hook(record):
        yield seen


@pytest.fixture
def flags(tiny_folder, data_folder):
    """For a run of one update."""
    return f"--data {data_folder} --gpt2 {tiny_folder} --device cpu --shots 4 --epochs 1 --test-size 1".split()


@pytest.fixture
def command(flags, monkeypatch):
    """Runs train.py as far as saving, and returns its run."""

    class Saved(Exception):
        pass

    def save(run, *args, **kwargs):
        raise Saved(run)

    def call(*more):
        with pytest.raises(Saved) as saved:
            train.main([*flags, *more])
        return saved.value.args[0]

    monkeypatch.setattr(checkpoint, "save", save)
    return call


def test_the_copy_weight_flag_reaches_the_gradient(command, updates, monkeypatch):
    """The switch starts at p_copy = 1/2, so each matched token adds -λ/4 to the gradient of its bias."""
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *args, **kwargs: torch.tensor(1.0))
    batches = []
    monkeypatch.setattr(train, "collate", lambda examples: batches.append(collate(examples)) or batches[-1])
    runs = [command("--copy-weight", "0"), command(), command("--copy-weight", "3")]
    none, default, large = (update[run.model.switch.W_x.bias][1] for run, update in zip(runs, updates, strict=True))
    matched = batches[0].matched.sum() / batches[0].target_mask.sum()
    assert matched > 0.1
    torch.testing.assert_close(torch.cat([default - none, large - none]), -torch.tensor([0.7, 3]) * matched / 4)


def test_the_seed_flag_reaches_the_first_weights_and_the_order(command, monkeypatch):
    order = []
    monkeypatch.setattr(train, "collate", lambda examples: order.append(examples) or collate(examples))
    a, b, c = (command("--seed", seed).model.encoder.W_word.weight for seed in "112")
    assert torch.equal(a, b) and order[0] == order[1]
    assert (a - c).abs().max() > 0.1 and order[0] != order[2]  # one update moves a weight by 0.002 at most


@pytest.mark.parametrize(("copy_weight", "generator_weight"), [(0.7, 1.0), (2.0, 0.5), (0.7, 0.0)])
def test_the_gradient_is_that_of_all_three_terms_clipped(random_run, updates, copy_weight, generator_weight):
    run, examples = random_run(epochs=1, copy_weight=copy_weight, generator_weight=generator_weight)
    batch, weights = collate(examples), [weight for weight in run.model.parameters() if weight.requires_grad]
    output = run.model(batch)
    words, copy = loss_terms(output, batch)
    loss = words + copy_weight * copy + generator_weight * generator_loss(output, batch)
    tokens = batch.target_mask.sum()
    expected = torch.cat([part.flatten() for part in torch.autograd.grad(loss / tokens, weights)])
    curve = list(train.steps(run.model, examples, run.settings))
    got = torch.cat([updates[0][weight][1].flatten() for weight in weights])
    assert expected.norm() > 1
    torch.testing.assert_close(got, expected / expected.norm())
    torch.testing.assert_close(curve, [(words / tokens, copy / tokens)])


@pytest.mark.parametrize("model", ["switch-gpt2", "gpt2", "switch-scratch", "switch-lstm", "lstm-original"])
def test_each_weight_learns_at_the_rate_of_its_group(model, updates):
    run, pairs = tiny.untrained(model, shots=2, epochs=1, schedule=False, learning_rate=0.01, new_learning_rate=0.03)
    train.fit(run, pairs)
    rates = {name: updates[0][weight][0] for name, weight in run.model.named_parameters() if weight in updates[0]}
    expected = {name: 0.01 if name.startswith("generator.gpt2.") else 0.03 for name in run.model.state_dict()}
    if model != "lstm-original":  # which alone learns its embedding
        del expected["generator.embedding.weight" if "lstm" in model else "generator.gpt2.wte.weight"]
    assert rates == expected


@pytest.mark.parametrize(("schedule", "shares"), [(True, [9, 18, *range(18, 0, -1)]), (False, [18] * 20)])
def test_the_rate_rises_for_a_tenth_of_the_updates_and_then_falls(updates, schedule, shares):
    run, pairs = tiny.untrained(shots=3, batch_size=2, epochs=10, schedule=schedule, new_learning_rate=0.03)
    train.fit(run, pairs)
    for weight, full in (run.model.generator.gpt2.ln_f.bias, 0.01), (run.model.switch.W_x.bias, 0.03):
        assert [update[weight][0] for update in updates] == pytest.approx([full * share / 18 for share in shares])


def test_fit_returns_the_losses_of_the_one_loop():
    assert train.steps is train.steps
    (run, pairs), (twin, _) = (tiny.untrained(shots=3, batch_size=2, epochs=2) for _ in range(2))
    losses = train.steps(twin.model, [twin.encode(*pair) for pair in pairs], twin.settings)
    assert train.fit(run, pairs) == [(words.item(), copy.item()) for words, copy in losses]
    assert train.fit(*tiny.untrained("template", shots=3)) == []


@pytest.mark.parametrize(("weight", "culprit"), [("1e39", "loss"), ("1e30", "gradient")])
def test_a_last_update_that_is_not_finite_saves_nothing(flags, refused, weight, culprit):
    error = refused(train.main, *flags, "--copy-weight", weight, "--out", "run")
    assert f"update 1 of 1: the {culprit} is not finite" in error and not Path("run").exists()


def test_a_loss_that_is_not_finite_between_two_looks_stops_training_and_cannot_be_saved():
    run, pairs = tiny.untrained(shots=1, epochs=50)
    updates = train.steps(run.model, [run.encode(*pair) for pair in pairs], run.settings)
    next(updates)
    run.model.switch.W_x.bias.data.fill_(torch.nan)
    next(updates)  # the host has not looked yet
    with pytest.raises(InputError, match="weights are not finite"):
        checkpoint.save(run, "run")
    with pytest.raises(InputError, match="update 2 of 50: the loss is not finite"):
        list(updates)
    assert not list(Path("run").iterdir())


def test_help_says_what_the_default_adds_to_the_paper(capsys):
    with pytest.raises(SystemExit):
        train.main(["--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "not the paper's model" in text and "--recipe paper is the paper's" in text


def test_the_paper_recipe_trains_as_the_paper_says(command, updates):
    """One batch for 12 pairs, one constant rate, every weight but the embedding, and nothing of ours."""
    run = command("--recipe", "paper", "--shots", "12", "--epochs", "2")
    names = {weight: name for name, weight in run.model.named_parameters()}
    assert len(updates) == 2 and {rate for update in updates for rate, _ in update.values()} == {3e-4}
    assert [names[weight] for weight in names if weight not in updates[0]] == ["generator.gpt2.wte.weight"]
    assert run.model.guide is None
    s = run.settings
    assert (s.batch_size, s.copy_weight, s.generator_weight, s.frozen_layers, s.beams) == (40, 0.7, 0, 0, 1)
    assert not (s.recase or s.skip or s.natural or s.shorten or s.constrain or s.priced or s.veto or s.window)


def test_the_control_has_the_same_recipe():
    for shots in 50, 200, 500:
        full = recipes.choose("switch-gpt2", shots=shots)
        assert recipes.choose("gpt2", shots=shots) == replace(full, model="gpt2", copy_weight=0, generator_weight=0)


@pytest.mark.parametrize("domain", ["humans", "books", "songs"])
@pytest.mark.parametrize("model", recipes.MODELS)
def test_every_system_trains_saves_reloads_and_generates(model, domain, tmp_path):
    run, pairs = tiny.untrained(model, domain, shots=16, epochs=4)
    if model != "template":
        losses = list(train.steps(run.model, [run.encode(*pair) for pair in pairs], run.settings))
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
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True}, raising=False)
    assert hardware.precision(torch.device("cpu")) == dtype


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("model", ["switch-gpt2", "switch-lstm"])
def test_mixed_precision_trains_and_decodes(monkeypatch, model, device, dtype):
    monkeypatch.setattr(hardware, "precision", lambda device: dtype)
    run, pairs = tiny.untrained(model, shots=8, epochs=12, ask_generator=True, beams=2)
    losses = list(train.steps(run.model.to(device), [run.encode(*pair) for pair in pairs], run.settings))
    assert losses[-1].words < losses[0].words - 1 and len(run.describe(TABLES[:2])) == 2


@needs_gpu
def test_cuda_gives_the_cpus_sentences(trained, run_folder):
    assert checkpoint.load(run_folder, "cuda").describe(TABLES[:10]) == trained.describe(TABLES[:10])


@needs_gpu
def test_cuda_trains_a_model_that_copies(monkeypatch, tmp_path):
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    run, pairs = tiny.untrained()
    run.model.to("cuda")
    train.fit(run, pairs)
    checkpoint.save(run, tmp_path / "run")
    assert names_copied(run) >= 0.7 and names_copied(checkpoint.load(tmp_path / "run")) >= 0.7


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_cuda_trains_both_stages_of_pivot(monkeypatch, tmp_path, dtype):
    monkeypatch.setattr(hardware, "precision", lambda device: dtype if device.type == "cuda" else torch.float32)
    run, pairs = tiny.untrained("pivot", shots=100, epochs=8)
    run.model.to("cuda")
    train.fit(run, pairs, [sentence for _, sentence in corpus.from_practice("humans").train[100:500]])
    checkpoint.save(run, tmp_path / "run")
    assert names_copied(run) >= 0.5 and names_copied(checkpoint.load(tmp_path / "run", "cpu")) >= 0.5
