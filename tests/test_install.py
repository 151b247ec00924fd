"""The built wheel, run from another folder beside packages called `data` and `evaluate`, and other machines."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from plumbing import hardware
from plumbing.console import InputError

ROOT = Path(__file__).parent.parent
RELEASE = ROOT / "tests" / "fixtures" / "release"
WRITTEN = json.loads((RELEASE / "written.json").read_text("utf-8"))
RUN, TABLES, SENTENCES = RELEASE / "switch-lstm", WRITTEN["tables"], WRITTEN["switch-lstm"]["sentences"]


def run(*command, path="", **options):
    environment = os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, encoding="utf-8", env=environment, timeout=600, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_program(text, path):
    """The program has its own `data`, `evaluate` and `plumbing`, and finds a run and its tables in RUN and TABLES."""
    for name in "data", "evaluate", "plumbing":
        Path(f"{name}.py").write_text("THEIRS = True\n")
    Path("program.py").write_text(f"RUN, TABLES = {ascii(str(RUN))}, {ascii(TABLES)}\n{text}")
    return json.loads(run(sys.executable, "program.py", path=path))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("build")
    folder = tmp_path_factory.mktemp("install")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "*.egg-info", "*venv*")
    source, site = shutil.copytree(ROOT, folder / "source", ignore=ignored), folder / "site"
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", source, cwd=folder)
    (wheel,) = (folder / "dist").iterdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"fewshot_nlg", "bin"}
    for name in "evaluate", "data", "train", "plumbing":
        (site / name).mkdir()
        (site / name / "__init__.py").touch()
    return site


def test_the_installed_commands(site, tiny_folder):
    command = site / "bin" / "fewshot-nlg"
    run(command, "train", "--gpt2", tiny_folder, "--shots", 8, "--epochs", 1, "--test-size", 2, "--out", "r", path=site)
    scores = json.loads(run(command, "evaluate", "r", "--test-size", 2, "--json", path=site))
    assert scores == json.loads(Path("r/scores.json").read_text())
    printed = run(sys.executable, "-m", "fewshot_nlg", "generate", RUN, input=json.dumps(TABLES), path=site)
    assert printed.splitlines() == SENTENCES


def test_the_wheel_has_all_of_plumbing(site):
    ours, installed = ({path.name for path in (root / "plumbing").glob("*.*")} for root in (ROOT, site / "fewshot_nlg"))
    assert "trace.html" in installed and installed == ours


METRICS = """
import json, sys
import fewshot_nlg.bleu
from fewshot_nlg import rouge
bleu = fewshot_nlg.bleu.corpus_bleu(["a b c d"], [["a b c d e"]]).score
recall = rouge.rouge_n("a b c d", ["a b c d e"], 4).recall
print(json.dumps([bleu, recall, sorted({"torch", "bleu", "rouge", "console"} & set(sys.modules))]))
"""


def test_the_metrics_need_no_torch(site):
    assert run_program(METRICS, site) == [pytest.approx(77.88, abs=0.01), 50, []]  # the penalty is exp(1 - 5/4)


POOL = """
import json, multiprocessing, sys
import evaluate
from fewshot_nlg.api import InputError, describe, load
import data, plumbing, evaluate as again

