"""A clustering in plain numbers and words. `Summary` is what `--json` prints; `Exhibits` is what the page adds."""

from collections import defaultdict
from dataclasses import dataclass

from umbel.core.errors import listing


@dataclass(frozen=True)
class Trait:
    column: str
    effect: float  # from -1 to 1
    headline: str  # "high flipper_length_mm"
    detail: str  # "median 216, against 197 overall"


@dataclass(frozen=True)
class Cluster:
    cluster: int
    size: int
    share: float  # of the rows, or of their weight
    rule: str
    precision: float
    recall: float
    stability: float | None
    traits: list[Trait]

    @property
    def stable(self) -> bool:
        """By Hennig's (2007) mark for a valid, stable cluster."""
        return self.stability is None or self.stability >= 0.75

    @property
    def gist(self) -> list[str]:
        """The lines under its rule in a terminal."""
        return [", ".join(trait.headline for trait in self.traits[:3])] * bool(self.traits)


@dataclass(frozen=True)
class ColumnRole:
    name: str
    kind: str
    role: str
    reason: str


@dataclass(frozen=True)
class Profile:
    """One column in each cluster, and last in all rows together."""

    name: str
    role: str
    type: str  # number, date or category
    quantiles: list[list[float] | None]  # at 5, 25, 50, 75 and 95 percent; dates in days since 1970
    levels: list[str]
    shares: list[list[float]]


@dataclass(frozen=True)
class Component:
    cluster: int
    weight: float
    means: list[float]
    covariance: list[list[float]]  # a single row of variances when there are many dimensions


@dataclass(frozen=True)
class ModelFacts:
    family: str
    degrees_of_freedom: float | None
    noise_weight: float | None
    log_likelihood: float
    bic: float
    icl: float
    parameters: int
    iterations: int
    converged: bool
    quality: float  # the share of rows bound to exactly one cluster
    measurements: list[str]  # what the means are of
    logged: list[str]  # for these a mean is taken on the log scale and turned back, so it lies near the median
    dates: list[str]  # the measurements that are days since 1970
    dimensions: list[str]  # what the covariances are of
    components: list[Component]


@dataclass(frozen=True)
class Candidate:
    family: str
    components: int
    behind: float  # the best, in the criterion
    clusters: int | None = None  # once its components are joined


@dataclass(frozen=True)
class OtherK:
    k: int
    reason: str


@dataclass(frozen=True)
class Evidence:
    criterion: str
    searched_rows: int
    sampled: bool
    resamples: int
    least_gap: float | None  # between two clusters, in their own deviations
    runners_up: list[Candidate]
    tried: list[Candidate]


@dataclass(frozen=True)
class Source:
    name: str
    format: str
    choices: dict[str, str]
    lines: int | None
    set_aside: dict[str, list[int]]  # a reason, and the lines
    preparation: list[str]  # what each step then did


@dataclass(frozen=True)
class Summary:
    k: int
    rows: int
    answer: str
    weak: bool
    columns: dict[str, str]
    clusters: list[Cluster]
    unassigned: int
    outliers: int
    other_k: list[OtherK]
    notes: list[str]
    roles: list[ColumnRole]
    profiles: list[Profile]
    source: Source
    seed: int

    @property
    def facts(self) -> dict[str, list[str]]:
        """The lines under the clusters in a terminal, by their headings."""
        by_role = {role: [one for one in self.roles if one.role == role] for role in ("used", "described", "ignored")}
        used = [listing(one.name for one in by_role["used"])]
        return {"Used": used, "Described": _by_reason(by_role["described"]), "Ignored": _by_reason(by_role["ignored"])}


def _by_reason(roles: list[ColumnRole]) -> list[str]:
    names = defaultdict(list)
    for one in roles:
        names[one.reason].append(one.name)
    lines = [listing(own, most=10) + (f" ({reason})" if reason else "") for reason, own in names.items()]
    return lines if len(lines) <= 8 else [*lines[:7], "and more, which the report lists"]


@dataclass(frozen=True)
class MixtureSummary(Summary):
    model: ModelFacts
    evidence: Evidence


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: dict[float, str] | None = None  # None for plain numbers


@dataclass(frozen=True)
class Scatter:
    caption: str
    x_axis: Axis
    y_axis: Axis
    x: list[float]
    y: list[float]
    clusters: list[int]
    unlike: list[bool]
    places: list[str]
    ellipses: list[tuple[int, list[float], list[float]]]  # a cluster, and the outline
    counts: list[int] | None = None  # if a dot stands for many rows


@dataclass(frozen=True)
class RowSample:
    names: list[str]
    cells: list[list[str]]
    hidden_columns: int


@dataclass(frozen=True)
class Exhibits:
    scatters: list[Scatter]
    plotted_rows: int
    rows: RowSample | None  # None if the rows stayed where they are
