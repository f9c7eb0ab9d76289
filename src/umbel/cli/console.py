"""Results on standard output; progress, notes and errors on standard error."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from umbel.core import progress
from umbel.core.wording import printable

_WIDTH_IN_A_FILE = 120


def set_up_streams() -> None:
    """A file or a pipe gets UTF-8 with its line ends untouched, where Windows would give it a code page.

    A terminal keeps its encoding, and shows an escape for a character that it lacks.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.isatty():
            stream.reconfigure(errors="backslashreplace")
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def show(result: object) -> None:
    if isinstance(result, str):  # A query, which wrapping could break.
        if result.encode(encoding := sys.stdout.encoding or "utf-8", "replace").decode(encoding) != result:
            say(f"Note: This terminal, in {encoding}, cannot show the query as it is. Run it from a file: --out FILE.")
        print(result)
        return
    if sys.stdout.isatty():
        Console(highlight=False).print(result)
        return
    console = Console(highlight=False, width=_WIDTH_IN_A_FILE)
    with console.capture() as captured:
        console.print(result)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    sys.stdout.flush()


def print_json(data: object) -> None:
    sys.stdout.write(json.dumps(data, indent=2, allow_nan=False) + "\n")


def say(words: str) -> None:
    print(printable(words), file=sys.stderr, flush=True)


class _Spinner(progress.Listener):
    def __init__(self, status: Status) -> None:
        self._status = status

    def stage(self, text: str) -> None:
        self._status.update(Text(f"{printable(text)}…"))

    def note(self, text: str) -> None:
        self._status.console.print(Text(printable(text)))


@contextmanager
def spinning(quiet: bool) -> Iterator[progress.Listener | None]:
    """A spinner on a terminal. Elsewhere there is none, and progress comes in plain lines."""
    if quiet or not sys.stderr.isatty():
        with progress.listening(progress.Listener() if quiet else progress.Printer()):
            yield None
        return
    with Console(stderr=True).status("Starting…") as status, progress.listening(spinner := _Spinner(status)):
        yield spinner
