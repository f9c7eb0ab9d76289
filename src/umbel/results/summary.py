"""A clustering in plain numbers and words: what `--json` prints."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import field
from typing import TypeVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from umbel.columns.encoding import plain_level
from umbel.columns.roles import ColumnUsage
from umbel.core.errors import listing
from umbel.core.kinds import UNLIKE
from umbel.core.wording import percent
from umbel.lazy.notes import source_of
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text
from umbel.results.assignment import Assignment

_MOST_CLUSTERS, _DIFFERENT = 50, 0.1


@summary_data
class Trait:
    column: str
    effect: float  # from -1 to 1
    headline: str  # "high flipper_length_mm"
    detail: str  # "median 216, against 197 overall"


@summary_data
class Cluster:
    cluster: int
    size: int
    share: float  # of the rows, or of their weight
    rule: str
    precision: float
    recall: float
    stability: float | None
    traits: list[Trait]
    name: str = field(default="", kw_only=True)

    @property
    def stable(self) -> bool:
        """By Hennig's (2007) mark for a highly stable cluster."""
        return self.stability is None or self.stability >= 0.85

    @property
    def shows_rule(self) -> bool:
        return True

    @property
    def telling_words(self) -> list[str]:
        """Of a cluster of texts."""
        return []

    @property
    def lines(self) -> list[str]:
        """What a method says of it before its rule."""
        return []

    @property
    def gist(self) -> list[str]:
        """The lines under its rule in a terminal."""
        return [", ".join(trait.headline for trait in self.traits[:3])] if self.traits else []


@summary_data
class ColumnRole:
    name: str
    kind: str
    role: str
    reason: str
    label: str = ""  # what its source says that it is, such as a survey's question

    @property
    def title(self) -> str:
        return f"{self.name}: {self.label}" if self.label else self.name


@summary_data
class Profile:
    """One column in each cluster, and last in all rows together."""

    name: str
    role: str
    type: str  # number, date or category
    quantiles: list[list[float] | None]  # at 5, 25, 50, 75 and 95 percent; dates in days since 1970
    levels: list[str]
    shares: list[list[float]]
    wraps: tuple[float, float] | None = None  # where its values go round, and their period

    @property
    def affirmative(self) -> int | None:
        """Of a column of yes and no, the place of yes."""
        plain = [plain_level(level) for level in self.levels]
        return (
            plain.index("1")
            if sorted(plain) == ["0", "1"]
            else plain.index("y")
            if sorted(plain) == ["n", "y"]
            else None
        )

    @property
    def differs(self) -> bool:
        """Whether some cluster's shares or quartiles lie a tenth of the way from those of all the rows."""
        if self.type == "category":
            *clusters, overall = self.shares
            return any(
                abs(own - usual) >= _DIFFERENT
                for shares in clusters
                for own, usual in zip(shares, overall, strict=True)
            )
        if (every := self.quantiles[-1]) is None:
            return False
        gaps = (abs(own[at] - every[at]) for own in filter(None, self.quantiles) for at in (1, 2, 3))
        return max(gaps) > _DIFFERENT * (every[-1] - every[0])


@summary_data
class OtherK:
    k: int
    reason: str


@summary_data
class Level:
    """The best answer with k clusters."""

    k: int
    sizes: list[int]
    stability: float | None  # the mean of its clusters'
    weak: bool
    recommended: bool

    @property
    def line(self) -> str:
        shares = [percent(size / sum(self.sizes)) for size in self.sizes]
        stability = "" if self.stability is None else f", stability {self.stability:.2f}"
        sizes = " ".join(shares) if self.k <= 8 else f"{shares[0]} down to {shares[-1]}"
        advice = " (recommended)" if self.recommended else ""
        return f"{self.k}: {sizes}; {'weak' if self.weak else 'clear'}{stability}{advice}"


@summary_data
class Shift:
    column: str
    before: float  # its mean, or the share of one level
    after: float
    effect: float  # in the cluster's deviations, or for a share Cohen's h
    words: str


@summary_data
class SegmentChange:
    cluster: int
    before: float | None  # its share of the rows
    after: float
    overlap: float  # Jaccard's index of its rows and those that the earlier model would give it
    shifts: list[Shift]


@summary_data
class Refit:
    answer: str
    segments: list[SegmentChange]
    new_group: int  # how many rows it has


