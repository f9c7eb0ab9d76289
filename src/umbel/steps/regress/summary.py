"""How well a regressor predicts, in plain numbers and words."""

from rich.console import Group, RenderableType

from umbel.core.errors import shorten
from umbel.core.wording import amount, number
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text
from umbel.steps.supervised.wording import by_folds, tested_rows

TITLES = {"linear": "A linear model", "tree": "A decision tree", "boosted": "A model of boosted trees"}
_MOST_PRINTED, _LEAST_RISE, _LEAST_R2 = 8, 0.005, 0.02


@summary_data
class RegressionScores:
    rows: int
    r2: float | None  # None if these rows all have one target
    mae: float
    rmse: float
    nine_in_ten: float  # the error that so many rows stay within
    baseline_mae: float  # of always guessing the median
    baseline_rmse: float  # of always guessing the mean


@summary_data
class Setting:
    value: str
    prediction: float  # the mean, were every row to have that value


@summary_data
class Influence:
    column: str
    rise: float  # of the RMSE, when the column is shuffled
    low: Setting
    high: Setting


@summary_data
class Coefficient:
    column: str | None  # None for the constant
    level: str | None  # None for a slope
    value: float


@summary_data
class RegressionNode:
    depth: int
    condition: str
    rows: int
    prediction: float
    is_leaf: bool


@summary_data
class RegressionSummary(Summary):
    rows: int
    target: str
    method: str
    r2: float
    mae: float
    rmse: float
    folds: int
    group: str | None  # the column whose values stay in one fold
    cross_validated: RegressionScores
    held_out: RegressionScores
    has_test_rows: bool
    tried: dict[str, RegressionScores]
    columns: dict[str, str]
    importance: list[Influence]
    coefficients: list[Coefficient]
    tree: list[RegressionNode]

    @property
    def is_useful(self) -> bool:
        return self.r2 >= _LEAST_R2

    @property
    def answer(self) -> str:
        title, target = TITLES[self.method], shorten(self.target, 40)
        errors = f"{number(self.mae, 3)}, against {number(self.cross_validated.baseline_mae, 3)}"
        verdict = (
            f"{title} predicts {target} with" if self.is_useful else f"These columns hardly predict {target}. There is"
        )
        return f"{verdict} an average error of {errors} for always guessing the median."

    @property
    def account(self) -> str:
        tested, held_out = tested_rows(self.held_out.rows, self.has_test_rows), number(self.held_out.mae, 3)
        return (
            f"{by_folds(self.folds, self.group)} R² is {self.r2:z.2f}, and nine errors in ten are within "
            f"{number(self.cross_validated.nine_in_ten, 3)}. On {tested} the average error is {held_out}."
        )

    @property
    def weighty(self) -> list[Influence]:
        """The columns that the predictions rest on."""
        used = [
            own for own in self.importance if own.low.prediction != own.high.prediction or own.rise > self.rmse / 10
        ]
        return [own for own in used if self.is_useful and own.rise > _LEAST_RISE * self.rmse]

    def in_units(self, prediction: float) -> str:
        return amount(prediction, False, self.cross_validated.baseline_rmse)

    def __rich__(self) -> RenderableType:
        table = plain_table(
            "matters most", "RMSE rises by", "from", "to", "prediction", left=("matters most", "prediction")
        )
        for own in self.weighty[:_MOST_PRINTED]:
            values = (text(shorten(setting.value, 16)) for setting in (own.low, own.high))
            moves = f"{self.in_units(own.low.prediction)} → {self.in_units(own.high.prediction)}"
            table.add_row(text(shorten(own.column, 26)), number(own.rise, 3), *values, moves)
        tried = ", ".join(f"{name} {scores.r2:z.2f}" for name, scores in self.tried.items())
        parts: list[RenderableType] = ["", table] if self.weighty else []
        parts += ["", text(f"R² of those tried: {tried}.")] if len(self.tried) > 1 else []
        return Group(text(self.answer, "bold"), text(self.account), *parts)
