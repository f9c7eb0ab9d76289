"""Results as terminal text. Users' text goes in as `Text`, never as markup, with control characters spelled out."""

import io
import math
import sys
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from umbel.core.errors import counted, shorten
from umbel.core.wording import number, percent, printable
from umbel.report.summary import Summary
from umbel.steps.profile.summary import ProfileSummary

_MOST_LINES = 100
_MOST_CLUSTERS = 50
_MOST_BARS = 10


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def plain_table(*headers: str, left: tuple[str, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(
            header, justify="left" if header in left else "right", no_wrap=header not in left, overflow="fold"
        )
    return table


def as_text(renderable: Any) -> str:
    """In characters that `print` can write: on Windows, a script's redirected output has only a code page."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    file = io.TextIOWrapper(io.BytesIO(), encoding, errors="backslashreplace")
    Console(file=file, width=100, color_system=None, force_jupyter=False, legacy_windows=False).print(renderable)
    file.seek(0)
    return "\n".join(line.rstrip() for line in file.read().splitlines())


def clusters(summary: Summary) -> RenderableType:
    parts: list[RenderableType] = [text(summary.answer, "bold"), ""]
    if summary.k > 1:
        about = "rule, and what sets it apart"
        resampled = any(one.stability is not None for one in summary.clusters)
        table = plain_table("#", "rows", about, "precision", "recall", *["stability"] * resampled, left=(about,))
        for one in summary.clusters[:_MOST_CLUSTERS]:
            words = Text("\n").join([text(one.rule), *(text(line, "dim") for line in one.gist)])
            scores = (f"{score:.2f}" for score in (one.precision, one.recall, one.stability) if score is not None)
            table.add_row(Text(str(one.cluster), "bold"), f"{one.size:,}\n[dim]{percent(one.share)}", words, *scores)
        parts += [table, f"These are the {_MOST_CLUSTERS} largest.\n" if summary.k > _MOST_CLUSTERS else ""]
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    others = [f"{other.k}: {other.reason}" for other in summary.other_k]
    for heading, lines in (summary.facts | {"Other k": others}).items():
        if lines:
            facts.add_row(heading, Group(*map(text, lines)))
    return Group(*parts, facts)


def assigned(summary: dict[str, Any]) -> RenderableType:
    if "predictions" in summary:
        table = plain_table("prediction", "rows", left=("prediction",))
        for name, count in summary["predictions"].items():
            table.add_row(text(name), f"{count:,}")
        return Group(text(f"Predicted {counted(summary['rows'] - summary['unassigned'], 'row')}.", "bold"), "", table)
    table = plain_table("#", "rows", "rule", left=("rule",))
    for one in summary["clusters"]:
        table.add_row(str(one["cluster"]), f"{one['size']:,}", text(one["rule"]))
    if summary["unassigned"]:
        table.add_row("", f"{summary['unassigned']:,}", "no cluster")
    return Group(text(f"Labelled {counted(summary['rows'], 'row')}.", "bold"), "", table)


def profile(summary: ProfileSummary) -> RenderableType:
    title = text(f"{counted(summary.rows, 'row')} and {counted(len(summary.columns), 'column')}.", "bold")
    parts: list[RenderableType] = [title, text(summary.overview)]
    shown = summary.columns[:_MOST_LINES]
    kinds = plain_table(
        "column", "kind", "blanks", "distinct", "mode", "commonest", left=("column", "kind", "mode", "commonest")
    )
    spreads = plain_table(
        "column", "min", "q1", "median", "q3", "max", "deviation", "histogram", left=("column", "histogram")
    )
    for one in shown:
        levels = ", ".join(
            f"{shorten(level, 16)} {count:,}" for level, count in list(one.commonest.items())[:3] if count > 1
        )
        name = text(shorten(one.name, 30))
        kinds.add_row(
            name, one.kind, f"{one.blanks:,}", f"{one.distinct:,}", text(shorten(one.shown(one.mode), 16)), text(levels)
        )
        if one.histogram and one.kind != "id" and one.distinct > 1:
            figures = map(one.shown, (one.minimum, one.lower_quartile, one.median, one.upper_quartile, one.maximum))
            spreads.add_row(name, *figures, number(one.deviation or 0.0), _bars(one.histogram))
    parts += ("", kinds, "", spreads) if spreads.rows else ("", kinds)
    if len(shown) < len(summary.columns):
        parts.append(f"The report lists more of the {len(summary.columns):,} columns.")
    pairs = [f"{pair.pearson:+.2f}  {shorten(pair.one)} and {shorten(pair.other)}" for pair in summary.correlations[:5]]
    for heading, lines in (("Strongest correlations", pairs), ("Worth a look", summary.findings[:_MOST_LINES])):
        if lines:
            parts += ["", text(heading, "bold"), *map(text, lines)]
    return Group(*parts)


def _bars(counts: list[int]) -> str:
    step = math.ceil(len(counts) / _MOST_BARS)
    counts = [sum(counts[first : first + step]) for first in range(0, len(counts), step)]
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / max(counts))] for count in counts)
