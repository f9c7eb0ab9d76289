"""What a hierarchy adds to the summary, and what its page needs to show any level."""

from umbel.core.errors import listing
from umbel.core.wording import number
from umbel.report.summary import summary_data
from umbel.results.summary import Cluster, ClusteringSummary

_TELLING = 0.6  # the least precision and recall of a rule that is worth showing


@summary_data
class Region(Cluster):
    where: str
    members: list[str]  # the largest or most central
    totals: dict[str, float]

    @property
    def shows_rule(self) -> bool:
        """Unlike places share a region for being neighbours, so the columns often cannot say who is in it."""
        return min(self.precision, self.recall) >= _TELLING

    @property
    def lines(self) -> list[str]:
        quoted = (f"'{name}'" if "," in name else name for name in self.members)
        members = ("with " if 0 < len(self.members) < self.size else "") + listing(quoted)
        totals = ", ".join(f"{name} {number(total)}" for name, total in self.totals.items())
        place = "; ".join(filter(None, [self.where, members]))
        return [line for line in (place[:1].upper() + place[1:], totals and f"Total {totals}") if line]


@summary_data
class UnconstrainedFacts:
    """The same hierarchy with no map, cut at the same k."""

    rows: int
    silhouette: float | None
    explained: float
    pieces: int | None  # into which its clusters fall on the map; None when it comes from a sample


@summary_data
class TreeFacts:
    linkage: str
    metric: str
    scale: str
    column_weights: dict[str, float]
    filled: dict[str, int]  # how many blanks in each column
    cut: str  # k, max, height, gap, elbow or silhouette
    silhouette: float | None
    silhouette_rows: int
    explained: float  # the between-cluster share of the sum of squares
    explained_by_cut: float  # before floors and refinement
    neighbours: str | None
    coordinates: str | None
    pieces: int
    links: list[list[int]]  # the rows, from 1, that were linked across the sea
    unconstrained: UnconstrainedFacts | None
    how: list[str]


@summary_data
class TreeSummary(ClusteringSummary):
    tree: TreeFacts

    @property
    def facts(self) -> dict[str, list[str]]:
        return super().facts | {"Method": self.tree.how}

    @property
    def method_name(self) -> str:
        return self.tree.linkage


@summary_data
class Levels:
    """Some places in the order of the tree's leaves. Cutting that order where `splits` <= k gives level k."""

    places: list[int]  # positions among the explorer's places
    splits: list[int]  # the level at which each place parts from the one before
    silhouettes: list[float | None]  # by level


@summary_data
class DendrogramLines:
    """The top of the tree. Each link runs from a branch up to its parent."""

    splits: list[int]  # for its leaves, as in `Levels`
    xs: list[list[float]]
    ys: list[list[float]]
    levels: list[int]  # at which each link's own branch splits
    first_leaves: list[int]
    cut_heights: list[float]  # by level


@summary_data
class Outlines:
    """For each place its rings, each with x and y in turn, as steps from the point before."""

    name: str
    order: list[int]  # the largest first, so that an enclave is drawn over its surroundings
    rings: list[list[list[int]]]


@summary_data
class Explorer:
    least: int
    most: int
    chosen: int
    rows: list[int]  # each place's row
    names: list[str]
    clusters: dict[int, list[int]]  # at each level that the page holds, after any refinement
    cuts_freely: bool  # any other level is a plain cut of these places
    x: list[int]
    y: list[int]
    drawn: bool  # false for a table with no coordinates
    views: list[Outlines]
    links: list[list[int]]  # x0, y0, x1, y1
    levels: Levels
    rival: Levels | None
    dendrogram: DendrogramLines
    labelled: list[int]  # the places in the order in which they deserve a label; none if they have no names
