"""What the commands say to a person: errors, notes and progress, all on standard error."""

import argparse
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user can put right. The message names the file, the place and the cause."""


def printable(text: str) -> str:
    """Spell out control characters, so that a table's text cannot steer the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda m: ascii(m[0])[1:-1], text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def progress(label: str, total: int) -> Callable[..., None]:
    """Return show(done, details), which redraws one line in a terminal and is sparing in a log."""
    start = shown = time.monotonic()
    terminal = sys.stderr.isatty()

    def show(done: int, details: str = "") -> None:
        nonlocal shown
        now = time.monotonic()
        if done < total and now - shown < (0.2 if terminal else 15):
            return
        shown = now
        minutes, seconds = divmod(round((now - start) * (total - done) / max(done, 1)), 60)
        line = f"{label} {done / max(total, 1):4.0%}  {minutes}:{seconds:02} left  {details}".rstrip()
        end = "" if terminal and done < total else "\n"
        print(f"\r{line}\x1b[K" if terminal else line, end=end, file=sys.stderr, flush=True)

    return show


def positive(text: str) -> int:
    """The type of a flag that counts something."""
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


@contextmanager
def command() -> Iterator[None]:
    """Around a command: what a user can cause ends in one line and an exit code, not a traceback."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would redirect in a code page without most names
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        note("interrupted")
        sys.exit(130)
    except BrokenPipeError:  # as in `generate.py ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        note(
            f"error: {error.filename}: {error.strerror}" if isinstance(error, OSError) and named else f"error: {error}"
        )
        sys.exit(1)
    except RuntimeError as error:
        if "out of memory" not in str(error):  # CUDA raises several types, all with these words
            raise
        note("error: the GPU ran out of memory. Close other programs that use it, or pass --device cpu")
        sys.exit(1)
