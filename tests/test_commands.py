"""train.py, evaluate.py and generate.py, as a user runs them. test_tables.py has how their files are read."""

import csv
import errno
import hashlib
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
from functools import partial
from pathlib import Path
from threading import Barrier
from unittest.mock import Mock

import pytest
import torch

import evaluate
import generate
import tiny
import train
from experiment import checkpoint, corpus, decoding, practice, recipes, scoring
from experiment.decoding import Sentence
from gpt2 import GPT2, GPT2Config
from own_tables import check, columns
from search import beam_search

ROOT = Path(__file__).parent.parent
INPUTS = ROOT / "tests/fixtures/inputs"
PEOPLE, PRODUCTS = INPUTS / "people.csv", ROOT / "examples/products/train.csv"
UNSEEN = "--keep", "nationality", "--keep", "known for"  # the columns of PEOPLE that the tiny run never saw
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def call(capsys):
    def run(main, *argv):
        capsys.readouterr()
        main([str(arg) for arg in argv])
        return capsys.readouterr()

    return run


@pytest.fixture
def quick(tiny_folder, data_folder, monkeypatch):
    """The flags of a short run. So poorly trained, it would not end its sentences, and they are cut."""
    monkeypatch.setenv("FEWSHOT_NLG_DATA", str(data_folder))
    monkeypatch.setattr("experiment.decoding.beam_search", partial(beam_search, max_tokens=8))
    return "--epochs", 1, "--gpt2", tiny_folder, "--shots", 8, "--test-size", 3, "--device", "cpu"


def write_with(monkeypatch, sentence_of):
    """Every run now writes sentence_of(table)."""
    monkeypatch.setattr(decoding, "write", lambda run, tables: [Sentence(sentence_of(table), []) for table in tables])


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def pairs_file(count=30):
    rows = [{"Sentence": text.title(), **table} for table, text in practice.pairs("books", "train", count)]
    Path("mine.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "--pairs", "mine.jsonl", "--text-column", "sentence"


def test_a_run_from_a_data_folder(call, quick, data_folder, monkeypatch):
    out, err = call(train.main, *quick, "--out", "run")
    assert "the first 3 of 4 test tables" in out and str(data_folder) in out and "Automatic" in out
    assert out.count("model: ") == 3 and re.search("left +word loss .* copy loss .* pointer loss", err)
    files = ["config.json", "losses.json", "model.safetensors", "predictions.txt", "scores.json", "vocab.json"]
    assert sorted(path.name for path in Path("run").iterdir()) == files
    assert f"epoch 1: word loss {read_json('run/losses.json')['valid'][0]:.3f} on 3 unseen pairs" in err
    monkeypatch.delenv("FEWSHOT_NLG_DATA")
    scores = read_json("run/scores.json")
    assert json.loads(call(evaluate.main, "run", "--test-size", 3, "--json", "--device", "cpu").out) == scores
    described = call(generate.main, "run", data_folder / "humans/original_data/test.box", "--device", "cpu").out
    assert described.splitlines()[:3] == Path("run/predictions.txt").read_text("utf-8").splitlines()


def test_the_papers_figure_is_shown_for_real_data_only(call, tiny_folder, data_folder):
    template = "--gpt2", tiny_folder, "--model", "template", "--shots", 5
    assert "The paper reports BLEU-4 16.3 and ROUGE-4 5.1" in call(train.main, *template, "--data", data_folder).out
    out = call(train.main, *template, "--out", "run").out
    assert "PRACTICE DATA" in out.splitlines()[-1] and "not comparable" in out and "16.3" not in out
    assert read_json("run/scores.json")["practice"] is True


def test_a_run_on_real_data_is_never_scored_on_practice_data(call, refused, quick, data_folder, monkeypatch):
    monkeypatch.delenv("FEWSHOT_NLG_DATA")
    call(train.main, *quick, "--data", data_folder, "--out", "run")
    data_folder.rename("moved")
    assert "--data" in refused(evaluate.main, "run")
    assert "all 3 valid tables" in call(evaluate.main, "run", "--data", "moved", "--split", "valid").out


def test_a_users_pairs(call, quick):
    out, err = call(train.main, *quick, *pairs_file(), "--out", "run")
    assert "3 tables are held out" in err and "paper" not in out
    Path("more.csv").write_text("name,sentence\nAl,Al is.\nBo,Bo is.\nAl,Al was.\n")
    assert json.loads(call(evaluate.main, "run", "--pairs", "more.csv", "--json").out)["test_size"] == 2
    with_sentences = call(generate.main, "run", "more.csv")
    Path("more.csv").write_text("name\nAl\nBo\nAl\n")
    assert with_sentences.out == call(generate.main, "run", "more.csv").out and "warning" not in with_sentences.err


def test_the_held_out_rows_and_the_loss_curve_are_kept(call, quick, monkeypatch):
    curves, fit = {}, train.fit
    monkeypatch.setattr(train, "fit", lambda *args: curves.update(fit(*args)) or curves)
    call(train.main, "--epochs", 2, *quick[2:], "--pairs", PRODUCTS, "--text-column", "Description", "--out", "run")
    header, *rows = csv.reader(PRODUCTS.read_text("utf-8").splitlines())
    titles, *held_out = sheet("run/held-out.csv")
    assert titles == [*header, "sentence", "check"] and [row[:-2] for row in held_out] == rows[9::10][:3]
    predictions = Path("run/predictions.txt").read_text("utf-8").splitlines()
    assert [row[-2].lstrip("'") for row in held_out[:3]] == [line.lstrip("'") for line in predictions]
    assert read_json("run/losses.json") == curves and len(curves["words"]) > len(curves["valid"]) == 2


def test_the_held_out_rows_are_decoded_once_and_no_more_than_the_test_size(call, quick, monkeypatch):
    decoded, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda run, examples: decoded.extend(examples) or decode(run, examples))
    call(train.main, *quick, "--pairs", PRODUCTS, "--text-column", "Description", "--out", "run")
    assert len(decoded) == len(sheet("run/held-out.csv")[1:]) == 3 < read_json("run/scores.json")["split_size"]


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
    assert checkpoint.read("run").source.shots == 12 and not Path("run/scores.json").exists()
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
    assert "above 0" in refused(train.main, "--shots", 0) and "from 0 to" in refused(train.main, "--copy-weight", "nan")
    assert "cannot be written" in refused(train.main, "--out", folder / "test.box" / "run")
    assert "Give --text-column one of: Sentence, name" in refused(train.main, *pairs_file()[:2])
    assert "template has patterns only for" in refused(train.main, *pairs_file(), "--model", "template")
    (folder / "test.summary").write_text("one sentence\n")
    assert re.search("test.box has 4 tables and .*test.summary has 1", refused(train.main, *data))
    (folder / "test.box").write_text("name_1:al\toops\n")
    assert "test.box, line 1, item 2: 'oops'" in refused(train.main, *data)


