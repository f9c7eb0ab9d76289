"""Puts a clustering's page together: the level that it was asked for, and the others for the page to switch to."""

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from umbel.columns.encoding import Input
from umbel.methods.compiling import serial_blas
from umbel.report.colours import COLOURS, colour
from umbel.report.pages import render
from umbel.results.explorer.layout import PageLayout
from umbel.results.explorer.picture import empty_plot, picture_of
from umbel.results.explorer.rows import ListedRows
from umbel.results.summary import ClusteringSummary

_PART = re.compile(r"<!--part (\w+)-->(.*?)<!--end-->", re.DOTALL)  # Users' text is escaped, so it has no such mark.
_MOST_COMPARED = 60


@dataclass(frozen=True)
class PageLevel:
    summary: ClusteringSummary
    layout: PageLayout
    described: Sequence[Input]
    given_names: Mapping[str, str]


def explorer_page(shown: PageLevel, others: Sequence[PageLevel]) -> str:
    layout, summary, levels = shown.layout, shown.summary, [shown, *others]
    listed = ListedRows(layout.rows, layout.further_cells) if layout.rows else None
    ks = sorted(level.summary.k for level in levels)
    context = {"noun": layout.noun, "held_levels": ks, "listed": listed and listed.facts}
    data: dict[str, Any] = {"first": summary.k, "noun": layout.noun, "picture": None}
    data |= {"levels": [_level(level, listed, context if level is not shown else None) for level in levels]}
    data |= {"colours": [colour(cluster) for cluster in range(COLOURS + 1)], **(listed.data() if listed else {})}
    labels = {level.summary.k: level.layout.rows.assignment.labels for level in levels if level.layout.rows}
    with serial_blas():
        if layout.rows and listed:
            data["picture"] = picture_of(layout, layout.rows, listed.rows, shown.described, _used(summary))
        details = layout.details(summary, labels) if layout.details else {}
    plots = details.pop("plots", {}) | ({"picture": empty_plot()} if data["picture"] else {})
    data["own"] = details.pop("data", None)
    picture = data["picture"]
    return render(
        layout.template, summary=summary, plots=plots, picture=picture, data=_packed(data), **context, **details
    )


def _used(summary: ClusteringSummary) -> set[str]:
    return {role.name for role in summary.roles if role.role == "used"}


def _level(level: PageLevel, listed: ListedRows | None, context: Mapping[str, Any] | None) -> dict[str, Any]:
    """With a context, it has its own parts of the page too."""
    summary, rows, used = level.summary, level.layout.rows, _used(level.summary)
    clusters = [{"name": cluster.name, "words": cluster.telling_words} for cluster in summary.clusters]
    compared = [{"name": own.name, "isCategory": own.type == "category"} for own in level.described if own.name in used]
    facts = {"k": summary.k, "clusters": clusters, "given": dict(level.given_names), "used": compared[:_MOST_COMPARED]}
    if context is not None:
        facts["parts"] = dict(_PART.findall(render(level.layout.template, summary=summary, only_parts=True, **context)))
    return facts | (listed.results(rows.assignment) if listed and rows else {})


def _packed(data: Mapping[str, Any]) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=vars)
    return base64.b64encode(zlib.compress(text.encode(errors="replace"), 2)).decode()
