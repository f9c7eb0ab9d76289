"""A table's profile in plain numbers and words: what `--json` prints."""

import math
from dataclasses import field

from rich.console import Group, RenderableType

from umbel.core import wording
from umbel.core.errors import counted, shorten
from umbel.core.wording import number
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

_MOST_LINES = 100
_MOST_BARS = 10


@summary_data
class ColumnFacts:
    """Dates are days since 1970."""

    name: str
    kind: str
    is_date: bool
    blanks: int
    distinct: int
    mode: float | str | None  # None when no value repeats
    commonest: dict[str, int] = field(default_factory=dict)
    minimum: float | None = None
    lower_quartile: float | None = None
    median: float | None = None
    upper_quartile: float | None = None
    maximum: float | None = None
    mean: float | None = None
    deviation: float | None = None
    histogram: list[int] = field(default_factory=list)
    edges: list[float] = field(default_factory=list)
    outliers: int = 0
    placeholders: dict[str, int] = field(default_factory=dict)  # a suspected value, and how often it occurs

    def shown(self, value: float | str | None) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        return wording.amount(value, self.is_date, (self.maximum or 0.0) - (self.minimum or 0.0))


@summary_data
class Correlation:
    one: str
    other: str
    pearson: float
    spearman: float


@summary_data
class ProfileSummary(Summary):
    rows: int
    duplicate_rows: int
    overview: str
    columns: list[ColumnFacts]
    findings: list[str]
    correlations: list[Correlation]  # the strongest first
    correlations_cover: str  # says so when they come from a part of the table
    matrix_names: list[str]
    matrix: list[list[float | None]]

    def __rich__(self) -> RenderableType:
        title = text(f"{counted(self.rows, 'row')} and {counted(len(self.columns), 'column')}.", "bold")
        parts: list[RenderableType] = [title, text(self.overview)]
        shown = self.columns[:_MOST_LINES]
        left = "column", "kind", "mode", "commonest", "histogram"
        kinds = plain_table("column", "kind", "blanks", "distinct", "mode", "commonest", left=left)
        spreads = plain_table("column", "min", "q1", "median", "q3", "max", "deviation", "histogram", left=left)
        for facts in shown:
            commonest = list(facts.commonest.items())[:3]
            levels = ", ".join(f"{shorten(level, 16)} {count:,}" for level, count in commonest if count > 1)
            name, mode = text(shorten(facts.name, 30)), text(shorten(facts.shown(facts.mode), 16))
            kinds.add_row(name, facts.kind, f"{facts.blanks:,}", f"{facts.distinct:,}", mode, text(levels))
            if facts.histogram and facts.kind != "id" and facts.distinct > 1:
                figures = facts.minimum, facts.lower_quartile, facts.median, facts.upper_quartile, facts.maximum
                deviation = number(facts.deviation or 0.0)
                spreads.add_row(name, *map(facts.shown, figures), deviation, _bars(facts.histogram))
        parts += ("", kinds, "", spreads) if spreads.rows else ("", kinds)
        if len(shown) < len(self.columns):
            parts.append(f"The report lists more of the {len(self.columns):,} columns.")
        strongest = self.correlations[:5]
        pairs = [
            f"{pair.pearson:+.2f}, by ranks {pair.spearman:+.2f}  {shorten(pair.one)} and {shorten(pair.other)}"
            for pair in strongest
        ]
        for heading, lines in (("Strongest correlations", pairs), ("Worth a look", self.findings[:_MOST_LINES])):
            if lines:
                parts += ["", text(heading, "bold"), *map(text, lines)]
        return Group(*parts)


def _bars(counts: list[int]) -> str:
    step = math.ceil(len(counts) / _MOST_BARS)
    counts = [sum(counts[first : first + step]) for first in range(0, len(counts), step)]
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / max(counts))] for count in counts)
