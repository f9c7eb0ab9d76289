"""What `outliers` found, in plain numbers and words."""

from rich.console import Group, RenderableType

from umbel.core.errors import counted, shorten
from umbel.core.wording import number
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

_MOST_OUTLIERS = 10


@summary_data
class Outlier:
    name: str
    row: int
    score: float
    reasons: list[str]


@summary_data
class OutliersSummary(Summary):
    rows: int
    outliers: int
    method: str
    limit: float
    by_column: dict[str, int]
    most_unusual: list[Outlier]

    @property
    def answer(self) -> str:
        outliers = counted(self.outliers, "outlier") if self.outliers else "No outliers"
        return f"{outliers} in {counted(self.rows, 'row')}."

    @property
    def account(self) -> str:
        score = (
            "A score of 3 means a row as far out as 1 in 1,000 ordinary ones would be, and 4 as 1 in 10,000."
            if self.method == "mixture"
            else "The score is a distance from the other rows, by a one-class SVM."
        )
        return f"{score} Rows above {number(self.limit, 3)} are flagged."

    def __rich__(self) -> RenderableType:
        table = plain_table("row", "score", "what is unusual", left=("row", "what is unusual"))
        for outlier in self.most_unusual[:_MOST_OUTLIERS]:
            table.add_row(text(shorten(outlier.name, 30)), f"{outlier.score:.1f}", Group(*map(text, outlier.reasons)))
        return Group(text(self.answer, "bold"), text(self.account), *(("", table) if self.outliers else ()))
