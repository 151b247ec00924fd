"""train.py, evaluate.py and generate.py, as a user runs them."""

import csv
import errno
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import pytest
import torch

import evaluate
import generate
import tiny
import train
from experiment import checkpoint, corpus, practice, scoring
from experiment.run import Reviewed, Run
from gpt2 import GPT2

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
PEOPLE, SAVED = FIXTURES / "inputs/people.csv", FIXTURES / "inputs/saved"
PUBLIC = FIXTURES / "inputs/public"
PRODUCTS = ROOT / "examples/products/train.csv"
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def call(capsys):
    def run(main, *argv):
        capsys.readouterr()
        main([str(arg) for arg in argv])
        return capsys.readouterr()

    return run


@pytest.fixture
def quick(tiny_folder):
    return "--gpt2", tiny_folder, "--epochs", 1, "--shots", 8, "--test-size", 3, "--device", "cpu"


def pairs_file(count=30):
    rows = [{"Sentence": text.title(), **table} for table, text in practice.pairs("books", "train", count)]
    Path("mine.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "--pairs", "mine.jsonl", "--text-column", "sentence"


def test_a_run_from_a_data_folder(call, quick, data_folder, monkeypatch):
    monkeypatch.setenv("FEWSHOT_NLG_DATA", str(data_folder))
    out, err = call(train.main, *quick, "--out", "run")
    assert "the first 3 of 4 test tables" in out and str(data_folder) in out and "Automatic" in out
    assert out.count("model: ") == 3 and re.search("left +word loss .* copy loss", err)
    files = ["config.json", "losses.json", "model.safetensors", "predictions.txt", "scores.json", "vocab.json"]
    assert sorted(path.name for path in Path("run").iterdir()) == files
    monkeypatch.delenv("FEWSHOT_NLG_DATA")
    scores = json.loads(Path("run/scores.json").read_text())
    assert json.loads(call(evaluate.main, "run", "--test-size", 3, "--json", "--device", "cpu").out) == scores
    described = call(generate.main, "run", data_folder / "humans/original_data/test.box", "--device", "cpu").out
    assert described.splitlines()[:3] == Path("run/predictions.txt").read_text("utf-8").splitlines()


def test_the_papers_figure_is_shown_for_real_data_only(call, tiny_folder, data_folder):
    template = "--gpt2", tiny_folder, "--model", "template", "--shots", 5
    assert "The paper reports BLEU-4 16.3 and ROUGE-4 5.1" in call(train.main, *template, "--data", data_folder).out
    out, err = call(train.main, *template, "--out", "run")
    assert "PRACTICE DATA" in err.splitlines()[-1] and "not comparable" in out and "16.3" not in out
    assert json.loads(Path("run/scores.json").read_text())["practice"] is True


def test_a_run_on_real_data_is_never_scored_on_practice_data(call, refused, quick, data_folder):
    call(train.main, *quick, "--data", data_folder, "--out", "run")
    data_folder.rename("moved")
    assert "--data" in refused(evaluate.main, "run")
    assert "all 3 valid tables" in call(evaluate.main, "run", "--data", "moved", "--split", "valid").out


def test_the_paper_recipe(call, quick):
    call(train.main, *quick, "--recipe", "paper", "--shots", 45, "--out", "run")
    run = checkpoint.load("run")
    assert (run.settings.batch_size, run.settings.beams, run.model.guide) == (40, 1, None)


def test_a_users_pairs(call, quick):
    out, err = call(train.main, *quick, *pairs_file(), "--out", "run")
    assert "3 tables are held out" in err and "paper" not in out
    Path("more.csv").write_text("name,sentence\nAl,Al is.\nBo,Bo is.\nAl,Al was.\n")
    assert json.loads(call(evaluate.main, "run", "--pairs", "more.csv", "--json").out)["test_size"] == 2
    with_sentences = call(generate.main, "run", "more.csv")
    Path("more.csv").write_text("name\nAl\nBo\nAl\n")
    assert with_sentences.out == call(generate.main, "run", "more.csv").out and "warning" not in with_sentences.err


def test_the_held_out_rows_and_the_loss_curve_are_kept(call, quick, monkeypatch):
    curve, fit = [], train.fit
    monkeypatch.setattr(train, "fit", lambda *args: curve.extend(fit(*args)) or curve)
    call(train.main, *quick, "--pairs", PRODUCTS, "--text-column", "Description", "--out", "run")
    header, *rows = csv.reader(PRODUCTS.read_text("utf-8").splitlines())
    titles, *held_out = sheet("run/held-out.csv")
    assert titles == [*header, "sentence", "check"] and [row[:-2] for row in held_out] == rows[9::10]
    predictions = Path("run/predictions.txt").read_text("utf-8").splitlines()
    assert [row[-2].lstrip("'") for row in held_out[:3]] == [line.lstrip("'") for line in predictions]
    losses = json.loads(Path("run/losses.json").read_text())
    assert curve and list(zip(losses["words"], losses["copy"], strict=True)) == curve


def test_a_column_that_the_recipe_does_not_read_is_named(call, quick):
    rows = [f"n{i},{'unquoted ' * 40},n{i} is a book.\n" for i in range(12)]
    Path("p.csv").write_text("name,shelf,text\n" + "".join(rows))
    assert "are not read: shelf" in call(train.main, *quick, "--pairs", "p.csv", "--recipe", "basic").err


def test_a_deeper_gpt2_gets_its_own_settings(call, monkeypatch):
    deep = GPT2(replace(tiny.gpt2().config, n_layer=14))
    monkeypatch.setattr(train.gpt2_loader, "load", lambda source: (deep, tiny.tokenizer()))
    call(train.main, "--epochs", 1, *pairs_file(4), "--all", "--out", "run")
    assert checkpoint.load("run").settings.frozen_layers == 7


def test_all_trains_on_every_row_and_scores_none(call, refused, tiny_folder):
    flags = "--gpt2", tiny_folder, "--epochs", 1, "--all"
    assert "BLEU" not in call(train.main, *flags, *pairs_file(12), "--out", "run").out
    assert checkpoint.read_source("run").shots == 12 and not Path("run/scores.json").exists()
    assert "was trained on every row" in refused(evaluate.main, "run")
    assert "goes with --pairs" in refused(train.main, *flags)


def test_bad_flags_and_data_are_refused_before_gpt2_loads(refused, data_folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(train.gpt2_loader, "load", pytest.fail)
    data, folder = ("--data", data_folder), data_folder / "humans" / "original_data"
    assert "--shots is 13, but there are 12" in refused(train.main, *data, "--shots", 13)
    assert "unknown domain 'cats'" in refused(train.main, "--domain", "cats")
    assert "Domains here: humans" in refused(train.main, *data, "--domain", "books")
    assert "nowhere: no such data folder" in refused(train.main, "--data", "nowhere")
    assert "--device cuda: PyTorch finds no such GPU" in refused(train.main, "--device", "cuda")
    assert "above 0" in refused(train.main, "--shots", 0) and "0 or more" in refused(train.main, "--copy-weight", "nan")
    assert "cannot be written" in refused(train.main, "--out", folder / "test.box" / "run")
    assert "Give --text-column one of: sentence, name" in refused(train.main, *pairs_file()[:2])
    assert "patterns only for" in refused(train.main, *pairs_file(), "--model", "template")
    (folder / "test.summary").write_text("one sentence\n")
    assert re.search("test.box has 4 tables and .*test.summary has 1", refused(train.main, *data))
    (folder / "test.box").write_text("name_1:al\toops\n")
    assert "test.box, line 1, item 2: 'oops'" in refused(train.main, *data)


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: bytearray(2**60)])
def test_running_out_of_memory(refused, quick, monkeypatch, allocate):
    monkeypatch.setattr(train, "loss_terms", lambda *args: allocate())
    assert "the computer ran out of memory" in refused(train.main, *quick)


