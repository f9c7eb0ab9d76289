"""What `forecast` found, in plain numbers and words."""

from typing import Any

from rich.console import Group, RenderableType

from umbel.core.errors import counted, listing, shorten
from umbel.core.wording import number, percent
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

_SMOOTHINGS = {
    "simple": "simple smoothing",
    "holt": "Holt's trend",
    "damped": "a damped trend",
    "additive": "additive Holt-Winters",
    "multiplicative": "multiplicative Holt-Winters",
}
_MOST_STEPS, _MOST_SERIES, _FAR_WORSE = 24, 10, 1.5


@summary_data
class Stretch:
    times: list[float]
    values: list[float]
    lower: list[float] | None = None
    upper: list[float] | None = None


@summary_data
class Curves:
    past: Stretch
    future: Stretch
    tested: list[Stretch]
    is_dated: bool


@summary_data
class BackTest:
    stretches: int
    horizon: int
    error: float  # mean absolute
    naive_error: float
    coverage: float

    @property
    def is_far_worse(self) -> bool:
        return self.error > _FAR_WORSE * self.naive_error > 0


@summary_data
class ForecastSummary(Summary):
    value: str
    time: str
    unit: str
    points: int
    period: int
    method: str
    parameters: dict[str, float]
    aicc: dict[str, float]
    shares: dict[str, float]  # of each method in the forecast
    level: float
    forecast: list[dict[str, Any]]
    back_test: BackTest | None
    last_is_estimated: bool

    @property
    def answer(self) -> str:
        first = self.forecast[0]
        middle, lower, upper = (number(first[name]) for name in ("forecast", "lower", "upper"))
        return f"{shorten(self.value)} next {self.unit}: {middle} ({lower} to {upper})."

    @property
    def account(self) -> str:
        season = f", with a season of {self.period}" if self.method in ("additive", "multiplicative") else ""
        how = "By" if self.shares[self.method] > 0.99 else "Mainly by"
        account = f"{how} {_SMOOTHINGS[self.method]} of {counted(self.points, self.unit)}{season}."
        account += f" The last {self.unit} seemed not to be over, so it was estimated." * self.last_is_estimated
        if not (test := self.back_test):
            return account
        naive = "the last season" if 1 < self.period < self.points / 2 else "the last value"
        return (
            f"{account} Forecasts of the last {counted(test.stretches * test.horizon, self.unit)} were off by "
            f"{number(test.error, 3)} on average, and repeating {naive} by {number(test.naive_error, 3)}. "
            f"The {percent(self.level)} interval held {percent(test.coverage)} of them."
        )

    def __rich__(self) -> RenderableType:
        table = plain_table("for", "forecast", "lower", "upper", left=("for",))
        for row in self.forecast[:_MOST_STEPS]:
            table.add_row(row[self.time], *(number(row[name]) for name in ("forecast", "lower", "upper")))
        return Group(text(self.answer, "bold"), text(self.account), "", table)


@summary_data
class SeriesLine:
    """One of several series. One that could not be forecast has only a note."""

    name: str
    points: int | None = None
    method: str | None = None
    next: float | None = None
    error: float | None = None
    naive_error: float | None = None
    coverage: float | None = None
    note: str | None = None


@summary_data
class SeveralSummary(Summary):
    value: str
    time: str
    by: list[str]
    series: int
    level: float
    methods: dict[str, int]  # for how many series each was the main one
    tested: int
    beat_naive: int
    coverage: float | None
    largest: list[SeriesLine]

    @property
    def answer(self) -> str:
        return f"{shorten(self.value)} is forecast for {self.series:,} series, by {listing(self.by)}."

    @property
    def account(self) -> str:
        if self.coverage is None:
            return "They are too short for a back-test."
        return (
            f"In the back-test, {self.beat_naive:,} of {self.tested:,} did as well as repeating the past, or better. "
            f"The {percent(self.level)} intervals held {percent(self.coverage)} of the outcomes."
        )

    def __rich__(self) -> RenderableType:
        table = plain_table("series", "main method", "next", "error", "naive error", left=("series", "main method"))
        for line in self.largest[:_MOST_SERIES]:
            errors = ("" if error is None else number(error, 3) for error in (line.error, line.naive_error))
            table.add_row(text(shorten(line.name, 40)), line.method, number(line.next or 0), *errors)
        more = [text(f"and {self.series - _MOST_SERIES:,} smaller ones")] if self.series > _MOST_SERIES else []
        return Group(text(self.answer, "bold"), text(self.account), "", table, *more)
