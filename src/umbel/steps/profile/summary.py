"""A table's profile in plain numbers and words: what `--json` prints."""

from dataclasses import dataclass, field

from umbel.core import wording
from umbel.report.summary import Source


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Correlation:
    one: str
    other: str
    pearson: float
    spearman: float


@dataclass(frozen=True)
class ProfileSummary:
    rows: int
    duplicate_rows: int
    overview: str
    columns: list[ColumnFacts]
    findings: list[str]
    correlations: list[Correlation]  # the strongest first
    correlations_cover: str  # says so when they come from a part of the table
    matrix_names: list[str]
    matrix: list[list[float | None]]
    notes: list[str]
    source: Source