def test_running_out_of_gpu_memory(refused, quick, monkeypatch):
    def fail(*args):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(train, "loss_terms", fail)
    assert "the GPU ran out of memory" in refused(train.main, *quick)


def test_a_loss_that_is_not_finite_saves_nothing(refused, quick):
    assert "not finite" in refused(train.main, *quick, "--copy-weight", "1e39", "--out", "run")
    assert not Path("run").exists()


def test_an_empty_argument_is_not_the_default(refused, quick, run_folder):
    for flag in "--pairs", "--data", "--out", "--gpt2":
        assert f"{flag[2:]} is empty" in refused(train.main, *quick, flag, "")
    assert "against is empty" in refused(evaluate.main, run_folder, "--against", "")
    assert "out is empty" in refused(generate.main, run_folder, PEOPLE, "--out", "")


def test_a_run_is_never_overwritten(call, refused, quick):
    call(train.main, *quick)
    (first,) = Path("runs").iterdir()
    saved = {path: path.read_bytes() for path in first.iterdir()}
    assert "never overwritten" in refused(train.main, *quick, "--out", first, "--seed", 1)
    call(train.main, *quick, "--seed", 1)
    assert Path(f"{first}-2", "scores.json").exists() and saved == {path: path.read_bytes() for path in first.iterdir()}


