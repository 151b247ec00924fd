"""Verified downloads and their cache. urllib honours the usual proxy variables."""

import hashlib
import http.client
import os
import re
import urllib.request
from pathlib import Path
from typing import Any

from console import InputError, progress
from files import atomic


class Unreachable(InputError):
    """The server gave no file at all, which is different from giving a wrong one."""


class _HashFromRedirect(urllib.request.HTTPRedirectHandler):
    """huggingface.co states a file's hash in the redirect to its storage."""

    etag = None

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        self.etag = headers.get("X-Linked-Etag", self.etag)
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fewshot-nlg"
    return Path(os.environ.get("FEWSHOT_NLG_CACHE") or default)


def fetch(url: str, path: Path, digest: str | None, timeout: float) -> Path:
    """Download to `path` unless it is there. A file gets that name only once its hash is right.

    `digest` is a SHA-256 or a git blob id. Without one, the server's ETag must be either.
    """
    if path.exists():
        return path
    digest = digest or _stated_hash(url, timeout)
    with _open(url, "GET", timeout) as response, atomic(path) as partial:
        size = getattr(response, "length", None) or 0
        show = progress(f"downloading {path.name}", size)
        with partial.open("wb") as file:
            while chunk := _read(response, url):
                file.write(chunk)
                if size:
                    show(file.tell(), f"{file.tell() / 1e6:.0f} of {size / 1e6:.0f} MB")
        if partial.stat().st_size < size:
            raise InputError(f"{url}: the connection was cut. Nothing was kept; try again")
        if (found := _hash(partial, git=len(digest) == 40)) != digest:
            raise InputError(f"{url}: wrong hash, {found} instead of {digest}. Nothing was kept")
    return path


def _open(url: str, method: str, timeout: float, *handlers: urllib.request.BaseHandler) -> Any:
    try:
        return urllib.request.build_opener(*handlers).open(urllib.request.Request(url, method=method), timeout=timeout)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(f"{url} cannot be reached: {getattr(error, 'reason', error)}") from None


def _stated_hash(url: str, timeout: float) -> str:
    """Asked for with HEAD, as some mirrors send no ETag with the file itself."""
    redirects = _HashFromRedirect()
    with _open(url, "HEAD", timeout, redirects) as response:
        digest = (redirects.etag or response.headers.get("ETag", "")).removeprefix("W/").strip('"')
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest):
        raise InputError(f"{url}: the server states no hash, so the file cannot be verified")
    return digest


def _read(response: http.client.HTTPResponse, url: str) -> bytes:
    try:
        return response.read(1 << 20)
    except (OSError, http.client.HTTPException):
        raise InputError(f"{url}: the connection was cut. Nothing was kept; try again") from None


def _hash(path: Path, git: bool) -> str:
    hasher = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if git else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hasher).hexdigest()
