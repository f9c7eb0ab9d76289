"""What baskets, forecasts and outliers came to, in plain numbers and words."""

from dataclasses import dataclass
from typing import Any

from umbel.core.errors import counted, shorten
from umbel.core.wording import number, percent
from umbel.report.summary import Source

_SMOOTHINGS = {
    "simple": "simple smoothing",
    "holt": "Holt's trend",
    "damped": "a damped trend",
    "additive": "additive Holt-Winters",
    "multiplicative": "multiplicative Holt-Winters",
}


@dataclass(frozen=True)
class BasketLevel:
    name: str  # empty with no hierarchy
    min_support: float
    min_confidence: float
    itemsets: int
    rules: int
    commonest_items: list[dict[str, Any]]
    commonest_itemsets: list[dict[str, Any]]
    best_rules: list[dict[str, Any]]

    @property
    def account(self) -> str:
        return (
            f"{counted(self.itemsets, 'itemset')} at a support of {number(100 * self.min_support, 3)}% or more, "
            f"and {counted(self.rules, 'rule')} at a confidence of {number(100 * self.min_confidence, 3)}% or more."
        ) + " Lower either to get some." * (not self.rules)


@dataclass(frozen=True)
class BasketsSummary:
    baskets: int
    items: int
    mean_size: float
    layout: str
    itemsets: int
    rules: int
    levels: list[BasketLevel]
    notes: list[str]
    source: Source

    @property
    def answer(self) -> str:
        return (
            f"{counted(self.rules, 'rule')} and {counted(self.itemsets, 'frequent itemset')} in "
            f"{counted(self.baskets, 'basket')}."
        )

    @property
    def account(self) -> str:
        return (
            f"Read as {self.layout}: {counted(self.items, 'item')}, {number(self.mean_size, 2)} in a basket on average."
        )


@dataclass(frozen=True)
class Stretch:
    times: list[float]
    values: list[float]
    lower: list[float] | None = None
    upper: list[float] | None = None


@dataclass(frozen=True)
class BackTest:
    stretches: int
    horizon: int
    error: float  # mean absolute
    naive_error: float
    coverage: float


@dataclass(frozen=True)
class ForecastSummary:
    value: str
    time: str
    unit: str
    points: int
    period: int
    method: str
    parameters: dict[str, float]
    aicc: dict[str, float]
    level: float
    forecast: list[dict[str, Any]]
    back_test: BackTest | None
    notes: list[str]
    source: Source

    @property
    def answer(self) -> str:
        first = self.forecast[0]
        middle, lower, upper = (number(first[name]) for name in ("forecast", "lower", "upper"))
        return f"{shorten(self.value)} next {self.unit}: {middle} ({lower} to {upper})."

    @property
    def account(self) -> str:
        season = f", with a season of {self.period}" * (self.method in ("additive", "multiplicative"))
        account = f"By {_SMOOTHINGS[self.method]} of {counted(self.points, self.unit)}{season}."
        if not (test := self.back_test):
            return account
        naive = "the last season" if 1 < self.period < self.points / 2 else "the last value"
        return (
            f"{account} Forecasts of the last {counted(test.stretches * test.horizon, self.unit)} were off by "
            f"{number(test.error, 3)} on average, and repeating {naive} by {number(test.naive_error, 3)}. "
            f"The {percent(self.level)} interval held {percent(test.coverage)} of them."
        )


@dataclass(frozen=True)
class Outlier:
    name: str
    row: int
    score: float
    reasons: list[str]


@dataclass(frozen=True)
class OutliersSummary:
    rows: int
    outliers: int
    method: str
    limit: float
    by_column: dict[str, int]
    most_unusual: list[Outlier]
    notes: list[str]
    source: Source

    @property
    def answer(self) -> str:
        return (
            f"{counted(self.outliers, 'outlier') if self.outliers else 'No outliers'} in {counted(self.rows, 'row')}."
        )

    @property
    def account(self) -> str:
        score = (
            "A score of 3 means a row as far out as 1 in 1,000 ordinary ones would be, and 4 as 1 in 10,000."
            if self.method == "mixture"
            else "The score is a distance from the other rows, by a one-class SVM."
        )
        return f"{score} Rows above {number(self.limit, 3)} are flagged."