@pytest.mark.parametrize(("module", "meet_at"), [(checkpoint, "_write"), (Path, "touch")], ids=["write", "claim"])
def test_runs_that_save_in_one_folder_at_once_all_survive(trained, monkeypatch, module, meet_at):
    together, step = Barrier(3, timeout=60), getattr(module, meet_at)

    def meet_and_go_on(*args, **options):
        if any(str(arg).startswith("run") for arg in args if isinstance(arg, Path)):  # the first try
            together.wait()
        step(*args, **options)

    monkeypatch.setattr(module, meet_at, meet_and_go_on)
    runs = [replace(trained, settings=replace(trained.settings, seed=seed)) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        saved = list(pool.map(lambda run: checkpoint.save_in_first_free(run, Path("run")), runs))
    assert sorted(folder.name for folder in saved) == ["run", "run-2", "run-3"]
    assert [checkpoint.load(folder).settings.seed for folder in saved] == [0, 1, 2]
    assert not list(Path().glob("run*/.*"))


def test_a_folder_taken_during_training(call, quick, run_folder, monkeypatch):
    monkeypatch.setattr(train, "fit", lambda *args: shutil.copytree(run_folder, "run") and [])
    err = call(train.main, *quick, "--out", "run").err
    assert "another run has taken run" in err and Path("run-2/scores.json").exists()
    assert Path("run/config.json").read_bytes() == (run_folder / "config.json").read_bytes()


@posix
def test_sigterm_while_saving_leaves_nothing(call, quick, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        call(train.main, *quick, "--out", "run")
    assert not list(Path("run").iterdir()) and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@posix
def test_a_run_killed_while_saving_does_not_block_its_folder(call, quick):
    killed = "import os, sys, train; os.fsync = lambda _: os.kill(os.getpid(), 9); train.main(sys.argv[1:])"
    argv = [*map(str, quick), "--out", "run"]
    done = subprocess.run([sys.executable, "-c", killed, *argv], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.returncode == -9 and list(Path("run").glob(".*"))
    call(train.main, *argv)
    assert Path("run/scores.json").exists() and not list(Path("run").glob(".*"))


@posix
@pytest.mark.parametrize("script", ["train.py", "evaluate.py", "generate.py"])
def test_ctrl_c_while_torch_loads(script):
    Path("torch.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    done = subprocess.run(
        [sys.executable, ROOT / script, "--help"],
        env=os.environ | {"PYTHONPATH": "."},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore it
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (130, b"interrupted\n")


def interrupt(*args):
    raise KeyboardInterrupt


def test_ctrl_c_while_scoring_keeps_the_model(call, quick, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(scoring, "score", interrupt)
        call(train.main, *quick, "--out", "run")
    assert not Path("run/scores.json").exists() and "BLEU-4" in call(evaluate.main, "run", "--test-size", 2).out


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("at", [1, 2, 3])
def test_a_failure_while_saving_leaves_nothing(call, quick, monkeypatch, capsys, fault, at):
    calls = iter(range(1, 9))

    def fsync(descriptor):
        if next(calls) == at:
            raise fault

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(SystemExit):
        call(train.main, *quick, "--out", "run")
    assert not list(Path("run").iterdir())
    assert re.search("interrupted|error: run.*No space left", capsys.readouterr().err)


def test_a_disk_that_is_already_full_is_refused_before_training(refused, quick, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr(train, "fit", pytest.fail)
    assert "0 MB free" in refused(train.main, *quick)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "model.safetensors"])
@pytest.mark.parametrize("damage", ["delete", "cut"])
def test_a_damaged_run(refused, run_folder, name, damage):
    path = shutil.copytree(run_folder, Path("run")) / name
    path.unlink() if damage == "delete" else path.write_bytes(path.read_bytes()[:-40])
    assert name in refused(generate.main, "run", PEOPLE)
    assert name in refused(evaluate.main, "run")


def test_damage_that_leaves_a_file_readable_fails_its_checksum(refused, run_folder):
    with (shutil.copytree(run_folder, Path("run")) / "model.safetensors").open("rb+") as weights:
        weights.seek(-100_000, os.SEEK_END)
        weights.write(bytes(65_536))
    assert "model.safetensors: damaged, its checksum" in refused(generate.main, "run", PEOPLE)
    vocabulary = shutil.copytree(run_folder, Path("other")) / "vocab.json"
    vocabulary.write_text(vocabulary.read_text().replace('born"', 'bqrn"'))
    assert "vocab.json: damaged, its checksum" in refused(generate.main, "other", PEOPLE)


def test_a_newer_format_and_every_damaged_setting(refused, run_folder):
    path = shutil.copytree(run_folder, Path("run")) / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"format": checkpoint.FORMAT + 1}))
    assert f"and this version reads up to {checkpoint.FORMAT}" in refused(evaluate.main, "run")
    for section in "settings", "data", "style", "habits", "gpt2":
        for key in config[section]:
            path.write_text(json.dumps(config | {section: config[section] | {key: [None]}}))
            assert re.search(f"config.json.*{key}", refused(generate.main, "run", PEOPLE))


def test_a_run_of_format_1_gives_the_same_sentences(call):
    """The fixture was written by the first release. Never rewrite it: add a migration."""
    folder = FIXTURES / "run-format-1"
    out = call(generate.main, folder, FIXTURES / "run-format-1.jsonl", "--device", "cpu").out
    assert out == (folder / "predictions.txt").read_text() and checkpoint.load(folder).source.domain == "humans"


def test_every_sample_file_gives_the_same_sentences(call, run_folder):
    people = call(generate.main, run_folder, PEOPLE)
    assert len(people.out.splitlines()) == 4
    assert people.err.count("warning") == 1 and "misused: nationality, known for" in people.err
    for path in [*(FIXTURES / "inputs").rglob("same-*"), SAVED / "gold-text.csv"]:
        assert call(generate.main, run_folder, path).out == people.out


def test_line_n_belongs_to_row_n(call, run_folder, monkeypatch):
    first, *others = call(generate.main, run_folder, PEOPLE).out.splitlines()
    out, err = call(generate.main, run_folder, SAVED / "null-record.jsonl")
    assert out.splitlines() == [first, "", *others] and "1 of 5 tables are empty" in err
    monkeypatch.setattr(generate, "_PART", 1)  # as a file too large to hold at once
    assert call(generate.main, run_folder, SAVED / "empty-record.jsonl").out == out


def test_sentences_under_another_header_are_not_facts(run_folder, monkeypatch, capsys):
    monkeypatch.setattr(Run, "describe", lambda run, tables, force: [" ".join(table) for table in tables])
    record = {"name": "Al", "Reference": "Al is a poet.", "description": "poet", "sentence 2": "Al", "check": "x"}
    record |= dict.fromkeys(["texture", "preferred use", "context", "target market"], "It is rough to the touch.")
    kept = "name description texture preferred use context target market"
    assert generate.describe(run_folder, [record]) == [kept]
    assert "are not read: reference, sentence 2, check" in capsys.readouterr().err


def test_a_missing_header_that_looks_like_words_gets_a_warning(call, run_folder):
    Path("t.csv").write_text("Al,poet\nBo,chemist\n")
    assert "Is the header missing" in call(generate.main, run_folder, "t.csv").err


def test_a_table_on_its_side_is_named_so(call, run_folder):
    assert "on its side" in call(generate.main, run_folder, PUBLIC / "09-transposed.csv").err


def sheet(path, separator=","):
    raw = Path(path).read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(raw.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_the_sheet_has_the_users_rows_with_sentences_and_checks(call, run_folder, trained):
    out, err = call(generate.main, run_folder, PEOPLE, "--out", "new/out.csv", "--device", "cpu")
    header, *rows = csv.reader(PEOPLE.read_text("utf-8").splitlines())
    reviews = trained.review([dict(zip(header, row, strict=True)) for row in rows])
    expected = [[*row, *review] for row, review in zip(rows, reviews, strict=True)]
    assert sheet("new/out.csv") == [[*header, "sentence", "check"], *expected] and not out
    assert [review.sentence for review in reviews] == call(generate.main, run_folder, PEOPLE).out.splitlines()
    assert f"{len([review for review in reviews if review.check])} of 4 rows are doubtful" in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("text", "out", "expected"),
    [
        (
            'Name;Check;Sentence\nÞóra;1,5;"a\nb"\nNA;NA;\n',
            "o.csv",
            'Name;Check;Sentence;sentence 2;check 2\r\nÞóra;1,5;"a\nb";Þóra;\r\nNA;NA;;;the row is empty\r\n',
        ),
        (
            "name,=A1\n=1+1,-5\n@x,-5 cm\n+x,-\n-x,\n",
            "o.csv",
            "name,'=A1,sentence,check\r\n'=1+1,-5,'=1+1,\r\n'@x,'-5 cm,'@x,\r\n'+x,-,'+x,\r\n'-x,,'-x,\r\n",
        ),
        (
            '{"name": "Al", "a": null, "b": {"c": [1.80, true]}}\n{"d": "x", "name": "Bo"}',
            "o.csv",
            'name,a,b c,d,sentence,check\r\nAl,,"1.80, true",,Al,\r\nBo,,,x,Bo,\r\n',
        ),
        (
            "name_1:al\tbirth_date_1:1\tbirth_date_2:may\n",
            "o.csv",
            "name,birth_date,sentence,check\r\nal,1 may,al,\r\n",
        ),
        (",name,a\n0,Al\n", "o.TSV", "\tname\ta\tsentence\tcheck\r\n0\tAl\t\tAl\t\r\n"),
    ],
    ids=["own columns", "formulas", "json", "box", "tabs"],
)
def test_sheets_worked_by_hand(call, run_folder, monkeypatch, text, out, expected):
    monkeypatch.setattr(Run, "review", lambda run, tables, force: [Reviewed(table["name"], "") for table in tables])
    monkeypatch.setattr(generate, "_PART", 1)
    Path("in").write_text(text, encoding="utf-8")
    call(generate.main, run_folder, "in", "--out", out)
    assert Path(out).read_bytes() == expected.encode("utf-8-sig")


def test_review_from_python_gives_what_the_sheet_has(call, run_folder):
    records = [{"Name": "Kalo Dimu", "text": "Kalo is."}, {}, {"name": "Bo", "Position": "defender"}]
    Path("t.json").write_text(json.dumps(records))
    call(generate.main, run_folder, "t.json", "--out", "o.csv")
    header, *rows = sheet("o.csv")
    reviews = generate.load(run_folder).review(records)
    assert reviews == [tuple(row[-2:]) for row in rows] and reviews[1] == ("", "the row is empty")
    assert header == ["Name", "text", "Position", "sentence", "check"]
    assert call(generate.main, run_folder, "o.csv").out.splitlines() == [review.sentence for review in reviews]


def test_an_ignored_column_is_remembered_and_stays_in_the_sheet(call, refused, quick, monkeypatch):
    Path("p.csv").write_text("name,SKU,text\n" + "".join(f"n{i},k{i},n{i} is.\n" for i in range(12)))
    call(train.main, *quick, "--pairs", "p.csv", "--ignore", "sku", "--out", "run")
    call(train.main, *quick, "--pairs", "p.csv", "--out", "whole")
    assert sheet("run/held-out.csv")[1][:2] == ["n9", "k9"]
    assert "Name whole first" in refused(evaluate.main, "run", "--against", "whole")
    read = []
    monkeypatch.setattr(Run, "describe", lambda run, tables, *_: read.extend(tables) or ["x"] * len(tables))
    assert "warning" not in call(generate.main, "run", "p.csv").err + call(evaluate.main, "run").err
    call(evaluate.main, "run", "--pairs", "p.csv")
    assert {tuple(table) for table in read} == {("name",)}
    call(evaluate.main, "whole", "--against", "run")
    assert read[-2:] == [{"name": "n9", "sku": "k9"}, {"name": "n9"}]


def test_a_file_is_never_overwritten(refused, run_folder, trained, monkeypatch):
    def load_while_the_file_appears(*args):
        Path("o.csv").write_text("mine")
        return trained

    monkeypatch.setattr(checkpoint, "load", load_while_the_file_appears)
    assert "o.csv: cannot be written" in refused(generate.main, run_folder, PEOPLE, "--out", "o.csv")
    monkeypatch.setattr(checkpoint, "load", pytest.fail)
    assert "never overwritten" in refused(generate.main, run_folder, PEOPLE, "--out", "o.csv")
    assert "not a folder" in refused(generate.main, run_folder, PEOPLE, "--out", "o.csv/o.csv")
    assert "takes a .csv" in refused(generate.main, run_folder, PEOPLE, "--out", "o.xlsx")
    assert os.listdir() == ["o.csv"] and Path("o.csv").read_text() == "mine"


def test_explain_writes_a_page(call, refused, run_folder):
    Path("t.csv").write_text("name,position\nkalo dimu,defender\nbo,<script>alert</script>\n")
    assert not call(generate.main, run_folder, "t.csv", "--explain", "--out", "t.html").out
    page = Path("t.html").read_text("utf-8")
    assert page.lower().startswith("<!doctype html") and "defender" in page and "<script>alert" not in page
    assert "never overwritten" in refused(generate.main, run_folder, "t.csv", "--explain", "--out", "t.html")


def test_a_broken_file_is_refused_before_the_model_loads(refused, run_folder, monkeypatch):
    monkeypatch.setattr(checkpoint, "load", pytest.fail)
    broken = FIXTURES / "inputs/error-extra-cell.csv"
    assert "line 3" in refused(generate.main, run_folder, broken)
    assert "line 3" in refused(evaluate.main, run_folder, "--pairs", broken)


def test_python_and_standard_input_agree(run_folder):
    table = {"Name": "Kalo Dimu", "Birth_Date": "3 May 1971", "height": None}
    command = [sys.executable, ROOT / "generate.py", run_folder, "-"]
    done = subprocess.run(command, input=json.dumps(table), capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == generate.describe(run_folder, [table]) and done.stdout.startswith("kalo dimu")


def test_a_run_is_loaded_once_and_asked_many_times(run_folder):
    tables = [{"Name": "Kalo Dimu"}, {"Name": "Bira Tesu", "Position": "defender"}]
    expected = generate.describe(run_folder, tables)
    loaded = generate.load(shutil.copytree(run_folder, "run"), device="cpu")
    shutil.rmtree("run")
    assert [loaded.describe([table])[0] for table in tables] == loaded.describe(tables) == expected
    assert expected[0] != expected[1]


def test_long_tables_get_one_warning(call, run_folder):
    Path("t.csv").write_text("name,height\n" + f"al,{'cm ' * 2000}\n" * 2 + "bo,1\n")
    out, err = call(generate.main, run_folder, "t.csv")
    assert len(out.splitlines()) == 3 and err.count("warning") == 1 and "2 of 3 tables are longer than 300" in err


@pytest.mark.parametrize("flags", [["--force", "1"], ["--explain"]])
def test_a_table_cannot_steer_the_terminal(call, run_folder, flags):
    Path("t.json").write_text(json.dumps({"name": "\x1b\x1b\x1b", "\x1b[31m": "\x1b"}))
    out, err = call(generate.main, run_folder, "t.json", *flags)
    assert "\x1b" not in out + err and "\\x1b" in out and "\\x1b" in err


def test_explain_prints_a_row_for_each_token(call, run_folder):
    Path("t.csv").write_text("name,position\nkalo dimu,defender\n")
    lines = call(generate.main, run_folder, "t.csv", "--explain").out.splitlines()
    assert lines[0].startswith("[kalo dimu]") and lines[1].split()[:3] == ["token", "p_copy", "share"]
    assert re.match(r"  ' ka' +[01]\.\d\d +[01]\.\d\d +name: ka ", lines[2])


def test_explain_invents_no_sentence_for_an_empty_table(call, run_folder):
    Path("t.json").write_text('[{}, {"name": "kalo dimu"}]')
    out = call(generate.main, run_folder, "t.json", "--explain").out
    assert out.count("p_copy") == 1 and out.startswith("\n\n[kalo")


def test_scoring_files(call, refused):
    Path("h").write_text("ann lee is a welsh poet\r\n\r\n", encoding="utf-16", newline="")
    Path("r").write_text("ann lee is a welsh poet\n" * 2 + "\n")
    scores = json.loads(
        call(evaluate.main, "--hypotheses", "h", "--references", "r", "r", "--json", "--against", "r").out
    )
    assert [scores[key] for key in ("bleu", "multi_bleu", "rouge_4")] == pytest.approx([36.7879, 36.7879, 50], abs=1e-3)
    assert scores["against"]["difference"] == pytest.approx(36.7879 - 100, abs=1e-3)
    assert "h, line 2: the reference is empty" in refused(evaluate.main, "--hypotheses", "r", "--references", "h")
    Path("h").write_text("one line\n")
    assert "h has 1 lines and r has 3" in refused(evaluate.main, "--hypotheses", "h", "--references", "r")


@pytest.mark.parametrize("name", ["refs-tabs.txt", "refs-blocks.txt"])
def test_several_references_in_one_file(call, name):
    out = call(evaluate.main, "--hypotheses", SAVED / "hyp.txt", "--references", SAVED / name, "--json").out
    assert (json.loads(out)["bleu"], json.loads(out)["test_size"]) == (pytest.approx(100), 4)


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda lines: json.dumps({"predictions": [[line] for line in lines]}, indent=1),
        lambda lines: "".join(json.dumps(line) + "\n" for line in lines),
        lambda lines: "".join(json.dumps({"text": line}) + "\n" for line in lines),
    ],
    ids=["list", "nested", "lines", "records"],
)
def test_json_is_not_scored_as_text(call, write):
    for name in "hypotheses", "references":
        Path(name).write_text(write((PUBLIC / f"12-{name}.txt").read_text().splitlines()))
    for references in "references", PUBLIC / "12-references.json":
        scores = json.loads(call(evaluate.main, "--hypotheses", "hypotheses", "--references", references, "--json").out)
        assert (scores["test_size"], scores["bleu"]) == (3, pytest.approx(11.94, abs=0.005))


