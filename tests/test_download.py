"""Downloads, against a local server."""

import hashlib
import subprocess

import pytest

import corpus
import gpt2_loader
import practice
from conftest import box_line
from console import InputError
from download import Unreachable, fetch

BODY = bytes(range(256)) * 9000
SHA = hashlib.sha256(BODY).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def test_success_shows_progress_and_is_cached(server, tmp_path, capsys):
    server.files["/f"] = BODY
    for _ in range(2):
        assert fetch(f"{server.url}/f", tmp_path / "c" / "f", SHA, 5).read_bytes() == BODY
    assert server.requests == ["/f"] and "100%" in capsys.readouterr().err


def test_a_blob_id_is_the_one_git_computes(server, tmp_path):
    server.files["/f"] = BODY
    digest = subprocess.run(["git", "hash-object", "--stdin"], input=BODY, capture_output=True).stdout.decode().strip()
    assert fetch(f"{server.url}/f", tmp_path / "f", digest, 5).read_bytes() == BODY


@pytest.mark.parametrize(("fault", "message"), [("hash", "wrong hash"), ("cut", "was cut"), ("none", "states no hash")])
def test_a_failure_leaves_no_file(server, tmp_path, fault, message):
    server.files["/f"] = BODY[::-1] if fault == "hash" else BODY
    server.cut = {"/f"} if fault == "cut" else set()
    with pytest.raises(InputError, match=message):
        fetch(f"{server.url}/f", tmp_path / "c" / "f", None if fault == "none" else SHA, 5)
    assert not list(tmp_path.glob("c/*"))


def test_the_hash_may_come_with_a_redirect(server, tmp_path):
    server.redirects["/f"], server.headers["/f"], server.files["/store"] = "/store", {"X-Linked-Etag": f'"{SHA}"'}, BODY
    assert fetch(f"{server.url}/f", tmp_path / "f", None, 5).read_bytes() == BODY


def test_a_proxy_is_used(server, refusing_url, tmp_path, monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    server.files[f"{refusing_url}/f"] = BODY
    assert fetch(f"{refusing_url}/f", tmp_path / "f", SHA, 5).read_bytes() == BODY


def test_a_model_comes_from_hf_endpoint_and_then_needs_no_network(server, tiny_folder, monkeypatch, refusing_url):
    for file in tiny_folder.iterdir():
        path = f"/some/gpt2/resolve/main/{file.name}"
        server.files[path], server.headers[path] = file.read_bytes(), {"ETag": blob_id(file.read_bytes())}
    for endpoint in server.url, refusing_url:
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        model, tokenizer = gpt2_loader.load("some/gpt2")
        assert model.config.n_embd == 48 and len(tokenizer.encode_ordinary(" defender")) == 1
    assert sorted(server.requests) == sorted(server.files)
    with pytest.raises(Unreachable):
        gpt2_loader.load()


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
