"""What `discretise` and `features` found, in plain numbers and words."""

from rich.console import Group, RenderableType

from umbel.core.errors import listing, shorten
from umbel.core.wording import number
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

_MOST_LINES = 60


@summary_data
class Loss:
    """The best accuracy that a classifier could reach, and the number of distinct rows."""

    before: float
    after: float
    distinct_before: int
    distinct_after: int


@summary_data
class Bin:
    name: str
    counts: list[float]  # in each class


@summary_data
class Histogram:
    """Places run from 0 to 1 across the picture."""

    bars: list[list[float]]  # each with a count for each class
    ticks: list[tuple[float, str]]
    borders: list[tuple[float, float]]  # where each starts and ends; a ramp has width
    beyond: str  # about the values that are off the picture


@summary_data
class BinnedColumn:
    name: str
    method: str
    cuts: list[float] | list[str]
    ramps: list[list[float]] | list[list[str]]
    groups: dict[str, str]  # each value of a category, and its bin
    bins: list[Bin]
    loss: Loss | None


@summary_data
class BinsSummary(Summary):
    answer: str
    rows: int
    target: str | None
    classes: list[str]
    baseline: float | None  # the share of the commonest class
    columns: list[BinnedColumn]
    loss: Loss | None

    def __rich__(self) -> RenderableType:
        figures = ("ceiling", "after") if self.loss else ()
        table = plain_table("column", "bins", *figures, left=("column", "bins"))

        def shown(loss: Loss | None) -> list[str]:
            return [f"{loss.before:.1%}", f"{loss.after:.1%}"] if loss else []

        for column in self.columns[:_MOST_LINES]:
            names = [part.name for part in column.bins]
            bins = "   ".join([*names[:8], f"and {len(names) - 8:,} more"] if len(names) > 8 else names)
            table.add_row(text(shorten(column.name, 30)), text(bins), *shown(column.loss))
        if self.loss:
            table.add_row(text("whole table", "bold"), "", *shown(self.loss))
        meaning = [text("The ceiling is the most that a classifier could get right by learning these rows by heart.")]
        return Group(text(self.answer, "bold"), *(meaning if figures else []), "", table, *_more(len(self.columns)))


@summary_data
class RankedColumn:
    name: str
    kept: bool
    score: float  # alone, by the criterion
    filters: dict[str, float]  # by the other measures


@summary_data
class Subset:
    size: int
    columns: list[str]
    score: float


@summary_data
class SelectionSummary(Summary):
    answer: str
    how: str
    rows: int
    target: str | None
    criterion: str
    search: str
    kept: list[str]
    ranking: list[RankedColumn]
    subsets: list[Subset]  # the best that the search met of each size
    accuracy: float | None  # of a search by accuracy, on rows that took no part in it
    baseline: float | None
    not_considered: dict[str, str]

    def __rich__(self) -> RenderableType:
        table = plain_table("rank", "column", "alone", "", left=("column", ""))
        for rank, column in enumerate(self.ranking, 1):
            if rank <= _MOST_LINES or column.kept:
                style = "" if column.kept else "dim"
                name, verdict = text(shorten(column.name, 40)), "kept" if column.kept else ""
                table.add_row(str(rank), name, score_text(self, column.score), verdict, style=style)
        left = listing(f"{shorten(name, 24)} ({why})" for name, why in self.not_considered.items())
        ending: list[RenderableType] = ["", text(f"Not considered, and left in: {left}.")] if left else []
        return Group(text(self.answer, "bold"), text(self.how), "", table, *_more(len(self.ranking)), *ending)


def _more(count: int) -> list[str]:
    return [f"The report lists more of the {count:,} columns."] if count > _MOST_LINES else []


def score_text(summary: SelectionSummary, score: float) -> str:
    return f"{score:.1%}" if summary.criterion == "accuracy" else number(score) if score >= 10 else f"{score:.3f}"
