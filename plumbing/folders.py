"""Filling a new folder whole or not at all, though another process may want the same one."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from plumbing import disk
from plumbing.console import InputError

_SCRATCH = ".saving-"


def is_free(folder: Path) -> bool:
    return not folder.exists() or folder.is_dir() and not any(folder.glob("[!.]*"))


@contextmanager
def filling(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a hidden folder to write in. Then claim `folder`, and move the files there in the order of `names`."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_SCRATCH, dir=folder, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)
        try:
            (folder / names[0]).touch(exist_ok=False)  # the claim: of two runs, only one can make this file
        except FileExistsError:
            raise InputError(f"{folder}: another run has just been saved there. Choose another folder") from None
        try:
            for name in names:
                disk.replace(Path(scratch, name), folder / name)
        except BaseException:
            for name in reversed(names):
                (folder / name).unlink(missing_ok=True)
            raise
    for leftover in folder.glob(f"{_SCRATCH}*"):  # of a run that was killed, or that has lost the claim
        shutil.rmtree(leftover, ignore_errors=True)
