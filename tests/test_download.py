"""Downloads, against local servers, and GPT-2 as others' tools leave it."""

import hashlib
import json
import runpy
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import product
from pathlib import Path
from random import Random
from unittest.mock import Mock

import pytest
import torch

import gpt2_loader
import tiny
from conftest import box_line, serving
from experiment import corpus, practice
from plumbing import hub, transfer
from plumbing.console import InputError
from plumbing.download import Unreachable, fetch

BODY = Random(0).randbytes(2**21)
SHA = hashlib.sha256(BODY).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def kept(tmp_path):
    return [path for path in tmp_path.glob("c/*") if path.suffix != ".lock"]


@pytest.fixture(autouse=True)
def _none_of_the_users_settings(monkeypatch, tmp_path):
    for name in "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_OFFLINE", "HUGGING_FACE_HUB_TOKEN":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


def test_success_shows_progress_and_is_cached(server, tmp_path, capsys):
    server.files["/f"] = BODY
    for _ in range(2):
        assert fetch(f"{server.url}/f", tmp_path / "c" / "f", SHA, 5).read_bytes() == BODY
    assert server.requests == ["/f"] and "100%" in capsys.readouterr().err


def test_a_blob_id_is_the_one_git_computes(server, tmp_path):
    server.files["/f"] = BODY
    digest = subprocess.run(["git", "hash-object", "--stdin"], input=BODY, capture_output=True).stdout.decode().strip()
    assert fetch(f"{server.url}/f", tmp_path / "f", digest, 5).read_bytes() == BODY


@pytest.mark.parametrize(("digest", "message"), [(SHA, "wrong hash"), (None, "states no hash")])
def test_a_file_that_is_not_verified_is_not_kept(server, tmp_path, digest, message):
    server.files["/f"] = BODY[::-1]
    with pytest.raises(InputError, match=message):
        fetch(f"{server.url}/f", tmp_path / "c" / "f", digest, 5)
    assert not kept(tmp_path)


@pytest.fixture
def get(server, tmp_path):
    """Downloads BODY from a server that meets the next requests with the given faults."""

    def call(*faults):
        server.files["/f"], server.faults["/f"] = BODY, list(faults)
        timeout = 0.5 if "silence" in faults or "stall" in faults else 30
        assert fetch(f"{server.url}/f", tmp_path / "c" / "f", SHA, timeout).read_bytes() == BODY
        assert [path.name for path in kept(tmp_path)] == ["f"]

    return call


def ranges(server):
    return [headers["Range"] for headers in server.seen]


def test_passing_faults_are_retried_with_growing_waits(get, waits):
    get("silence", (404, {}), (429, {}), (503, {}), (500, {}))
    assert waits == [1, 2, 4, 8]


def test_retry_after_is_honoured_and_announced(get, waits, capsys):
    get((429, {"Retry-After": 37}), (503, {"Retry-After": formatdate(time.time() + 200, usegmt=True)}))
    assert waits[0] == 37 and 100 < waits[1] <= 200
    assert "Waiting 37 s" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"Retry-After": "1.5"}, 1.5),
        (429, {"RateLimit": '"resolvers";r=0;t=55'}, 56),
        (429, {"ratelimit": '"api"; r=0; t=300', "Retry-After": 7}, 301),
        (429, {"RateLimit": '"api";r=10;t=55', "Retry-After": 7}, 7),
        # These ask for nothing, so the wait is the usual one before a third try.
        (429, {"RateLimit": '"api";r=10;t=55'}, 1),
        (503, {"RateLimit": '"api";r=0;t=55'}, 1),
        *[(503, {"Retry-After": text}, 1) for text in ("soon", "", "-5", "nan", "Wed, 21 Oct 2015 07:28:00 GMT")],
    ],
)
def test_each_way_to_ask_for_a_wait(get, waits, capsys, status, headers, wait):
    get((500, {}), (status, headers))
    assert waits == [wait]
    assert (f"Waiting {wait} s" in capsys.readouterr().err) == (wait != 1)


