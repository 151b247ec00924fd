"""The grid, the results page and the benchmark, on a tiny model."""

import json
import re
import shutil
import subprocess
import zipfile
from copy import deepcopy
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest
import torch

import benchmark
import contest
import evaluate
import grid
import humans_sample
import judge
import ladder
import pointing
import records
import report
import reproduce
import sight
import tiny
import train
from conftest import box_line
from experiment import checkpoint, corpus, decoding, practice, recipes, systems
from gpt2_loader import load

ROOT = Path(__file__).parent.parent


@pytest.fixture
def record(tiny_folder, data_folder):
    """Runs reproduce.py, and returns all its records so far."""

    def call(flags):
        reproduce.main(f"--data {data_folder} --gpt2 {tiny_folder} --results r.jsonl --shots 4 {flags}".split())
        return reproduce.read_records(Path("r.jsonl"))

    return call


def test_the_grid_records_each_cell_once(record, capsys):
    (first,) = record("--epochs 1 --systems lstm")
    old, new = record("--epochs 1 --systems lstm template --keep kept")
    (config,) = Path().rglob("config.json")  # only the run that was asked for is kept
    assert config.parent == Path("kept", "humans-4-0-template")
    capsys.readouterr()
    evaluate.main([str(config.parent), "--json"])
    assert old == first and new["bleu"] == pytest.approx(json.loads(capsys.readouterr().out)["bleu"], abs=1e-4)
    records = record("--epochs 2 --systems lstm")
    assert [each["settings"]["epochs"] for each in records if each["system"] == "lstm"] == [1, 2]


def test_a_cell_is_trained_with_the_settings_that_its_record_states(record):
    (stated,) = record("--systems no-copy-loss --recipe paper --seeds 7 --samples 2 --epochs 2 --keep kept")
    run = checkpoint.read(next(Path("kept").glob("*/config.json")).parent)
    asked = dict(model="switch-gpt2", copy_weight=0, recipe="paper", seed=7, sample=2, epochs=2)
    assert asked.items() <= stated["settings"].items() and stated["settings"] == vars(run.settings)


def test_a_kept_run_is_decoded_with_todays_settings_and_not_trained_again(record, monkeypatch, refused, tiny_folder):
    flags = "--systems switch-gpt2 --epochs 1 --test-size 2 --keep kept"
    (first,) = record(flags)
    assert record(flags) == [first]
    beams = []
    monkeypatch.delattr(train, "fit")
    monkeypatch.setattr(
        decoding, "describe", lambda run, tables: beams.append(run.settings.beams) or ["a"] * len(tables)
    )
    monkeypatch.setitem(recipes.RECIPES, "default", replace(recipes.DEFAULT, beams=7))
    (second,) = record(flags)  # as the first record is no longer of today's settings
    assert set(beams) == {7} and second["training_seconds"] == first["training_seconds"] > 0
    assert Path("kept/humans-4-0-epochs-1/latest-predictions.txt").read_text() == "a\na\n"

    other = shutil.copytree(tiny_folder, "other")
    assert "and other is wanted" in refused(lambda argv: record(f"{flags} --gpt2 {other}"))
    monkeypatch.setitem(recipes.RECIPES, "default", replace(recipes.DEFAULT, hidden=9))
    assert "was trained with hidden=256, and 9 is wanted" in refused(lambda argv: record(f"{flags} --again"))


@pytest.fixture
def archive(server, monkeypatch):
    """Serves an archive in the layout of the authors' sample, whose every sentence tells its line."""
    with zipfile.ZipFile("sample.zip", "w") as made:
        for split, count in ("train", 100), ("valid", 1000):
            pairs = practice.pairs("humans", split, count)
            stem = f"sample_data/humans/original_data/{split}"
            made.writestr(f"{stem}.box", "".join(box_line(table) + "\n" for table, _ in pairs))
            made.writestr(f"{stem}.summary", "".join(f"line {n} of {split} .\n" for n in range(1, count + 1)))
    server.files["/sample_data.zip"] = Path("sample.zip").read_bytes()
    monkeypatch.setenv("FEWSHOT_NLG_DATA_URL", server.url)
    monkeypatch.setattr(humans_sample, "BLOB_ID", subprocess.getoutput("git hash-object sample.zip"))


