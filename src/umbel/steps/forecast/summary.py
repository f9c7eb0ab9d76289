"""What `forecast` found, in plain numbers and words."""

from typing import Any

from rich.console import Group, RenderableType

from umbel.core.errors import counted, shorten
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
_MOST_STEPS = 24


@summary_data
class Stretch:
    times: list[float]
    values: list[float]
    lower: list[float] | None = None
    upper: list[float] | None = None


@summary_data
class BackTest:
    stretches: int
    horizon: int
    error: float  # mean absolute
    naive_error: float
    coverage: float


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
    level: float
    forecast: list[dict[str, Any]]
    back_test: BackTest | None

    @property
    def answer(self) -> str:
        first = self.forecast[0]
        middle, lower, upper = (number(first[name]) for name in ("forecast", "lower", "upper"))
        return f"{shorten(self.value)} next {self.unit}: {middle} ({lower} to {upper})."

    @property
    def account(self) -> str:
        season = f", with a season of {self.period}" if self.method in ("additive", "multiplicative") else ""
        account = f"By {_SMOOTHINGS[self.method]} of {counted(self.points, self.unit)}{season}."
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