def test_json_that_is_no_list_of_sentences(call, refused):
    Path("h").write_text("[al] is a welsh poet\n")
    Path("r").write_text('[["bo", "[al] is a welsh poet"]]')
    assert "100.0" in call(evaluate.main, "--hypotheses", "h", "--references", "r").out
    assert "r, item 1: this JSON is not one sentence" in refused(
        evaluate.main, "--hypotheses", "r", "--references", "h"
    )
    for text, cause in ('{"id": 1, "text": "a"}', "not one sentence"), ('["a",\n"b"', "not valid JSON"):
        Path("r").write_text(text)
        assert cause in refused(evaluate.main, "--hypotheses", "h", "--references", "r")
    assert "header of a CSV file" in refused(evaluate.main, "--hypotheses", PEOPLE, "--references", PEOPLE)


@pytest.mark.parametrize(("count", "p_value"), [(1, None), (9, None), (10, pytest.approx(2 / 1001))])
def test_a_handful_of_sentences_gives_no_p_value(call, count, p_value):
    Path("h").write_text("ann lee is a poet\n" * count)
    Path("r").write_text("ann lee is a welsh poet\n" * count)
    flags = "--hypotheses", "r", "--references", "r", "--against", "h"
    assert json.loads(call(evaluate.main, *flags, "--json").out)["against"]["p_value"] == p_value
    assert ("too few tables" in call(evaluate.main, *flags).out) == (count < 10)


