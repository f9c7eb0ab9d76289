"""The app's HTML. Jinja escapes every value."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from umbel.core.errors import shorten

STATIC = Path(__file__).parent / "static"


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("umbel.app"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"thousands": "{:,}".format, "shorten": shorten, "cell": _cell}
    templates.globals["style"] = (STATIC / "app.css").read_text("utf-8")
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else shorten(str(value), 80)
