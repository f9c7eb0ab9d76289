"""Results as HTML: one file that works offline. Jinja escapes every value."""

import html
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup
from platformdirs import user_cache_path

from umbel.core import wording
from umbel.core.errors import counted, listing, shorten
from umbel.core.families import FAMILIES
from umbel.core.hints import Hint, flag, page_spelling, worded
from umbel.report.colours import colour

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT = re.compile(rf"({_LETTER}(?:[\d_ \u200c-]*{_LETTER})*\w*)")


class _OptionalCache(FileSystemBytecodeCache):
    """A full or read-only disk costs only the time to compile the templates."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("umbel", "."), autoescape=True, undefined=StrictUndefined, finalize=_spelled
    )
    with suppress(OSError):  # Never in UMBEL_CACHE, which may have come from someone else with a workflow.
        (folder := user_cache_path("umbel") / "templates" / version("umbel")).mkdir(parents=True, exist_ok=True)
        templates.bytecode_cache = _OptionalCache(str(folder))
    templates.filters |= {"number": wording.number, "amount": wording.amount, "percent": wording.percent}
    templates.filters |= {function.__name__: function for function in (counted, listing, shorten, colour, isolated)}
    templates.filters |= {"first_value": lambda mapping: next(iter(mapping.values())), "thousands": "{:,}".format}
    templates.globals |= {"families": FAMILIES, "version": version("umbel"), "bokeh": _bokeh_script, "zip": zip}
    templates.globals["flag"] = flag
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return templates


def _spelled(value: object) -> object:
    return worded(value, page_spelling.get()) if isinstance(value, Hint) else value


def isolated(text: str) -> Markup:
    """Each name that runs from right to left keeps its place, where it would draw in the signs and numbers after it."""
    pieces = _RIGHT_TO_LEFT.split(text)
    return Markup().join(Markup("<bdi>{}</bdi>").format(own) if at % 2 else own for at, own in enumerate(pieces))


def _bokeh_script() -> str:
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    return "\n".join((folder / f"{name}.min.js").read_text(encoding="utf-8") for name in ("bokeh", "bokeh-api"))


def render(template: str, **values: object) -> str:
    """`template` is a path in the package. A page extends base.html, which has the notes and the source."""
    return _templates().get_template(template).render(values)


def framed(page: str) -> str:
    """A whole page, set in a notebook."""
    style = "width: 100%; height: 640px; border: 0"
    return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page)}" style="{style}"></iframe>'