@pytest.mark.parametrize(
    ("fault", "tries", "cause"),
    [
        ((429, {}), 6, "HTTP 429 Too Many Requests"),
        ((403, {}), 1, "HTTP 403 Forbidden"),
        ((429, {"Retry-After": 3600}), 1, "HTTP 429, and the server asks for a wait of 60 minutes"),
        ((429, {"RateLimit": '"api";r=0;t=3600'}), 1, "HTTP 429, and the server asks for a wait of 60 minutes"),
        ("silence", 3, "timed out"),
    ],
)
def test_a_lasting_fault_is_named(get, server, tmp_path, fault, tries, cause):
    with pytest.raises(Unreachable, match=f"/f cannot be reached: {cause}$"):
        get(*[fault] * 9)
    assert len(server.requests) == tries and not kept(tmp_path)


def test_no_network_leads_to_practice_data_after_one_short_wait(waits, capsys):
    assert corpus.find("humans").kind == "practice"
    assert waits == [1] and "refused" in capsys.readouterr().err


def test_a_cut_download_goes_on_from_where_it_was_cut(get, server):
    get("cut", "stall", "cut", "cut")  # each sends half of what is left
    assert ranges(server) == [None, *(f"bytes={len(BODY) * n // 16}-" for n in (8, 12, 14, 15))]


def test_a_server_without_ranges_starts_again_but_not_for_ever(get, server):
    server.ranges = False
    with pytest.raises(InputError, match="was cut. Run again to resume after 1 MB") as error:
        get(*["cut"] * 9)
    assert len(server.requests) == 4 and not isinstance(error.value, Unreachable)
    get()


@pytest.mark.parametrize("share", [0.25, 1])
def test_the_next_run_resumes_after_ctrl_c(get, server, monkeypatch, share):
    done = int(len(BODY) * share)

    def interrupt(written, details):
        if written >= done:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(transfer, "progress", lambda *_: interrupt)
        get()
    get()
    assert ranges(server) == [None, f"bytes={done}-"]


def test_a_damaged_beginning_is_not_resumed_twice(get, tmp_path):
    with pytest.raises(Unreachable):
        get("cut", (403, {}))
    (partial,) = kept(tmp_path)
    partial.write_bytes(bytes(1000))
    with pytest.raises(InputError, match="wrong hash"):
        get()
    get()


def test_several_runs_may_download_one_file_at_once(server, tmp_path):
    server.files["/f"], server.faults["/f"] = BODY, ["cut"] * 2
    with ThreadPoolExecutor(4) as pool:
        files = pool.map(lambda _: fetch(f"{server.url}/f", tmp_path / "f", SHA, 30).read_bytes(), range(4))
    assert list(files) == [BODY] * 4
    assert len(server.requests) == 3  # those of one run


def test_a_run_waits_and_does_not_touch_a_file_that_another_is_writing(server, tmp_path, monkeypatch):
    server.files["/f"], told = BODY, threading.Event()
    monkeypatch.setattr(transfer, "note", lambda message: "another run" in message and told.set())
    with ThreadPoolExecutor(1) as pool:
        with transfer.only_writer(tmp_path / "c" / "f"):
            second = pool.submit(fetch, f"{server.url}/f", tmp_path / "c" / "f", SHA, 30)
            assert told.wait(30) and not kept(tmp_path)
        assert second.result().read_bytes() == BODY


def test_a_file_system_without_locks_is_no_obstacle(get, monkeypatch):
    monkeypatch.setattr("filelock.FileLock.acquire", Mock(side_effect=NotImplementedError))
    get()


def test_a_download_outlasts_a_virus_scanner_that_holds_it_open(get, monkeypatch):
    replace = Path.replace

    def refuse_once(*_):
        monkeypatch.setattr(Path, "replace", replace)
        raise PermissionError(13, "it is being used by another process")

    monkeypatch.setattr(Path, "replace", refuse_once)
    get()
    assert Path.replace is replace


def test_a_download_that_windows_will_not_rename_is_named_and_not_lost(get, server, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "it is being used by another process")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="f: cannot be written: .*another"):
        patch.setattr(Path, "replace", refuse)
        patch.setattr("time.sleep", lambda _: None)
        get()
    get()
    assert ranges(server) == [None, f"bytes={len(BODY)}-"]


def test_a_cache_that_cannot_be_written_is_named(get, tmp_path):
    (tmp_path / "c").touch()
    with pytest.raises(InputError, match="f: cannot be written"):
        get()