def test_our_humans_pairs_are_lines_of_one_download(archive, server, refused):
    for _ in range(2):
        humans_sample.main(["data"])
    data = corpus.find("humans", "data")
    splits = (
        [pair.sentence for pair in data.train],
        *([case.references[0] for case in s] for s in (data.valid, data.test)),
    )
    valid = [f"line {n} of valid ." for n in range(1, 801)]
    assert splits == ([f"line {n} of train ." for n in range(1, 101)] + valid[:400], valid[400:500], valid[500:])
    assert server.requests == ["/sample_data.zip"]
    Path("data/humans/original_data/test.box").write_text("mine")
    assert "never overwritten" in refused(humans_sample.main, "data")


def test_a_tables_command_trains_with_no_data_folder_and_leaves_our_records_alone(
    archive, tiny_folder, monkeypatch, capsys
):
    ours = {path: path.read_bytes() for path in [*ROOT.glob("results/*"), ROOT / "README.md"]}
    trained = []
    monkeypatch.setattr(train, "fit", lambda run, *_: trained.append((run.settings.model, run.settings.sample)) or {})
    monkeypatch.setattr(decoding, "write", lambda run, tables: [decoding.Sentence("line 501 of valid .", [])])
    for _ in range(2):
        reproduce.main(["pointer", f"--gpt2={tiny_folder}", "--test-size=1"])
    assert len(trained) == len(set(trained)) == len(records.read_records(Path("runs/records/runs.jsonl"))) == 12
    out, err = capsys.readouterr()
    assert (
        re.search(r"yours +GPT-2 +yes +100.0 ± 0.0 .*\nours +GPT-2 +yes +\d", out) and "so the two will differ" in err
    )
    assert ours == {path: path.read_bytes() for path in ours}


def test_the_grid_never_records_practice_data(refused):
    assert "cannot be reached" in refused(reproduce.main, "--domains", "books", "--results", "r.jsonl")


def test_the_ladder_climbs_from_the_paper_to_the_default(tiny_folder, data_folder, monkeypatch):
    monkeypatch.setitem(recipes.RECIPES, "paper", replace(recipes.PAPER, epochs=1, hidden=8))
    monkeypatch.setattr(judge, "verdicts", lambda cases, *_: [[0.0, 0.9], [0.0, 0.1]])
    monkeypatch.setattr(decoding, "describe", lambda run, tables: seen.append(run.settings) or ["a"] * len(tables))
    seen, flags = [], f"--data {data_folder} --gpt2 {tiny_folder} --shots 2 --valid-size 2 --results r.jsonl".split()
    ladder.main(flags)
    ladder.main(flags)  # which finds nothing left to do
    assert len(set(seen)) == len(seen) == 9 and len([*Path("runs").glob("*/config.json")]) == 7  # two rungs only decode
    assert seen[0] == recipes.choose(recipe="paper", shots=2)
    assert seen[-1] == replace(recipes.choose(shots=2, layers=1), recipe="paper")
    assert [each["not_entailed"] for each in reproduce.read_records(Path("r.jsonl"))] == [50] * 9


def test_how_often_the_pointer_points_right_by_hand(trained):
    run = replace(trained, network=deepcopy(trained.model))
    for weight in [*run.model.attention.W_s.parameters(), *run.model.attention.W_q.parameters(), run.model.guide.W]:
        weight.data.zero_()  # the dual attention is now even, so the token that the table has twice wins
    run.model.guide.b.data = torch.tensor([-9.0, 9.0])  # and the bias goes on to the next place
    figures = pointing.pointing(run, [corpus.Case({"name": "ka lo di", "club": "ka"}, ["ka lo di is ."])])
    assert (figures["dual_attention"], figures["pointer"]) == pytest.approx((100 / 3, 100))