if __name__ == "__main__":
    assert again is evaluate and evaluate.THEIRS and data.THEIRS and plumbing.THEIRS and "model" not in sys.modules
    loaded = load(RUN)
    found = {"once": describe(RUN, TABLES), "loaded": loaded.describe(TABLES[:4]) + loaded.describe(TABLES[4:])}
    for method in {"spawn", "fork"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as pool:
            try:
                pool.apply_async(describe, ("nowhere", TABLES, "cpu")).get(300)
            except InputError as error:
                assert "nowhere: not a run" in str(error)
                found[method] = pool.apply_async(describe, (RUN, TABLES, "cpu")).get(300)
    print(json.dumps(found))
"""


def test_a_program_describes_by_itself_and_in_a_pool(site):
    ways = ["once", "loaded", "spawn"] if sys.platform == "win32" else ["once", "loaded", "spawn", "fork"]
    assert run_program(POOL, site) == dict.fromkeys(ways, SENTENCES)


def test_api_from_a_clone_leaves_a_programs_modules_alone():
    program = "import json, data, api, evaluate, plumbing\nassert data.THEIRS and evaluate.THEIRS and plumbing.THEIRS\n"
    program += "import console\nassert api.InputError is console.InputError\n"
    assert run_program(program + "print(json.dumps(api.describe(RUN, TABLES)))", ROOT) == SENTENCES


@pytest.fixture
def toy_clone(tmp_path):
    """The real packaging around a `generate` that loads no torch, and imports plumbing/ in every way."""
    clone = tmp_path / "clone"
    (clone / "plumbing").mkdir(parents=True)
    for name in "__init__.py", "api.py", "plumbing/__init__.py", "plumbing/import_hook.py":
        shutil.copy(ROOT / name, clone / name)
    ways = "import plumbing.a\nimport plumbing.a as b\nfrom plumbing import a\nfrom plumbing.a import X\n"
    ways += "FOUND = [plumbing.a.X, b.X, a.X, X]\n"
    (clone / "plumbing" / "a.py").write_text("import data\nX = data.X")
    (clone / "plumbing" / "inner.py").write_text(ways)
    (clone / "generate.py").write_text(ways + "from plumbing import inner\ndescribe, load = FOUND, inner.FOUND")
    (clone / "data.py").write_text("X = 'ours'")
    (clone / "console.py").write_text("class InputError(ValueError): ...")
    return clone


def test_plumbing_is_found_by_every_kind_of_import(toy_clone):
    program = "import json, plumbing, api, data\nassert plumbing.THEIRS and data.THEIRS\n"
    assert run_program(program + "print(json.dumps(api.describe + api.load))", toy_clone) == ["ours"] * 8


@pytest.mark.parametrize("order", ["api, console", "console, api"])
def test_a_clone_has_one_input_error_unless_console_is_the_programs(toy_clone, order):
    program = f"import json, {order}\nprint(json.dumps(api.InputError is console.InputError))"
    assert run_program(program, toy_clone) is True
    Path("console.py").write_text("InputError = 'theirs'")
    program = f"import json, {order}\nprint(json.dumps([api.InputError.__name__, console.InputError]))"
    assert run_program(program, toy_clone) == ["InputError", "theirs"]


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cuda", "visible", "why"),
    [(None, "0", "built without CUDA"), ("12.4", "0", "driver for CUDA 12.4"), ("12.4", "-1", "CUDA_VISIBLE_DEVICES")],
)
def test_a_gpu_that_torch_does_not_see_is_explained(no_gpu, monkeypatch, cuda, visible, why):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.choose_device().type == "cpu"  # in silence
    Path("nvidia-smi.exe" if sys.platform == "win32" else "nvidia-smi").touch(0o755)
    with pytest.warns(UserWarning, match=f"on the CPU.*{why}"):
        assert hardware.choose_device().type == "cpu"
    assert hardware.choose_device("cpu").type == "cpu"  # in silence
    with pytest.raises(InputError, match=why):
        hardware.choose_device("cuda")


CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
CUDA_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("built", "gpu", "install"),
    [
        (CUDA_13, (7, 5), None),
        (CUDA_13, (8, 9), None),  # a later GPU of the same major version
        (CUDA_13, (12, 1), None),
        (CUDA_13, (7, 0), "an older"),  # but not an earlier one
        (CUDA_13 + " compute_120", (6, 1), "an older"),
        (CUDA_12, (6, 1), None),
        (CUDA_12, (12, 0), "a newer"),
        (CUDA_12 + " compute_90", (12, 0), None),  # the driver compiles PTX
        ("sm_80 sm_90a", (9, 0), None),
        ("gfx90a gfx942 gfx1100", (11, 0), None),  # ROCm
        ("", (8, 0), None),
    ],
)
def test_a_gpu_is_used_only_if_torch_has_kernels_for_it(no_gpu, monkeypatch, built, gpu, install):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: gpu)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
    assert hardware.choose_device("cpu").type == "cpu"
    if install is None:
        assert [str(hardware.choose_device(name)) for name in ("auto", "cuda", "cuda:0")] == ["cuda", "cuda", "cuda:0"]
        return
    why = f"no kernels for the Card .*Install one built for {install} CUDA"
    with pytest.warns(UserWarning, match=f"on the CPU.*{why}"):
        assert hardware.choose_device().type == "cpu"
    for name in "cuda", "cuda:0":
        with pytest.raises(InputError, match=f"--device {name}: .*{why}"):
            hardware.choose_device(name)


def test_mps_is_used_only_when_named_and_in_float32(no_gpu, monkeypatch):
    with pytest.raises(InputError, match="mps: PyTorch finds no such GPU. Choose auto, cpu$"):
        hardware.choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True}, raising=False)
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    device = hardware.choose_device("mps")
    assert (hardware.choose_device().type, device.type) == ("cpu", "mps")
    assert hardware.summary(device) == "Apple GPU (mps), float32"
    with hardware.mixed_precision(device):
        assert not torch.is_autocast_enabled("mps")


@pytest.mark.parametrize(("native", "name"), [(True, "bfloat16"), (False, "float32")])
def test_a_torch_from_before_get_capabilities(monkeypatch, native, name):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.delenv("FEWSHOT_NLG_FLOAT32")
    assert hardware.summary(torch.device("cpu")).endswith(f", 1 threads, {name}")
