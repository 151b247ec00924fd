"""The HTTP behind download.py: retries, waits, ranges and the token. requests honours the usual proxy variables."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlretrieve

import filelock
import requests
import urllib3
from requests.adapters import HTTPAdapter

from plumbing.console import InputError, note, progress

_CONNECT_TIMEOUT = 5  # seconds. Short, so that a machine without a network is not kept waiting
_LONGEST_WAIT = 301  # seconds that a server may ask for: the five minutes of huggingface.co's quotas, rounded up


class Unreachable(InputError):
    """The server gave no file at all, which is different from giving a wrong one."""

    status: int | None = None  # of its answer, if there was one


@contextmanager
def only_writer(path: Path) -> Iterator[None]:
    """Runs take turns to write a file. Windows could not rename one that another run has open."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{path}.lock")
        try:
            held: AbstractContextManager = lock.acquire(blocking=False)
        except filelock.Timeout:
            note(f"Waiting for another run, which is downloading {path.name}")
            held = lock.acquire()
        except NotImplementedError:  # from an older filelock, on a cluster's file system that has no locks
            held = nullcontext()
        with held:
            yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


class _Retry(urllib3.Retry):
    """urllib3 would wait in silence, for hours if a server asked it to, and give up on a wait that it cannot read."""

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        asked, seconds = response.headers.get("Retry-After", "").strip(), 0.0
        # huggingface.co sends `"api";r=5;t=55` with every answer: 5 requests remain, and more come in 55 seconds.
        used_up = re.search(r";\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)", response.headers.get("RateLimit", ""))
        if used_up and response.status == 429:
            seconds = float(used_up[1]) + 1  # t is rounded
        else:
            with suppress(urllib3.exceptions.InvalidHeader):
                seconds = float(asked) if re.fullmatch(r"\d*\.\d+", asked) else self.parse_retry_after(asked)
        if seconds > _LONGEST_WAIT:
            raise ValueError(f"HTTP {response.status}, and the server asks for a wait of {seconds / 60:.0f} minutes")
        if seconds:
            note(f"The server is busy. Waiting {seconds:.3g} s, as it asks")
        return seconds


class Client(requests.Session):
    def __init__(self, timeout: float, token: str, known_to_exist: bool) -> None:
        super().__init__()
        self.timeout, self.token = (_CONNECT_TIMEOUT, timeout), token
        self.auth = self._sign if token else None  # a plain header would lose to an entry in .netrc
        self.headers["Accept-Encoding"] = "identity"  # a range must count the file's own bytes
        passing = [408, 429, 500, 502, 503, 504] + ([404] if known_to_exist else [])
        # The waits are 0, 1, 2, 4 and 8 seconds. A server that says nothing gets only the first two.
        retry = _Retry(
            5, connect=2, read=2, other=2, backoff_factor=0.5, status_forcelist=passing, raise_on_status=False
        )
        for scheme in "http://", "https://":
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def rebuild_auth(self, request: requests.PreparedRequest, response: requests.Response) -> None:
        """On a redirect, requests drops the token if the host changes, and reads .netrc even if it does not."""
        if not self.token or self.should_strip_auth(response.url, request.url or ""):
            super().rebuild_auth(request, response)

    def _ask(self, method: str, url: str, start: int = 0) -> requests.Response:
        headers = {"Range": f"bytes={start}-"} if start else {}
        try:
            response = self.request(method, url, headers=headers, stream=True, timeout=self.timeout)
        except (OSError, ValueError) as error:
            raise Unreachable(f"{url} cannot be reached: {_cause(error)}") from None
        if response.ok or response.status_code == 416:  # 416: nothing is left after `start`
            return response
        response.close()
        refusal = Unreachable(f"{url} cannot be reached: HTTP {response.status_code} {response.reason}")
        refusal.status = response.status_code
        raise refusal

    def stated_hash(self, url: str) -> str:
        """Asked for with HEAD, as some mirrors send no ETag with the file itself."""
        with self._ask("HEAD", url) as response:
            etag = response.headers.get("ETag", "")
            for redirect in response.history:  # huggingface.co states it in the redirect to its storage
                etag = redirect.headers.get("X-Linked-Etag", etag)
        digest = etag.removeprefix("W/").strip('"')
        if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest):
            raise InputError(f"{url}: the server states no hash, so the file cannot be verified")
        return digest

    def download(self, url: str, partial: Path) -> None:
        """After a cut, ask for the rest, until three tries have brought nothing new."""
        if url.startswith("file:"):  # which requests does not read
            try:
                urlretrieve(url, partial)
            except URLError as error:
                raise Unreachable(f"{url} cannot be reached: {error.reason}") from None
            return
        fruitless = 0
        while fruitless < 3:
            start = partial.stat().st_size if partial.exists() else 0
            with suppress(requests.RequestException), self._ask("GET", url, start) as response:
                if response.status_code != 416:
                    _write(response, partial, start if response.status_code == 206 else 0)  # it may ignore a range
                return
            if partial.stat().st_size <= start:
                fruitless += 1
        raise InputError(f"{url}: the connection was cut. Run again to resume after {start / 1e6:.0f} MB")


def _cause(error: BaseException) -> BaseException:
    """The few words, such as "Connection refused", inside the libraries' several wrappers."""
    while type(error).__module__.startswith(("requests", "urllib3")) and error.__context__:
        error = error.__context__
    return error


def _write(response: requests.Response, partial: Path, start: int) -> None:
    size = start + (response.raw.length_remaining or 0)
    show = progress(f"downloading {partial.name.rsplit('.', 2)[0]}", size)
    partial.touch()
    with partial.open("rb+") as file:  # which keeps the later bytes, if a new start is cut sooner
        file.seek(start)
        for chunk in response.iter_content(2**16):
            file.write(chunk)
            if file.tell() <= size:
                show(file.tell(), f"{file.tell() / 1e6:.0f} of {size / 1e6:.0f} MB")
        file.flush()
        os.fsync(file.fileno())
