"""What a clustering of several views adds to the summary."""

from umbel.core.errors import listing, shorten
from umbel.report.summary import summary_data
from umbel.results.explanation_summary import Explanation
from umbel.results.summary import Cluster, ClusteringSummary


@summary_data
class ClusterInView:
    precision: float
    recall: float
    traits: list[str]


@summary_data
class ViewCluster(Cluster):
    rules: dict[str, str]
    in_views: dict[str, ClusterInView]

    @property
    def gist(self) -> list[str]:
        return [
            f"{shorten(name, 20)}: {rule} ({self.in_views[name].precision:.2f}, {self.in_views[name].recall:.2f})"
            for name, rule in list(self.rules.items())[:6]
        ]


@summary_data
class BaselineClustering:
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
    alone: BaselineClustering
    explanation: Explanation | None

    @property
    def verdict(self) -> str:
        if not self.kept:
            return f"left out: none of its {self.columns:,} columns supports the groups"
        return f"kept {len(self.kept):,} of {self.columns:,}: {listing(self.kept, 5)}"


@summary_data
class RedescriptionSummary:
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
    concatenated: BaselineClustering
    canonical_correlations: list[float]
    redescriptions: list[RedescriptionSummary]

    @property
    def facts(self) -> dict[str, list[str]]:
        views = [f"{shorten(view.name, 20)}: {view.verdict}" for view in self.views]
        rivals = {shorten(view.name, 20): view.alone for view in self.views}
        rivals["all columns side by side"] = self.concatenated
        alone = ", ".join(f"{name} {baseline.information:.2f}" for name, baseline in rivals.items())
        links = [f"{' <=> '.join(link.queries)} (Jaccard {link.jaccard:.2f})" for link in self.redescriptions[:3]]
        others = {name: lines for name, lines in super().facts.items() if name == "Ignored"}
        return {"Views": views, **others, "Alone": [f"{alone} (NMI with these)"] if self.k > 1 else [], "Links": links}

    @property
    def method_name(self) -> str:
        return self.method
