"""What `discretise` and `features` found, in plain numbers and words."""

from dataclasses import dataclass

from umbel.report.summary import Source


@dataclass(frozen=True)
class Loss:
    """The best accuracy that a classifier could reach, and the number of distinct rows."""

    before: float
    after: float
    distinct_before: int
    distinct_after: int


@dataclass(frozen=True)
class Bin:
    name: str
    counts: list[float]  # in each class


@dataclass(frozen=True)
class Histogram:
    """Places run from 0 to 1 across the picture."""

    bars: list[list[float]]  # each with a count for each class
    ticks: list[tuple[float, str]]
    borders: list[tuple[float, float]]  # where each starts and ends; a ramp has width
    beyond: str  # about the values that are off the picture


@dataclass(frozen=True)
class BinnedColumn:
    name: str
    method: str
    cuts: list[float] | list[str]
    ramps: list[list[float]] | list[list[str]]
    groups: dict[str, str]  # each value of a category, and its bin
    bins: list[Bin]
    loss: Loss | None


@dataclass(frozen=True)
class BinsSummary:
    answer: str
    rows: int
    target: str | None
    classes: list[str]
    baseline: float | None  # the share of the commonest class
    columns: list[BinnedColumn]
    loss: Loss | None
    notes: list[str]
    source: Source


@dataclass(frozen=True)
class RankedColumn:
    name: str
    kept: bool
    score: float  # alone, by the criterion
    filters: dict[str, float]  # by the other measures


@dataclass(frozen=True)
class Subset:
    size: int
    columns: list[str]
    score: float


@dataclass(frozen=True)
class SelectionSummary:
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
    notes: list[str]
    source: Source