def test_scoring_tables_that_were_trained_on_says_how_many(call, tiny_folder, monkeypatch):
    monkeypatch.setattr(train, "fit", lambda *args: [])
    monkeypatch.setattr(Run, "describe", lambda run, tables, *_: ["A poet."] * len(tables))
    shutil.copy(PUBLIC / "13-seen-train.csv", "p.csv")
    call(train.main, "--gpt2", tiny_folder, "--pairs", "p.csv", "--all", "--out", "all")
    call(train.main, "--gpt2", tiny_folder, "--pairs", "p.csv", "--out", "most")
    test = "--pairs", PUBLIC / "13-seen-test.csv"
    assert "trained on 3 of the 5 tables" in call(evaluate.main, "all", *test).err
    out, err = call(evaluate.main, "most", "--against", "all", "--json")
    assert (json.loads(out)["trained_on"], json.loads(out)["against"]["trained_on"]) == (0, 1)
    assert "all was trained on 1 of the 1 tables" in err
    config = json.loads(Path("all/config.json").read_text())
    assert "Venmark" not in str(config["data"])
    config["data"]["fingerprints"] = []  # as in an older run
    Path("all/config.json").write_text(json.dumps(config))
    assert "trained on 3 of the 5 tables" in call(evaluate.main, "all", *test).err
    Path("p.csv").unlink()
    assert "may have been trained on" in call(evaluate.main, "all", *test).err


