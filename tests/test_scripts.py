"""The grid, the results page and the benchmark, on a tiny model."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ablate
import reproduce
import tiny
from experiment import checkpoint, corpus, practice

ROOT = Path(__file__).parent.parent


def test_the_grid_records_each_cell_once(tiny_folder, data_folder):
    flags = f"--data {data_folder} --gpt2 {tiny_folder} --epochs 1 --results r.jsonl --shots 4 --systems".split()
    reproduce.main([*flags, "lstm"])
    first = Path("r.jsonl").read_text()
    reproduce.main([*flags, "lstm", "template", "--keep", "kept"])
    old, new = reproduce.read_records(Path("r.jsonl"))
    assert Path("r.jsonl").read_text().startswith(first)
    assert {"rouge_4", "facts", "data_hash", "seconds", "hardware", "commit"} <= {*old} and old["test_size"] == 4
    (scores,) = Path().rglob("scores.json")  # only the run that was asked for is kept
    assert new["bleu"] == pytest.approx(json.loads(scores.read_text())["bleu"], abs=1e-4)
    assert new["table_2"].startswith("andri ibo ( born 3 april 1990 ) is a defender")


def test_a_cell_is_trained_with_the_settings_that_its_record_states(tiny_folder, data_folder):
    cell = "--systems no-copy-loss --recipe paper --shots 5 --seeds 7 --epochs 2"
    reproduce.main(f"--data {data_folder} --gpt2 {tiny_folder} --results r.jsonl --keep kept {cell}".split())
    (record,), (folder,) = reproduce.read_records(Path("r.jsonl")), Path("kept").iterdir()
    run = checkpoint.load(folder)
    trained = vars(run.settings) | vars(run.source)
    asked = dict(domain="humans", model="switch-gpt2", copy_weight=0, recipe="paper", shots=5, seed=7, epochs=2)
    assert {key: trained[key] for key in asked} == asked
    assert {key: record[key] for key in asked} == asked


def test_another_training_length_is_another_cell(tiny_folder, data_folder):
    flags = f"--data {data_folder} --gpt2 {tiny_folder} --results r.jsonl --shots 4 --systems lstm --epochs".split()
    for epochs in "1", "2", "1":
        reproduce.main([*flags, epochs])
    assert [record["epochs"] for record in reproduce.read_records(Path("r.jsonl"))] == [1, 2]


def test_the_grid_never_records_practice_data(refused):
    assert "cannot be reached" in refused(reproduce.main, "--domains", "books", "--results", "r.jsonl")


def test_the_tables_by_hand():
    report = pytest.importorskip("report")
    counts = {"quoted": 1, "unsupported": 1, "name_exact": 1}
    base = dict(domain="humans", copy_weight=0.7, recipe="basic", shots=200, data_hash="a", test_size=9, seconds=1)
    base |= dict(rouge_4=0, facts=counts, gold_facts=counts, table_2="a | b")
    records = [
        base | {"model": "switch-gpt2", "bleu": 99, "data_hash": "other data"},
        *(base | {"model": "switch-gpt2", "bleu": bleu} for bleu in (30, 32, 34)),
        base | {"model": "switch-gpt2", "bleu": 31, "copy_weight": 0},
        base | {"model": "switch-gpt2", "bleu": 20, "copy_weight": 0, "recipe": "paper"},
        base | {"model": "switch-gpt2", "bleu": 42, "recipe": "default", "table_2": "careful"},
        base | {"model": "switch-gpt2", "bleu": 44, "recipe": "default", "caution": 0.0},
        base | {"model": "switch-gpt2", "bleu": 50, "recipe": "default", "unpaired": 1500},
        base | {"model": "pivot", "bleu": 21, "recipe": "default", "unpaired": 70, "domain": "wikibio"},
        base | {"model": "switch-gpt2", "bleu": 45, "recipe": "default", "gpt2": "openai-community/gpt2-medium"},
        base | {"model": "switch-gpt2", "bleu": 41, "recipe": "default", "domain": "books", "split_size": 244},
        base | {"model": "switch-gpt2", "bleu": 38, "recipe": "default", "domain": "songs", "split_size": 11_879},
    ]
    tables = report.tables(records)
    assert "| `switch-gpt2` | not run (25.7) | not run (29.5) | 32.0 ± 2.0 (36.1) | not run (41.7) |" in tables["bleu"]
    assert "over 4 | +4.2 | not run | not run | +1.0 | not run | **no**, +1.0 so far |" in tables["claims"]
    assert "| `--recipe paper --copy-weight 0` | 1 | 20.0 |" in tables["recipes"]
    assert "| The default run | not run | 42.0 |" in tables["headline"] and r"a \| b" in tables["sentences"]
    assert "| `--caution 0` | not run | 44.0 |" in tables["headline"]
    assert "| `switch-gpt2` on GPT-2 medium | 200 | 1 | 45.0 |" in tables["default"]
    assert "| 200 | 41.0 | 0.0 |" in tables["books"] and "| 200 | 38.0 (39.4) | 0.0 (30.1) |" in tables["songs"]
    assert "| `switch-gpt2 --unpaired` | 200 | 1,500 | 50.0 | 0.0 |" in tables["unpaired"]
    assert "| `wikibio` | `pivot` | 200 | 70 | 21.0 (16.8) |" in tables["unpaired"]
    assert tables["unseen_sentences"].count("not run") == 8
    assert tables["default_sentences"].endswith("| 100 | not run |\n| 200 | careful |")


def test_where_the_real_data_has_the_subject_of_table_2(real_data):
    """The results page calls that table unseen at 100 shots and seen at 200."""
    pairs = corpus.find("humans", real_data).train
    assert [line for line, pair in enumerate(pairs, 1) if practice.TABLE_2["name"] in pair.sentence] == [155]


@pytest.mark.parametrize("page", ["README.md", "docs/results.md", "docs/recipe.md"])
def test_the_pages_show_the_records(page):
    report, text = pytest.importorskip("report"), (ROOT / page).read_text("utf-8")
    assert "<!-- table: " in text
    assert report.fill(ROOT / page, reproduce.read_records(ROOT / "results" / "runs.jsonl")) == text


def run_benchmark(tiny_folder, data_folder, capsys, flags):
    pytest.importorskip("transformers")
    pytest.importorskip("benchmark").main(f"--data {data_folder} --gpt2 {tiny_folder} --json {flags}".split())
    return json.loads(capsys.readouterr().out)


def test_the_benchmark_gives_the_matched_contender_our_tokens(tiny_folder, data_folder, capsys):
    result = run_benchmark(tiny_folder, data_folder, capsys, "--rounds 1 --steps 1 --tables 2")
    for task in "train", "decode":
        ours, matched = result[task]["ours"], result[task]["transformers_matched"]
        assert ours["tokens"] == matched["tokens"] and 0.05 < ours["peak_gb"] < 20


def test_the_benchmark_by_hand_with_a_scripted_clock(tiny_folder, data_folder, capsys, monkeypatch):
    benchmark = pytest.importorskip("benchmark")
    seconds = {"ours": 2, "transformers": 10, "transformers_matched": 3}  # for each piece of timed work
    measure = benchmark._measure

    def measure_with_the_script(name, *args):
        monkeypatch.setattr(benchmark, "_timed", lambda work, device: seconds[name])
        return measure(name, *args)

    monkeypatch.setattr(benchmark, "_measure", measure_with_the_script)
    monkeypatch.setattr(benchmark, "ProcessPoolExecutor", lambda *args: ThreadPoolExecutor(1))
    result = run_benchmark(tiny_folder, data_folder, capsys, "--rounds 2 --steps 3 --tables 3")
    assert result["train"]["ours"]["per_second"] == 2  # 3 steps of 4 examples, in 3 times 2 seconds
    assert result["decode"]["ours"]["per_second"] == 1.5  # 3 tables in 2 seconds
    for task in "train", "decode", "search":
        assert (result[f"{task}_speedup"], result[f"{task}_speedup_matched"]) == pytest.approx((5, 1.5))


def test_the_benchmark_counts_calls_operations_and_waits(tiny_folder, data_folder, capsys):
    run, pairs = tiny.untrained(shots=4, batch_size=1, window=2)
    checkpoint.save(run, "run")
    result = run_benchmark(tiny_folder, data_folder, capsys, "--counts run --tables 1")
    assert result["waits_a_step"] == 1 / 20 and 100 < result["operations_a_step"] < 1000 < result["calls_a_table"]


def test_an_ablation_trains_with_its_changes_and_scores_on_validation(tiny_folder, data_folder, monkeypatch, capsys):
    trained = []
    monkeypatch.setattr(ablate.train, "fit", lambda run, pairs, unpaired: trained.append(run.settings))
    ablate.main(f"--data {data_folder} --gpt2 {tiny_folder} --shots 4 epochs=9 recase=false".split())
    assert (trained[0].epochs, trained[0].recase, trained[0].natural) == (9, False, True)
    assert "Scored on all 3 valid tables" in capsys.readouterr().out


@pytest.mark.parametrize("change", ["epoch=3", "epochs=true", "epochs=three", "epochs"])
def test_an_ablation_refuses_what_is_no_setting(refused, change):
    assert change in refused(ablate.main, change)


@pytest.mark.parametrize(("shots", "first"), [(50, 200), (300, 300)])
def test_tuning_uses_no_line_that_was_trained_on(shots, first):
    data = corpus.from_practice("humans")
    assert data.for_tuning(shots).valid == data.valid + [(table, [text]) for table, text in data.train[first:]]