def test_the_four_cases_of_sight(tiny_folder, data_folder):
    sight.main(f"--data {data_folder} --gpt2 {tiny_folder} --shots 2 --test-size 1 --results r.jsonl".split())
    assert len({(each["sight"], each["pointer"]) for each in reproduce.read_records(Path("r.jsonl"))}) == 4
    assert {path.parent.name for path in Path("runs").glob("*/variant.py")} == {"blind-pointer-2", "blind-alone-2"}
    assert checkpoint.read("runs/sighted-alone-2").settings.model == "gpt2"


def test_the_contest_records_each_mechanism_with_and_without_blocking(tiny_folder, data_folder, monkeypatch):
    flags = f"--data {data_folder} --gpt2 {tiny_folder} --shots 4 --epochs 2 --test-size 2 --results r.jsonl"
    flags += " --seeds 0 1 --mechanisms coverage no_switch"
    contest.main(flags.split())
    records = reproduce.read_records(Path("r.jsonl"))
    cases = [("switch", False), ("switch", True), ("coverage", False), ("coverage", True), ("no_switch", False)]
    assert [(each["mechanism"], each["blocking"]) for each in records] == cases
    assert all([seed["seed"] for seed in each["seeds"]] == [0, 1] for each in records)
    monkeypatch.delattr(train, "train")
    contest.main(flags.split())
    assert reproduce.read_records(Path("r.jsonl")) == records


def made_up(cell, bleu, **changes):
    settings = vars(cell.settings()) | changes
    facts = {"name_exact": 75, "repeats": 10}
    return cell._asdict() | {"settings": settings, "bleu": bleu, "facts": facts, "commit": "abc1234"}


def test_the_tables_by_hand():
    full, control = (grid.Cell(system, 50, "basic") for system in ("switch-gpt2", "gpt2"))
    find = grid.Finder(
        [
            *(made_up(cell, 30 + 2 * cell.sample) for cell in grid.three_samples(full)),
            made_up(control, 28, epochs=1),
            made_up(full._replace(system="switch-lstm"), 25),
            made_up(full._replace(system="lstm"), 1, hidden=9),
        ]
    )
    pointer, claims, systems = (grid.TABLES[name](find).markdown() for name in ("pointer", "claims", "systems"))
    assert "| GPT-2 | yes | 32.0 ± 2.0 | 75 ± 0 |" in pointer and "| GPT-2 | no | 28.0 †abc1234 |" in pointer
    assert "| Base + switch + LM | 30.0 (25.7) | not run (36.1) |" in systems
    assert "over 8 more | +5.0 (+10.1) |" in claims
    assert "over 10 BLEU | not run (+12.7) |" in claims  # a marked figure supports no claim


def test_the_papers_recipe_shows_each_seed():
    runs = [made_up(grid.Cell("switch-gpt2", 200, "paper", seed=seed), bleu) for seed, bleu in enumerate([34, 28, 31])]
    runs[0]["facts"] = {"name_exact": 70, "repeats": 12}
    runs[1]["facts"] = {"name_exact": 80, "repeats": 8}
    table = grid.TABLES["paper"](grid.Finder(runs)).markdown()
    assert "| `--recipe paper` | 34.0, 28.0, 31.0 | 31.0 ± 3.0 (36.1) | 75 ± 5 | 10 ± 2 |" in table


@pytest.mark.parametrize(("low", "verdict"), [(-1, "**tie**: +0.0"), (1, "**better**: +2.0"), (-5, "**worse**: -4.0")])
def test_a_mechanism_differs_only_if_its_interval_says_so(low, verdict):
    against = {"difference": low + 1, "interval": [low, low + 2]}
    record = {"mechanism": "copynet", "blocking": True, "seeds": [{"bleu": n} for n in (20, 22, 24)]}
    table = contest.table([record | {"against_switch": against}], is_ours=False).markdown()
    assert "| CopyNet | yes | 22.0 ± 2.0 |" in table and verdict in table


