"""Results as terminal text. Users' text goes in as `Text`, never as markup, with control characters spelled out."""

import io
import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from umbel.core.wording import printable


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def plain_table(*headers: str, left: tuple[str, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header in headers:
        is_left = header in left
        table.add_column(header, justify="left" if is_left else "right", no_wrap=not is_left, overflow="fold")
    return table


def as_text(renderable: object) -> str:
    """In characters that `print` can write: on Windows, a script's redirected output has only a code page."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    file = io.TextIOWrapper(io.BytesIO(), encoding, errors="backslashreplace")
    Console(file=file, width=100, color_system=None, force_jupyter=False, legacy_windows=False).print(renderable)
    file.seek(0)
    return "\n".join(line.rstrip() for line in file.read().splitlines())