def test_parent_sets_punctuation_apart_in_a_users_text(trained, monkeypatch):
    run = replace(trained, style=replace(trained.style, lower=False, tokenised=False))
    monkeypatch.setattr(Run, "describe", lambda run, tables: ["Fenn Mug weighs 0.2 kg."])
    case = corpus.Case({"name": "Fenn Mug", "weight": "0.2 kg"}, ["Fenn Mug weighs 0.2 kg, they say."])
    scores, _ = scoring.score(run, corpus.Corpus("pairs", "", "", [], [], [case]))
    precision = 100 * (1 * 4.5 / 5 * (3 + 2 / 3) / 4 * 2.5 / 3) ** 0.25  # only the n-grams of "kg ." are not the gold's
    assert scores["parent"]["precision"] == pytest.approx(precision)
    assert f"precision {precision:.1f}" in scoring.report(scores)
    del scores["parent"]  # as older runs saved them
    assert "PARENT" not in scoring.report(scores)


def test_runs_of_different_styles_are_not_compared(refused, trained, run_folder):
    checkpoint.save(replace(trained, style=replace(trained.style, lower=False)), "cased")
    assert "different styles" in refused(evaluate.main, run_folder, "--against", "cased", "--test-size", 2)
    assert "different styles" in refused(evaluate.main, "cased", "--against", run_folder, "--test-size", 2)


def test_names_survive_a_windows_code_page(run_folder):
    table = json.dumps({"name": "Zoë 北京", "北京": "x"}).encode()
    command = [sys.executable, ROOT / "generate.py", run_folder, "--explain"]
    done = subprocess.run(command, input=table, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and "misused: 北京" in done.stderr.decode() and "p_copy" in done.stdout.decode()


def test_two_runs_are_compared_in_pairs(call, quick, run_folder):
    call(train.main, *quick, "--out", "poor")
    scores = json.loads(call(evaluate.main, run_folder, "--against", "poor", "--test-size", 10, "--json").out)
    assert scores["against"]["interval"][0] > 10


def test_imports_stay_light():
    check = (
        "import sys, bleu, rouge, parent; assert 'torch' not in sys.modules; import train, evaluate, generate;"
        "assert not {'matplotlib', 'IPython', 'transformers', 'sacrebleu'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