def test_the_ladders_table_by_hand():
    record = {"rung": "Caution", "bleu": 41.26, "not_entailed": 12.0, "training_seconds": 90, "decoding_seconds": 30}
    record |= {"bleu_interval": [39, 43.52], "facts": {"quoted": 4.08}, "pointing": {"dual_attention": 59.4}}
    table = ladder.table([record | {"settings": vars(ladder.settings_of("Caution"))}]).markdown()
    assert "| 8. Caution | `caution` | 41.3 (39.0 to 43.5) | 12 | 4.1 | 59 | 2 |" in table


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_a_page_shows_the_records_and_marks_those_of_other_settings(page, monkeypatch):
    text = page.read_text("utf-8")
    assert "<!-- table: " in text and report.filled(page) == text
    for name, recipe in recipes.RECIPES.items():
        monkeypatch.setitem(recipes.RECIPES, name, replace(recipe, hidden=99))
    assert report.filled(page).count("†") > text.count("†")  # so a changed recipe fails this test


def test_the_readme_has_only_figures_of_todays_settings():
    text = (ROOT / "README.md").read_text("utf-8")
    assert "†" not in text and "| not run" not in text


@pytest.mark.parametrize("page", report.PAGES[:3], ids=lambda page: page.name)
def test_each_table_has_its_command_under_it(page):
    for name, below in re.findall(r"(?s)<!-- table: (\w+) -->.*?<!-- end -->(.{0,200})", page.read_text("utf-8")):
        script = {"mechanisms": "contest.py", "sight": "sight.py", "ladder": "ladder.py"}.get(name)
        assert f"python scripts/{script or f'reproduce.py {name}'}" in below


def test_the_benchmark_by_hand_with_a_scripted_clock(tiny_folder, data_folder, capsys, monkeypatch):
    transformers = pytest.importorskip("transformers")
    seconds, written = cycle([2, 3]), []

    def timed(work, device):
        work()
        return next(seconds)

    def spy(function):
        return lambda *args, **more: written.append(function(*args, **more))

    monkeypatch.setattr(benchmark, "timed", timed)
    monkeypatch.setattr(benchmark, "beam_search", spy(benchmark.beam_search))
    monkeypatch.setattr(transformers.GPT2LMHeadModel, "generate", spy(transformers.GPT2LMHeadModel.generate))
    flags = "--against transformers_matched --rounds 1 --steps 3 --tables 2"
    benchmark.main(f"--data {data_folder} --gpt2 {tiny_folder} {flags}".split())
    report = " ".join(capsys.readouterr().out.split())
    assert "trained, each second ours 6.00 transformers_matched 4.00 ours is 1.5 times" in report  # 12 examples
    assert "with beams, each second ours 1.00 transformers_matched 0.67 ours is 1.5 times" in report
    greedy, theirs, searched, _ = written
    assert [len(ids) for ids in greedy + searched] == [32] * 4
    run = systems.new_run(recipes.choose(layers=1), corpus.find("humans", data_folder).train, *load(tiny_folder))
    longest = max((run.encode(table).context for table, _ in corpus.find("humans", data_folder).test[:2]), key=len)
    assert theirs[-1, :-32].tolist() == longest  # it read our tokens, and wrote as many


def test_the_benchmark_counts_calls_and_operations(data_folder, capsys):
    checkpoint.save(tiny.untrained(shots=4, batch_size=1, window=2)[0], "run")
    benchmark.main(f"--data {data_folder} --counts run --tables 1".split())
    result = json.loads(capsys.readouterr().out)
    assert 0 < result["operations_a_step"] < result["calls_a_table"]


@pytest.mark.parametrize(("shots", "sample"), [(50, 0), (300, 0), (200, 1)])
def test_tuning_uses_no_line_that_was_trained_on(shots, sample):
    data = corpus.from_practice("humans")
    more = {case.references[0] for case in judge.for_tuning(data, shots, sample).valid[len(data.valid) :]}
    assert more == {text for _, text in data.train[200:]} - {text for _, text in data.shots(shots, sample)}