def test_a_file_address_is_read(tmp_path):
    with pytest.raises(Unreachable):
        fetch((tmp_path / "a é").as_uri(), tmp_path / "f", SHA, 5)
    (tmp_path / "a é").write_bytes(BODY)
    assert fetch((tmp_path / "a é").as_uri(), tmp_path / "f", SHA, 5).read_bytes() == BODY


def test_the_hash_may_come_with_a_redirect(server, tmp_path):
    server.redirects["/f"], server.headers["/f"], server.files["/store"] = "/store", {"X-Linked-Etag": f'"{SHA}"'}, BODY
    assert fetch(f"{server.url}/f", tmp_path / "f", None, 5).read_bytes() == BODY


def test_a_proxy_is_used(server, refusing_url, tmp_path, monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    server.files[f"{refusing_url}/f"] = BODY
    assert fetch(f"{refusing_url}/f", tmp_path / "f", SHA, 5).read_bytes() == BODY


def publish(folder, server, monkeypatch, name="some/gpt2", revision="main"):
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    for file in folder.iterdir():
        path = f"/{name}/resolve/{revision}/{file.name}"
        server.files[path], server.headers[path] = file.read_bytes(), {"ETag": blob_id(file.read_bytes())}


def assert_is_the_tiny_gpt2(source):
    model, tokenizer = gpt2_loader.load(source)
    torch.testing.assert_close(model.state_dict(), tiny.gpt2().state_dict())
    assert gpt2_loader.vocabulary_json(tokenizer) == gpt2_loader.vocabulary_json(tiny.tokenizer())


def test_a_model_comes_from_hf_endpoint_and_then_needs_no_network(server, tiny_folder, monkeypatch, refusing_url):
    publish(tiny_folder, server, monkeypatch)
    for endpoint in server.url, refusing_url:
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        assert_is_the_tiny_gpt2("some/gpt2")
    assert sorted(server.requests) == sorted(server.files)
    with pytest.raises(Unreachable):
        gpt2_loader.load()


def test_the_token_goes_to_the_hub_and_nowhere_else(server, tiny_folder, monkeypatch):
    publish(tiny_folder, server, monkeypatch)
    monkeypatch.setenv("HF_TOKEN", " hf_made_up\r\n")
    with serving() as other:
        path = "/some/gpt2/resolve/main/model.safetensors"
        other.files["/stored"], other.faults["/stored"] = server.files[path], ["cut", (503, {})]
        server.redirects[path] = f"{other.url}/stored"
        server.headers[path] = {"X-Linked-Etag": hashlib.sha256(server.files[path]).hexdigest()}
        assert_is_the_tiny_gpt2("some/gpt2")
        monkeypatch.setenv("FEWSHOT_NLG_DATA_URL", other.url)
        corpus.find("humans")
    assert {headers["Authorization"] for headers in server.seen} == {"Bearer hf_made_up"}
    assert {headers["Authorization"] for headers in other.seen} == {None}
    assert set(other.requests) == {"/stored", "/humans.box"}


@pytest.mark.parametrize(("token", "sent"), [("hf_made_up", "Bearer hf_made_up"), ("", "Basic YTpi")])  # a:b
def test_netrc_is_used_only_without_a_token_also_after_a_redirect(server, tmp_path, token, sent):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b\n")
    with serving() as other:
        server.redirects |= {"/f": "/moved", "/moved": f"{other.url}/stored"}
        other.files["/stored"] = BODY
        fetch(f"{server.url}/f", tmp_path / "f", SHA, 30, token)
    assert [headers["Authorization"] for headers in server.seen] == [sent, sent]
    assert "hf_made_up" not in str(other.seen[0])


def test_the_tokens_older_name_is_read_second(server, tiny_folder, monkeypatch):
    for name, token in ("HUGGING_FACE_HUB_TOKEN", "hf_old"), ("HF_TOKEN", "hf_new"):
        publish(tiny_folder, server, monkeypatch, token)
        monkeypatch.setenv(name, token)
        gpt2_loader.locate(token)
        assert server.seen[-1]["Authorization"] == f"Bearer {token}"


def test_a_refused_or_mistyped_token_is_named_and_not_shown(server, tiny_folder, monkeypatch):
    publish(tiny_folder, server, monkeypatch)
    server.faults["/some/gpt2/resolve/main/config.json"] = [(401, {})]
    for token in "hf_made_up", "hf_made\nup", "“hf_made_up”":
        monkeypatch.setenv("HF_TOKEN", token)
        with pytest.raises(InputError, match="HF_TOKEN") as error:
            gpt2_loader.locate("some/gpt2")
        assert "hf_made" not in str(error.value)


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_asks_no_server(server, tiny_folder, monkeypatch, variable):
    publish(tiny_folder, server, monkeypatch)
    for value in "1", "true", "Yes", "ON":
        monkeypatch.setenv(variable, value)
        with pytest.raises(Unreachable, match=f"config.json is in no cache, and {variable}"):
            gpt2_loader.locate("some/gpt2")
    assert not server.seen
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # which outranks the older name
    folder = gpt2_loader.locate("some/gpt2")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert gpt2_loader.locate("some/gpt2") == folder


def test_their_cache_is_where_their_library_says_for_any_mix_of_variables(monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    values = {"HF_HUB_CACHE": "~/a", "HUGGINGFACE_HUB_CACHE": "$SCRATCH/b", "HF_HOME": "~/c", "XDG_CACHE_HOME": "/d"}
    monkeypatch.setenv("SCRATCH", "/scratch")
    for chosen in product([False, True], repeat=len(values)):
        for is_set, (name, value) in zip(chosen, values.items(), strict=True):
            monkeypatch.setenv(name, value) if is_set else monkeypatch.delenv(name, raising=False)
        theirs = runpy.run_path(constants.__file__)["HF_HUB_CACHE"]
        assert hub._their_copies(hub.PINNED)[0].parents[2] == Path(theirs)


def download_with_their_library(folder, server, monkeypatch, name, commit, cache, files=None):
    """huggingface_hub itself lays out its cache, from the local server. Returns the snapshot's folder."""
    theirs = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    publish(folder, server, monkeypatch, name)
    publish(folder, server, monkeypatch, name, commit)
    for headers in server.headers.values():
        headers["X-Repo-Commit"] = commit
    for file in files or [path.name for path in folder.iterdir()]:
        path = theirs.hf_hub_download(name, file, cache_dir=cache, endpoint=server.url, token=False)
    server.requests.clear()
    return Path(path).parent


@pytest.mark.parametrize(
    ("variable", "below"),
    [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub"), ("", ".cache/huggingface/hub")],
)
def test_a_copy_in_their_cache_is_used_in_place(server, tiny_folder, tmp_path, monkeypatch, variable, below):
    snapshot = download_with_their_library(tiny_folder, server, monkeypatch, "some/gpt2", "a" * 40, tmp_path / below)
    for name in "HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    for name in [variable] if variable else ["HOME", "USERPROFILE"]:
        monkeypatch.setenv(name, str(tmp_path))
    assert gpt2_loader.locate("some/gpt2") == snapshot
    assert_is_the_tiny_gpt2("some/gpt2")
    assert not server.requests and not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("name", "commit", "used"),
    [
        ("gpt2", hub._REVISION, True),
        (gpt2_loader.DEFAULT, hub._REVISION, True),
        ("gpt2", "b" * 40, False),
    ],
)
def test_the_default_weights_in_their_cache_are_not_fetched_again(
    server, tiny_folder, tmp_path, monkeypatch, name, commit, used
):
    download_with_their_library(tiny_folder, server, monkeypatch, name, commit, tmp_path / "hub", ["model.safetensors"])
    publish(tiny_folder, server, monkeypatch, gpt2_loader.DEFAULT, hub._REVISION)
    monkeypatch.setattr(hub, "_HASHES", {path.name: blob_id(path.read_bytes()) for path in tiny_folder.iterdir()})
    assert_is_the_tiny_gpt2(gpt2_loader.DEFAULT)
    assert len(server.requests) == (3 if used else 4)


@pytest.fixture
def saved_today(tiny_folder, tmp_path):
    """The tiny GPT-2, with its tokenizer as transformers saves it."""
    transformers, folder = pytest.importorskip("transformers"), tmp_path / "saved"
    transformers.GPT2Tokenizer.from_pretrained(tiny_folder).save_pretrained(folder)
    shutil.copytree(tiny_folder, folder, ignore=shutil.ignore_patterns("vocab.json", "merges.txt"), dirs_exist_ok=True)
    assert not (folder / "vocab.json").exists()
    return folder


def edit(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def test_tokenizer_json_is_read_in_each_spelling(saved_today):
    def as_strings(saved):
        saved["model"]["merges"] = [f"{left} {right}" for left, right in saved["model"]["merges"]]

    assert_is_the_tiny_gpt2(saved_today)
    for change in as_strings, lambda saved: saved["model"]["vocab"].pop("<|endoftext|>"):  # it is an added token too
        edit(saved_today / "tokenizer.json", change)
        assert_is_the_tiny_gpt2(saved_today)


def test_tokenizer_json_is_downloaded_where_there_is_no_other(saved_today, server, monkeypatch, waits):
    publish(saved_today, server, monkeypatch)
    assert_is_the_tiny_gpt2("some/gpt2")
    assert waits == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.pop("model"),
        lambda saved: saved["model"]["merges"].reverse(),
        lambda saved: saved["model"].update(merges=[1]),
        lambda saved: saved["model"].update(vocab=[["a", 0.0]]),
        lambda saved: saved["model"]["vocab"].pop("a"),
    ],
)
def test_a_damaged_tokenizer_json_is_named(saved_today, damage):
    edit(saved_today / "tokenizer.json", damage)
    with pytest.raises(InputError, match="tokenizer.json: damaged"):
        gpt2_loader.load(saved_today)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("activation_function", "relu"),
        ("activation_function", "gelu"),
        ("scale_attn_by_inverse_layer_idx", True),
        ("scale_attn_weights", False),
        ("tie_word_embeddings", False),
        ("model_type", "gpt_neo"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(tiny_folder, tmp_path, server, monkeypatch, name, value):
    folder = shutil.copytree(tiny_folder, tmp_path / "g")
    edit(folder / "config.json", lambda config: config.update({name: value}))
    publish(folder, server, monkeypatch)
    for source in folder, "some/gpt2":
        with pytest.raises(InputError, match=f"config.json: {name} is {json.dumps(value)}, and"):
            gpt2_loader.load(source)
    assert server.requests == ["/some/gpt2/resolve/main/config.json"]


@pytest.mark.parametrize("name", ["vocab_size", "n_positions", "n_embd", "n_layer", "n_head", "layer_norm_epsilon"])
def test_no_size_is_guessed(tiny_folder, tmp_path, server, monkeypatch, name):
    folder = shutil.copytree(tiny_folder, tmp_path / "g")
    edit(folder / "config.json", lambda config: config.pop(name))
    publish(folder, server, monkeypatch)
    for source in folder, "some/gpt2":
        with pytest.raises(InputError, match=f"config.json: states no {name}"):
            gpt2_loader.load(source)
    assert server.requests == ["/some/gpt2/resolve/main/config.json"]
    for value in None, 0, "4", True, float("nan"):
        edit(folder / "config.json", lambda config, value=value: config.update({name: value}))
        with pytest.raises(InputError, match=f"config.json: {name} cannot be"):
            gpt2_loader.load(folder)


@pytest.mark.parametrize("name", gpt2_loader._IMPLEMENTED["activation_function"])
def test_each_accepted_activation_is_ours(name):
    theirs, x = pytest.importorskip("transformers.activations").ACT2FN[name], torch.linspace(-5, 5, 101)
    torch.testing.assert_close(theirs(x), torch.nn.functional.gelu(x, approximate="tanh"))


@pytest.mark.parametrize("domain", ["humans", "books", "songs"])
def test_a_domain_is_downloaded_and_split(server, monkeypatch, domain):
    pairs = practice.pairs(domain, "all", 2030)
    box = "".join(box_line(table) + "\n" for table, _ in pairs).encode()
    summary = "\n".join(sentence for _, sentence in pairs).encode()  # no final newline, as published
    server.files |= {f"/{domain}.box": box, f"/{domain}.summary": summary}
    monkeypatch.setenv("FEWSHOT_NLG_DATA_URL", server.url)
    with pytest.raises(InputError, match="wrong hash"):  # which is an error, not a reason to practise
        corpus.find(domain)
    monkeypatch.setitem(corpus._DOWNLOADS, domain, (20, blob_id(box), blob_id(summary)))
    found = corpus.find(domain)
    assert (found.kind, found.train) == ("download", pairs[:1000])
    assert found.valid + found.test == [(table, [text]) for table, text in pairs[1000:2000] + pairs[2010:]]
