"""train.py, evaluate.py and generate.py, as a user runs them."""

import errno
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import checkpoint
import evaluate
import generate
import practice
import scoring
import train
import training

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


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
    files = ["config.json", "model.safetensors", "predictions.txt", "scores.json", "vocab.json"]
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
    assert "PRACTICE DATA" in err and "not comparable" in out and "16.3" not in out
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


def test_running_out_of_gpu_memory(refused, quick, monkeypatch):
    def fail(*args):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(training, "loss_terms", fail)
    assert "the GPU ran out of memory" in refused(train.main, *quick)


def test_a_run_is_never_overwritten(call, refused, quick):
    call(train.main, *quick)
    (first,) = Path("runs").iterdir()
    saved = {path: path.read_bytes() for path in first.iterdir()}
    assert "never overwritten" in refused(train.main, *quick, "--out", first, "--seed", 1)
    call(train.main, *quick, "--seed", 1)
    assert Path(f"{first}-2", "scores.json").exists() and saved == {path: path.read_bytes() for path in first.iterdir()}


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
    monkeypatch.setattr(training, "fit", pytest.fail)
    assert "0 MB free" in refused(train.main, *quick)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "model.safetensors"])
@pytest.mark.parametrize("damage", ["delete", "cut"])
def test_a_damaged_run(refused, run_folder, name, damage):
    path = shutil.copytree(run_folder, Path("run")) / name
    path.unlink() if damage == "delete" else path.write_bytes(path.read_bytes()[:-40])
    assert name in refused(generate.main, "run", FIXTURES / "inputs/people.csv")
    assert name in refused(evaluate.main, "run")


def test_a_newer_format_and_every_damaged_setting(refused, run_folder):
    path = shutil.copytree(run_folder, Path("run")) / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"format": 3}))
    assert "has format 3, and this version reads up to 2" in refused(evaluate.main, "run")
    for section in "settings", "data", "style", "gpt2":
        for key in config[section]:
            path.write_text(json.dumps(config | {section: config[section] | {key: [None]}}))
            assert re.search(f"config.json.*{key}", refused(generate.main, "run", FIXTURES / "inputs/people.csv"))


def test_a_run_of_format_1_gives_the_same_sentences(call):
    """The fixture was written by the first release. Never rewrite it: add a migration."""
    folder = FIXTURES / "run-format-1"
    out = call(generate.main, folder, FIXTURES / "run-format-1.jsonl", "--device", "cpu").out
    assert out == (folder / "predictions.txt").read_text() and checkpoint.load(folder).source.domain == "humans"


def test_every_sample_file_gives_the_same_sentences(call, run_folder):
    people = call(generate.main, run_folder, FIXTURES / "inputs/people.csv")
    assert len(people.out.splitlines()) == 4
    assert people.err.count("warning") == 1 and "misused: nationality, known for" in people.err
    for path in (FIXTURES / "inputs").glob("same-*"):
        assert call(generate.main, run_folder, path).out == people.out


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


def test_two_runs_are_compared_in_pairs(call, quick, run_folder):
    call(train.main, *quick, "--out", "poor")
    scores = json.loads(call(evaluate.main, run_folder, "--against", "poor", "--test-size", 10, "--json").out)
    assert scores["against"]["interval"][0] > 10


def test_imports_stay_light():
    check = (
        "import sys, bleu, rouge; assert 'torch' not in sys.modules; import train, evaluate, generate;"
        "assert not {'matplotlib', 'IPython', 'transformers', 'sacrebleu'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