@summary_data
class ClusteringSummary(Summary):
    k: int
    rows: int
    answer: str
    weak: bool
    columns: dict[str, str]
    clusters: list[Cluster]
    unassigned: int
    outliers: int
    other_k: list[OtherK]
    roles: list[ColumnRole]
    profiles: list[Profile]
    seed: int
    refit: Refit | None = field(default=None, kw_only=True)
    levels: list[Level] = field(default_factory=list, kw_only=True)

    @property
    @abstractmethod
    def method_name(self) -> str:
        """Tells it from the others in a comparison."""

    @property
    def facts(self) -> dict[str, list[str]]:
        """The lines under the clusters in a terminal, by their headings."""
        by_role = defaultdict(list)
        for column in self.roles:
            by_role[column.role].append(column)
        used = [listing(column.name for column in by_role["used"])]
        return {"Used": used, "Described": _by_reason(by_role["described"]), "Ignored": _by_reason(by_role["ignored"])}

    @property
    def alternatives(self) -> dict[str, list[str]]:
        if self.levels:
            return {"Levels": [level.line for level in self.levels]}
        return {"Other k": [f"{other.k}: {other.reason}" for other in self.other_k]}

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [text(self.answer, "bold"), ""]
        if self.k > 1:
            about = "name, rule, and what sets it apart"
            resampled = any(cluster.stability is not None for cluster in self.clusters)
            headings = ("precision", "recall", "stability") if resampled else ("precision", "recall")
            table = plain_table("#", "rows", about, *headings, left=(about,))
            for cluster in self.clusters[:_MOST_CLUSTERS]:
                gist = (text(line, "dim") for line in cluster.gist if line != cluster.name)
                rule = [cluster.rule] if cluster.shows_rule else []
                words = Text("\n").join([text(cluster.name, "bold"), *map(text, [*cluster.lines, *rule]), *gist])
                scores = [f"{score:.2f}" if rule else "" for score in (cluster.precision, cluster.recall)]
                scores += [] if cluster.stability is None else [f"{cluster.stability:.2f}"]
                size = f"{cluster.size:,}\n[dim]{percent(cluster.share)}"
                table.add_row(Text(str(cluster.cluster), "bold"), size, words, *scores)
            parts += [table, f"These are the {_MOST_CLUSTERS} largest.\n" if self.k > _MOST_CLUSTERS else ""]
        parts += self._changes(self.refit) if self.refit else []
        facts = Table.grid(padding=(0, 2))
        facts.add_column(style="bold", no_wrap=True)
        facts.add_column(overflow="fold")
        for heading, lines in (self.facts | self.alternatives).items():
            if lines:
                facts.add_row(heading, Group(*map(text, lines)))
        return Group(*parts, facts)

    def _changes(self, refit: Refit) -> list[RenderableType]:
        table = plain_table("#", "name", "share", "was", "what moved", left=("name", "what moved"))
        for cluster, own in zip(self.clusters[:_MOST_CLUSTERS], refit.segments, strict=False):
            was, shifts = "" if own.before is None else percent(own.before), (text(shift.words) for shift in own.shifts)
            table.add_row(str(own.cluster), text(cluster.name), percent(own.after), was, Group(*shifts))
        return [text(refit.answer, "bold"), "", table, ""]


MethodSummary = TypeVar("MethodSummary", bound=ClusteringSummary)


def summarise_clusters(
    make_summary: Callable[..., MethodSummary],
    rows: Assignment,
    usages: dict[str, ColumnUsage],
    clusters: list[Cluster],
    profiles: list[Profile],
    seed: int,
) -> MethodSummary:
    """Fills in the fields that every method has alike. `make_summary` is a summary's class with the rest given."""
    return make_summary(
        k=len(clusters),
        rows=len(rows),
        columns={name: usage.role.value for name, usage in usages.items()},
        clusters=clusters,
        unassigned=int((rows.labels == 0).sum()),
        outliers=len(rows.noted_rows.get(UNLIKE, ())),
        roles=[
            ColumnRole(name, usage.kind.value, usage.role.value, usage.reason, usage.column.label)
            for name, usage in usages.items()
        ],
        profiles=profiles,
        seed=seed,
        notes=rows.notes,
        source=source_of(rows.table),
    )


def _by_reason(roles: list[ColumnRole]) -> list[str]:
    names = defaultdict(list)
    for column in roles:
        names[column.reason].append(column.name)
    lines = [listing(columns, most=10) + (f" ({reason})" if reason else "") for reason, columns in names.items()]
    return lines if len(lines) <= 8 else [*lines[:7], "and more, which the report lists"]
