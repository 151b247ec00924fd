"""Downloads that are retried, resumed and verified, and their cache. requests honours the usual proxy variables."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlretrieve

import requests
import urllib3
from requests.adapters import HTTPAdapter

from console import InputError, note, progress

_CONNECT_TIMEOUT = 5  # seconds. Short, so that a machine without a network is not kept waiting
_LONGEST_WAIT = 300  # seconds, of a Retry-After
_CHUNK = 1 << 16


class Unreachable(InputError):
    """The server gave no file at all, which is different from giving a wrong one."""

    status: int | None = None  # of its answer, if there was one


class _Retry(urllib3.Retry):
    """urllib3 would wait in silence, and for hours if a server asked it to."""

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        seconds = super().get_retry_after(response)
        if seconds and seconds > _LONGEST_WAIT:
            raise ValueError(f"HTTP {response.status}, and the server asks for a wait of {seconds / 60:.0f} minutes")
        if seconds:
            note(f"The server is busy. Waiting {seconds:.0f} s, as it asks")
        return seconds


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fewshot-nlg"
    return Path(os.environ.get("FEWSHOT_NLG_CACHE") or default)


def fetch(url: str, path: Path, digest: str | None, timeout: float, token: str = "") -> Path:
    """Download to `path` unless it is there. A file gets that name only once its hash is right.

    `digest` is a SHA-256 or a git blob id. Without one, the server's ETag must be either.
    """
    if path.exists():
        return path
    with _session(token, known_to_exist=bool(digest)) as session:
        digest = digest or _stated_hash(session, url, timeout)
        partial = path.with_name(f"{path.name}.{digest[:8]}.partial")  # so that only the same content is resumed
        try:
            _download(session, url, partial, timeout)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    with suppress(FileNotFoundError):  # another run may finish the same download first
        if _hash(partial, git=len(digest) == 40) == digest and not path.exists():
            partial.replace(path)
    partial.unlink(missing_ok=True)
    if not path.exists():
        raise InputError(f"{url}: wrong hash, not {digest}. Nothing was kept")
    return path


def _session(token: str, known_to_exist: bool) -> requests.Session:
    passing = [408, 429, 500, 502, 503, 504]
    if known_to_exist:
        passing.append(404)
    # The waits are 0, 1, 2, 4 and 8 seconds. A server that says nothing gets only the first two.
    retry = _Retry(5, connect=2, read=2, other=2, backoff_factor=0.5, status_forcelist=passing, raise_on_status=False)
    session = requests.Session()
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    session.headers["Accept-Encoding"] = "identity"  # a range must count the file's own bytes
    if token:
        session.headers["Authorization"] = f"Bearer {token}"  # requests drops it on a redirect to another host
    return session


def _ask(session: requests.Session, method: str, url: str, timeout: float, start: int = 0) -> requests.Response:
    headers = {"Range": f"bytes={start}-"} if start else {}
    try:
        response = session.request(method, url, headers=headers, stream=True, timeout=(_CONNECT_TIMEOUT, timeout))
    except (OSError, ValueError) as error:
        raise Unreachable(f"{url} cannot be reached: {_cause(error)}") from None
    if response.ok or response.status_code == 416:  # 416: nothing is left after `start`
        return response
    response.close()
    refusal = Unreachable(f"{url} cannot be reached: HTTP {response.status_code} {response.reason}")
    refusal.status = response.status_code
    raise refusal


def _cause(error: BaseException) -> BaseException:
    """The few words, such as "Connection refused", inside the libraries' several wrappers."""
    while type(error).__module__.startswith(("requests", "urllib3")) and error.__context__:
        error = error.__context__
    return error


def _stated_hash(session: requests.Session, url: str, timeout: float) -> str:
    """Asked for with HEAD, as some mirrors send no ETag with the file itself."""
    with _ask(session, "HEAD", url, timeout) as response:
        etag = response.headers.get("ETag", "")
        for redirect in response.history:  # huggingface.co states it in the redirect to its storage
            etag = redirect.headers.get("X-Linked-Etag", etag)
    digest = etag.removeprefix("W/").strip('"')
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest):
        raise InputError(f"{url}: the server states no hash, so the file cannot be verified")
    return digest


def _download(session: requests.Session, url: str, partial: Path, timeout: float) -> None:
    """After a cut, ask for the rest, until three tries have brought nothing new."""
    partial.parent.mkdir(parents=True, exist_ok=True)
    if url.startswith("file:"):  # which requests does not read
        try:
            urlretrieve(url, partial)
        except URLError as error:
            raise Unreachable(f"{url} cannot be reached: {error.reason}") from None
        return
    fruitless = 0
    while fruitless < 3:
        start = _size(partial)
        with suppress(requests.RequestException), _ask(session, "GET", url, timeout, start) as response:
            if response.status_code != 416:
                _write(response, partial, start if response.status_code == 206 else 0)  # a server may ignore a range
            return
        if _size(partial) <= start:
            fruitless += 1
    raise InputError(f"{url}: the connection was cut. Run again to resume after {_size(partial) / 1e6:.0f} MB")


def _write(response: requests.Response, partial: Path, start: int) -> None:
    """Each byte goes to its own place, so two runs that download at once write the same file."""
    size = start + (response.raw.length_remaining or 0)
    show = progress(f"downloading {partial.name.rsplit('.', 2)[0]}", size)
    partial.touch()
    with partial.open("rb+") as file:
        file.seek(start)
        for chunk in response.iter_content(_CHUNK):
            file.write(chunk)
            if file.tell() <= size:
                show(file.tell(), f"{file.tell() / 1e6:.0f} of {size / 1e6:.0f} MB")
        file.flush()
        os.fsync(file.fileno())


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _hash(path: Path, git: bool) -> str:
    hasher = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if git else hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            hasher.update(chunk)
    return hasher.hexdigest()
