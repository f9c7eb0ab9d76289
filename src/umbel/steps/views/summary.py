"""What a clustering of several views adds to the summary."""

from umbel.core.errors import listing, shorten
from umbel.report.summary import summary_data
from umbel.results.explanation_summary import Explanation
from umbel.results.summary import Cluster, ClusteringSummary


@summary_data
class InAView:
    precision: float
    recall: float
    traits: list[str]


@summary_data
class ViewCluster(Cluster):
    rules: dict[str, str]
    in_views: dict[str, InAView]

    @property
    def gist(self) -> list[str]:
        return [
            f"{shorten(name, 20)}: {rule} ({self.in_views[name].precision:.2f}, {self.in_views[name].recall:.2f})"
            for name, rule in list(self.rules.items())[:6]
        ]


@summary_data
class Rival:
    """Another clustering of the same subjects."""

    information: float  # normalised, shared with the result
    sizes: list[int]


@summary_data
class ViewFacts:
    name: str
    subjects: int
    columns: int
    kept: list[str]
    weights: dict[str, float]  # the greatest first
    alone: Rival
    explanation: Explanation | None

    @property
    def verdict(self) -> str:
        if not self.kept:
            return f"left out: none of its {self.columns:,} columns supports the groups"
        return f"kept {len(self.kept):,} of {self.columns:,}: {listing(self.kept, 5)}"


@summary_data
class Redescribed:
    views: list[str]
    queries: list[str]
    jaccard: float
    support: int
    left_only: int
    right_only: int
    neither: int
    p_value: float


@summary_data
class ViewSummary(ClusteringSummary):
    method: str
    how: str
    views: list[ViewFacts]
    agreement: list[list[float]]  # the normalised information between the views' own clusters
    concatenated: Rival
    canonical_correlations: list[float]
    redescriptions: list[Redescribed]

    @property
    def facts(self) -> dict[str, list[str]]:
        views = [f"{shorten(one.name, 20)}: {one.verdict}" for one in self.views]
        rivals = {shorten(one.name, 20): one.alone for one in self.views} | {
            "all columns side by side": self.concatenated
        }
        alone = ", ".join(f"{name} {one.information:.2f}" for name, one in rivals.items())
        links = [f"{' <=> '.join(one.queries)} (Jaccard {one.jaccard:.2f})" for one in self.redescriptions[:3]]
        others = {name: lines for name, lines in super().facts.items() if name == "Ignored"}
        return {"Views": views, **others, "Alone": [f"{alone} (NMI with these)"] * (self.k > 1), "Links": links}

    @property
    def method_name(self) -> str:
        return self.method