def fill_the_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**60).byte(), lambda: bytearray(2**60), fill_the_gpu])
def test_running_out_of_memory(refused, quick, monkeypatch, allocate):
    monkeypatch.setattr("model.loss_terms", lambda *args: allocate())
    assert f"the {'GPU' if allocate is fill_the_gpu else 'computer'} ran out of memory" in refused(train.main, *quick)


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


def test_runs_that_save_in_one_folder_at_once_all_survive(trained, monkeypatch):
    together, rename = Barrier(3, timeout=60), Path.rename

    def meet_and_rename(path, target):
        if target.name == "run":  # each has found it free
            together.wait()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", meet_and_rename)
    runs = [replace(trained, settings=replace(trained.settings, seed=seed)) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        saved = list(pool.map(lambda run: checkpoint.save(run, "run"), runs))
    assert sorted(folder.name for folder in saved) == sorted(os.listdir()) == ["run", "run-2", "run-3"]
    assert [checkpoint.load(folder).settings.seed for folder in saved] == [0, 1, 2]


def test_a_folder_taken_during_training(call, quick, run_folder, monkeypatch):
    monkeypatch.setattr(train, "fit", lambda *args: shutil.copytree(run_folder, "run") and {})
    err = call(train.main, *quick, "--out", "run").err
    assert "another run has taken run" in err and Path("run-2/scores.json").exists()
    assert Path("run/config.json").read_bytes() == (run_folder / "config.json").read_bytes()


@posix
def test_sigterm_while_saving_leaves_nothing(call, quick, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        call(train.main, *quick)
    assert not os.listdir("runs") and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@posix
def test_a_run_killed_while_saving_does_not_block_its_folder(call, quick):
    killed = "import os, sys, train; os.fsync = lambda _: os.kill(os.getpid(), 9); train.main(sys.argv[1:])"
    argv = [*map(str, quick), "--out", "run"]
    done = subprocess.run([sys.executable, "-c", killed, *argv], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.returncode == -9 and not Path("run").exists()
    call(train.main, *argv)
    assert Path("run/scores.json").exists()


@pytest.mark.parametrize("own_pairs", [False, True])
def test_ctrl_c_while_scoring_keeps_the_model_and_evaluate_finishes_the_run(
    call, refused, quick, monkeypatch, own_pairs
):
    flags = *quick, *(pairs_file() if own_pairs else ()), "--out", "run"
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(decoding, "decode", Mock(side_effect=KeyboardInterrupt))
        call(train.main, *flags)
    assert "evaluate.py run" in refused(train.main, *flags)
    write_with(monkeypatch, lambda table: table["name"])
    assert json.loads(call(evaluate.main, "run", "--test-size", 1, "--json").out) == read_json("run/scores.json")
    first = Path("run/predictions.txt").read_text()

    larger = json.loads(call(evaluate.main, "run", "--json").out)
    call(evaluate.main, "run", "--test-size", 2)
    assert larger == read_json("run/scores.json") and larger["test_size"] == larger["split_size"]
    assert Path("run/predictions.txt-2").read_text() == first
    assert len(sheet("run/held-out.csv")) == 4 if own_pairs else not Path("run/held-out.csv").exists()


@pytest.mark.parametrize("content", ["", "[]", "{}"])
def test_damaged_scores_do_not_block_the_model(call, quick, content):
    call(train.main, *quick, "--out", "run")
    Path("run/scores.json").write_text(content)
    assert json.loads(call(evaluate.main, "run", "--json").out) == read_json("run/scores.json")


@pytest.mark.parametrize("flags", ["--test-size 5", "--split valid", "--variant v.py", "--data d", "--na empty"])
def test_a_flag_that_files_of_sentences_would_ignore_is_refused(refused, flags):
    assert "goes with RUN" in refused(evaluate.main, "--hypotheses", "h", "--references", "r", *flags.split())


def test_na_is_refused_for_a_domain_which_would_ignore_it(call, refused, quick):
    call(train.main, *quick, "--out", "run")
    assert "run: was trained on a domain, where --na has no effect" in refused(evaluate.main, "run", "--na", "empty")


def test_groups_of_runs_and_a_file_are_compared_by_their_means(call, refused, quick, monkeypatch):
    gold = {table["name"]: text for table, text in practice.pairs("humans", "test", 4)}
    for cut in range(4):
        write_with(monkeypatch, lambda table, cut=cut: " ".join(gold[table["name"]].split()[cut:]))
        call(train.main, *quick, "--out", f"run{cut}")
    each = [read_json(f"run{cut}/scores.json")["bleu"] for cut in range(4)]
    flags = "run0", "run1", "--test-size", 3, "--against", "run2", "run3/predictions.txt"
    scores = json.loads(call(evaluate.main, *flags, "--json").out)
    assert scores["each_bleu"] + scores["against"]["each_bleu"] == each == sorted(set(each), reverse=True)
    assert scores["against"]["difference"] == pytest.approx((each[0] + each[1] - each[2] - each[3]) / 2)
    spread = f"{(each[0] + each[1]) / 2:.1f} ± {(each[0] - each[1]) / 2**0.5:.1f}"
    assert spread in call(evaluate.main, *flags).out
    assert "has 3 lines, and 2 tables" in refused(evaluate.main, *flags, "--test-size", 2)


def test_a_table_that_a_data_folder_repeats_has_several_references(call, tiny_folder):
    flags = "--data", INPUTS / "unflagged/09-repeated", "--model", "template", "--shots", 2
    call(train.main, *flags, "--gpt2", tiny_folder, "--out", "run")
    scores = read_json("run/scores.json")
    assert (scores["test_size"], scores["bleu"]) == (2, pytest.approx(100))


@pytest.mark.parametrize(
    ("recipe", "changes", "variant", "unlike"),
    [
        ("paper", {"seed": 3, "sample": 1}, None, []),
        ("basic", {}, None, ["--recipe basic"]),
        ("paper", {"beams": 2}, None, ["beams=2"]),
        ("paper", {}, "mine.py", ["a variant"]),
    ],
)
def test_the_report_says_when_a_run_is_not_the_papers_system(trained, data_folder, recipe, changes, variant, unlike):
    source = corpus.Source(kind="folder", shots=200)
    run = replace(trained, settings=recipes.choose(recipe=recipe, changes=changes), source=source, variant=variant)
    assert "another GPT-2" in scoring._unlike_paper(run)
    scores = scoring.score(replace(run, sizes=GPT2Config()), corpus.find("humans", data_folder), "test", ["a b c d"])
    assert (scores["paper_bleu"], scores["paper_system"], scores["unlike_paper"]) == (
        36.1,
        "Base + switch + LM",
        unlike,
    )
    assert ("another system" in scoring.report(scores)) == bool(unlike)


def test_a_trace_is_of_the_sentence_that_describe_writes(run_folder):
    loaded = generate.load(run_folder, ignore="id")
    record = {
        "id": 7,
        "Name": "<b>Kalo Dimu</b>",
        "birthDate": "3 May 1990",
        "currentclub": 1860,
        "Position": "defender",
        "Height": None,
    }
    record["Birth place"] = "Vezo, Italy"
    trace, (sentence,) = loaded.trace(record), loaded.describe([record])
    assert trace.sentence == sentence and set(trace.fields) == {
        "name",
        "birth date",
        "currentclub",
        "position",
        "birth place",
    }
    output = loaded.run.model(loaded.batch(record, sentence))
    torch.testing.assert_close(
        (trace.p_copy, trace.attention), (output.p_copy[0], output.attention[0]), atol=1e-4, rtol=0
    )
    assert loaded.trace(record, "Kalo Dimu (born 1990) is a poet.").sentence == "kalo dimu ( born 1990 ) is a poet ."
    with pytest.raises(generate.InputError, match="record is empty"):
        loaded.trace({"id": 7})


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("files_written", [0, 2, 3])
def test_a_failure_while_saving_leaves_nothing(call, quick, monkeypatch, capsys, fault, files_written):
    monkeypatch.setattr("os.fsync", Mock(side_effect=[None] * files_written + [fault]))
    with pytest.raises(SystemExit):
        call(train.main, *quick)
    assert not os.listdir("runs")
    assert re.search("interrupted|error: runs.humans-8-switch-gpt2.*No space left", capsys.readouterr().err)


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


def test_every_damaged_setting_is_named(refused, run_folder):
    path = shutil.copytree(run_folder, Path("run")) / "config.json"
    config = json.loads(path.read_text())
    for section in "settings", "data", "style", "habits", "gpt2":
        for key in config[section]:
            path.write_text(json.dumps(config | {section: config[section] | {key: [None]}}))
            assert re.search(f"config.json.*{key}", refused(generate.main, "run", PEOPLE))


def test_line_n_belongs_to_row_n(call, run_folder):
    first, *others = call(generate.main, run_folder, PEOPLE, *UNSEEN).out.splitlines()
    out, err = call(generate.main, run_folder, INPUTS / "saved/null-record.jsonl", *UNSEEN)
    assert out.splitlines() == [first, "", *others] and "1 of 5 tables are empty" in err


def sheet(path, separator=","):
    raw = Path(path).read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(raw.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_the_sheet_has_the_users_rows_with_sentences_and_checks(call, run_folder):
    out, err = call(generate.main, run_folder, PEOPLE, *UNSEEN, "--out", "new/out.csv", "--device", "cpu")
    header, *rows = csv.reader(PEOPLE.read_text("utf-8").splitlines())
    reviews = generate.load(run_folder, "cpu", keep=UNSEEN[1::2]).review(
        [dict(zip(header, row, strict=True)) for row in rows]
    )
    expected = [[*row, *review] for row, review in zip(rows, reviews, strict=True)]
    assert sheet("new/out.csv") == [[*header, "sentence", "check"], *expected] and not out
    assert [review.sentence for review in reviews] == call(generate.main, run_folder, PEOPLE, *UNSEEN).out.splitlines()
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
    monkeypatch.setattr(check, "review", lambda run, tables, _: [check.Reviewed(table["name"], "") for table in tables])
    monkeypatch.setattr(columns, "refuse_unseen", lambda *args: None)
    Path("in").write_text(text, encoding="utf-8")
    call(generate.main, run_folder, "in", "--out", out, "--na", "empty")
    assert Path(out).read_bytes() == expected.encode("utf-8-sig")


def test_review_from_python_gives_what_the_sheet_has(call, run_folder):
    records = [{"Name": "Kalo Dimu", "text": "Kalo is."}, {}, {"Name": "Bo", "Position": "defender"}]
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
    for folder in "run", "whole":
        Path(folder, "predictions.txt").unlink()  # so that both are decoded again
    write_with(monkeypatch, lambda table: read.append(table) or "x")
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
    assert "o.csv: cannot be written" in refused(generate.main, run_folder, PEOPLE, *UNSEEN, "--out", "o.csv")
    monkeypatch.setattr(checkpoint, "load", pytest.fail)
    assert "never overwritten" in refused(generate.main, run_folder, PEOPLE, *UNSEEN, "--out", "o.csv")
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
    broken = INPUTS / "error-extra-cell.csv"
    assert "line 3" in refused(generate.main, run_folder, broken)
    assert "line 3" in refused(evaluate.main, run_folder, "--pairs", broken)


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
    Path("t.json").write_text(json.dumps({"name": "\x1b\x1b\x1b1", "\x1b[31m": "\x1b1"}))
    out, err = call(generate.main, run_folder, "t.json", *flags)
    assert "\x1b" not in out + err and "\\x1b" in out and "\\x1b" in err


def test_explain_prints_a_row_for_each_token_and_nothing_for_an_empty_table(call, run_folder):
    Path("t.json").write_text('[{}, {"name": "kalo dimu", "position": "defender"}]')
    lines = call(generate.main, run_folder, "t.json", "--explain").out.splitlines()
    assert lines[:2] == ["", ""] and lines[2].startswith("[kalo dimu]") and "p_copy  share" in lines[3]
    assert re.match(r"  ' ka' +[01]\.\d\d +[01]\.\d\d +name: 'ka' ", lines[4])


@pytest.mark.parametrize(("count", "p_value"), [(1, None), (9, None), (10, pytest.approx(2 / 1001))])
def test_a_handful_of_sentences_gives_no_p_value(call, count, p_value):
    Path("h").write_text("ann lee is a poet\n" * count)
    Path("r").write_text("ann lee is a welsh poet\n" * count)
    flags = "--hypotheses", "r", "--references", "r", "--against", "h"
    assert json.loads(call(evaluate.main, *flags, "--json").out)["against"]["p_value"] == p_value
    assert ("too few tables" in call(evaluate.main, *flags).out) == (count < 10)


def test_scoring_files(call):
    Path("h").write_text("ann lee is a welsh poet\n\n")
    Path("r").write_text("ann lee is a welsh poet\n" * 2)
    scores = json.loads(
        call(evaluate.main, "--hypotheses", "h", "--references", "r", "r", "--json", "--against", "r").out
    )
    assert [scores[key] for key in ("bleu", "multi_bleu", "rouge_4")] == pytest.approx([36.7879, 36.7879, 50], abs=1e-3)
    assert scores["against"]["difference"] == pytest.approx(36.7879 - 100, abs=1e-3)


def test_scoring_tables_that_were_trained_on_says_how_many(call, tiny_folder, monkeypatch):
    monkeypatch.setattr(train, "fit", lambda *args: {})
    write_with(monkeypatch, lambda table: "A poet.")
    shutil.copy(INPUTS / "public/13-seen-train.csv", "p.csv")
    call(train.main, "--gpt2", tiny_folder, "--pairs", "p.csv", "--all", "--out", "all")
    call(train.main, "--gpt2", tiny_folder, "--pairs", "p.csv", "--out", "most")
    test = "--pairs", INPUTS / "public/13-seen-test.csv"
    assert "trained on 3 of the 5 tables" in call(evaluate.main, "all", *test).err
    out, err = call(evaluate.main, "most", "--against", "all", "--json")
    assert (json.loads(out)["trained_on"], json.loads(out)["against"]["trained_on"]) == (0, 1)
    assert "all was trained on 1 of the 1 tables" in err
    out, err = call(evaluate.main, "most", "all", "--against", "most", "--json")
    assert json.loads(out)["against"]["trained_on"] == 0 and "all was trained on 1 of the 1 tables" in err
    assert "Venmark" not in str(read_json("all/config.json")["data"])


def test_parent_sets_punctuation_apart_in_a_users_text(trained):
    run = replace(trained, style=replace(trained.style, lower=False, tokenised=False))
    case = corpus.Case({"name": "Fenn Mug", "weight": "0.2 kg"}, ["Fenn Mug weighs 0.2 kg, they say."])
    scores = scoring.score(run, corpus.Corpus("pairs", "", "", [], [], [case]), "test", ["Fenn Mug weighs 0.2 kg."])
    precision = 100 * (1 * 4.5 / 5 * (3 + 2 / 3) / 4 * 2.5 / 3) ** 0.25  # only the n-grams of "kg ." are not the gold's
    assert scores["parent"]["precision"] == pytest.approx(precision)
    assert f"precision {precision:.1f}" in scoring.report(scores)


def test_runs_that_normalise_differently_are_not_compared(refused, trained, run_folder):
    checkpoint.save(replace(trained, style=replace(trained.style, lower=False)), "cased")
    assert "normalise text differently" in refused(evaluate.main, run_folder, "--against", "cased", "--test-size", 2)
    assert "normalise text differently" in refused(evaluate.main, "cased", "--against", run_folder, "--test-size", 2)


def test_names_come_through_standard_input_and_survive_a_windows_code_page(run_folder):
    table = json.dumps({"name": "Zoë 北京", "北京": "x"}).encode()
    command = [sys.executable, ROOT / "generate.py", run_folder, "--explain"]
    done = subprocess.run(command, input=table, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and "misused: 北京" in done.stderr.decode() and "p_copy" in done.stdout.decode()


def test_imports_stay_light():
    check = (
        "import sys, train, evaluate, generate;"
        "assert not {'matplotlib', 'IPython', 'transformers', 'sacrebleu'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


# ---- Changing the model, and measuring the change ----


def test_set_changes_any_setting(call, quick):
    changes = "beams=2", "veto=False", "learning-rate=1e-3", "hidden=12", "epochs=2"
    call(train.main, *quick, "--out", "plain")
    call(train.main, *quick[2:], *(f"--set={change}" for change in changes), "--out", "run")
    plain, run = checkpoint.read("plain"), checkpoint.load("run")
    expected = replace(plain.settings, hidden=12, beams=2, veto=False, learning_rate=1e-3, epochs=2)
    assert run.settings == expected and run.model.attention.W_h.in_features == 12
    assert len(read_json("run/losses.json")["words"]) == 2 * len(read_json("plain/losses.json")["words"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("beam=2", "'beam' is no setting. Choose from .*beams"),
        ("beams", "beams takes a whole number, not ''"),
        ("beams=2.5", "beams takes a whole number, not '2.5'"),
        ("beams=0", "beams must be from 1 to"),
        ("veto=maybe", "veto takes true or false, not 'maybe'"),
        ("learning_rate=0,001", "learning_rate takes a number, not '0,001'"),
        ("learning_rate=nan", "learning_rate must be from 0 to"),
        ("usual_length=9", "usual_length has no effect with these settings"),
        ("frozen_layers=9", "frozen_layers is 9, and this GPT-2 has 1"),
    ],
)
def test_a_bad_setting_is_refused(refused, quick, change, message):
    assert re.search(message, refused(train.main, *quick, "--set", change)) and not Path("runs").exists()


VARIANT = """
from pathlib import Path
import torch
from model import CopyModel

Path("executed").touch()

class FirstToken(CopyModel):
    def __init__(self, *args):
        super().__init__(*args)
        self.pull = torch.nn.Parameter(torch.tensor(9.0))

    def attend(self, s, progress, memory):
        word, field = super().attend(s, progress, memory)
        return word + self.pull * (torch.arange(word.size(-1)) == 0), field
"""


@pytest.fixture
def variant_run(call, quick):
    Path("mine.py").write_text(VARIANT)
    call(train.main, *quick, "--variant", "mine.py", "--out", "run")
    Path("executed").unlink()


def test_a_variant_is_trained_kept_and_opened_again(call, variant_run, data_folder):
    assert Path("run/variant.py").read_text() == VARIANT
    assert read_json("run/config.json")["variant"] == hashlib.sha256(VARIANT.encode()).hexdigest()
    model = generate.load("run", variant="mine.py").run.model
    assert type(model).__name__ == "FirstToken" and model.pull != 9 and model.guide.W.any()  # both have learned
    out, err = call(evaluate.main, "run", "--variant", "mine.py", "--test-size", 3, "--json")
    assert json.loads(out) == read_json("run/scores.json") and not err
    described = call(generate.main, "run", data_folder / "humans/original_data/test.box", "--variant", "run/variant.py")
    assert described.out.splitlines()[:3] == Path("run/predictions.txt").read_text("utf-8").splitlines()
    Path("mine.py").write_bytes(VARIANT.replace("\n", "\r\n").encode("utf-8-sig"))  # as Windows may save it again
    assert len(generate.describe("run", [{"name": "bo"}], variant="mine.py")) == 1


def test_opening_a_run_never_executes_code_by_itself(call, refused, variant_run):
    Path("mine.py").write_text(VARIANT.replace("9.0", "1.0"))
    for flags, cause in ([], "it is a variant"), (["--variant", "mine.py"], "mine.py is not the file"):
        assert cause in refused(generate.main, "run", PEOPLE, *flags)
        assert cause in refused(evaluate.main, "run", *flags)
        with pytest.raises(generate.InputError, match=f"{cause}.*variant="):
            generate.load("run", "cpu", *flags[1:])
    assert "+0.0 BLEU" in call(evaluate.main, "run", "--against", "run", "--test-size", 3).out  # its saved sentences
    assert not Path("executed").exists()
    Path("mine.py").write_text(VARIANT)
    Path("run/variant.py").write_text("raise SystemExit('the copy was executed')")
    assert generate.load("run", variant="mine.py").run.model.pull > 8


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "mine.py: must define one subclass of model.CopyModel, and defines 0"),
        ("x = 1\nclass Mine(CopyModel): pass", "mine.py, line 2: NameError"),
        ("x = 1\n\ndef attend(self)", "mine.py, line 3: SyntaxError"),
    ],
)
def test_a_file_that_is_no_variant_is_refused(refused, quick, code, message):
    Path("mine.py").write_text(code)
    assert message in refused(train.main, *quick, "--variant", "mine.py")


def test_a_run_without_a_variant_takes_one_only_to_be_compared_with_it(call, refused, variant_run, run_folder):
    flags = "--variant", "mine.py"  # left out in silence, it would seem to change nothing
    assert "was trained without" in refused(generate.main, run_folder, PEOPLE, *flags)
    assert "was trained without" in refused(evaluate.main, run_folder, *flags, "--test-size", 1)
    out = call(evaluate.main, "run", *flags, "--against", run_folder, "--split", "valid", "--json").out
    assert json.loads(out)["against"]["difference"] < 0


@pytest.mark.parametrize(
    "edit",
    [lambda lines: lines[1:], lambda lines: ["\n", *lines], lambda lines: lines[::-1]],
    ids=["fewer", "more", "sorted"],
)
def test_predictions_that_were_edited_are_not_trusted(call, quick, monkeypatch, edit):
    gold = {table["name"]: text for table, text in practice.pairs("humans", "test", 4)}
    write_with(monkeypatch, lambda table: gold[table["name"]])
    call(train.main, *quick, "--out", "run")
    saved = shutil.copytree("run", Path("copy")) / "predictions.txt"
    saved.write_text("".join(edit(saved.read_text().splitlines(keepends=True))))
    out, err = call(evaluate.main, "run", "--against", "copy", "--test-size", 2, "--json")
    assert json.loads(out)["against"]["difference"] == 0 and "are not used" in err


def test_a_comparison_takes_saved_sentences_and_a_run_decoded_again_says_if_they_changed(call, quick, monkeypatch):
    for name, ending in ("good", " ."), ("poor", ""):  # each writes the gold sentence, and one without its end
        gold = {table["name"]: text.removesuffix(" .") + ending for table, text in practice.pairs("humans", "test", 4)}
        write_with(monkeypatch, lambda table, gold=gold: gold.get(table["name"], "x"))
        call(train.main, *quick, "--out", name)
    saved = read_json("good/scores.json")["bleu"] - read_json("poor/scores.json")["bleu"]
    out, err = call(evaluate.main, "good", "--against", "poor", "--test-size", 3, "--json")
    assert json.loads(out)["against"]["difference"] == pytest.approx(saved) and saved > 1 and not err
    for other_tables in ["--test-size", 4], ["--split", "valid", "--test-size", 3]:  # today's code writes as "poor" did
        out, err = call(evaluate.main, "good", "--against", "poor", *other_tables, "--json")
        assert json.loads(out)["against"]["difference"] == 0
        assert "good no longer writes 3 of 3 sentences" in err and "poor" not in err
    assert "good no longer writes" in call(evaluate.main, "good").err
    assert "warning" not in call(evaluate.main, "poor").err
