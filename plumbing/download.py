"""Downloads that are retried, resumed and verified, and their cache."""

import os
from pathlib import Path

from plumbing import disk, transfer
from plumbing.console import InputError
from plumbing.hashes import file_hash
from plumbing.transfer import Unreachable as Unreachable


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fewshot-nlg"
    return Path(os.environ.get("FEWSHOT_NLG_CACHE") or default)


def fetch(url: str, path: Path, digest: str | None, timeout: float, token: str = "") -> Path:
    """Download to `path` unless it is there. A file gets that name only once its hash is right.

    `digest` is a SHA-256 or a git blob id. Without one, the server's ETag must be either.
    """
    if path.exists():  # so that a full cache may be read-only
        return path
    with transfer.only_writer(path), transfer.Client(timeout, token, known_to_exist=bool(digest)) as client:
        if path.exists():  # another run has fetched it while this one waited
            return path
        digest = digest or client.stated_hash(url)
        partial = path.with_name(f"{path.name}.{digest[:8]}.partial")  # so that only the same content is resumed
        client.download(url, partial)
        if file_hash(partial, git=len(digest) == 40) != digest:
            partial.unlink()
            raise InputError(f"{url}: wrong hash, not {digest}. Nothing was kept")
        disk.replace(partial, path)
    return path
