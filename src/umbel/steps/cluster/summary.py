"""What a flat method adds to the summary."""

from umbel.core.wording import number
from umbel.report.summary import summary_data
from umbel.results.summary import ClusteringSummary
from umbel.steps.cluster.methods import METHODS

SCALES = {"z": "z-scores", "range": "ranges of 0 to 1", "log": "z-scores, after logs", "none": "the values as they are"}


def parameters_text(parameters: dict[str, float]) -> str:
    return ", ".join(f"{name.replace('_', '-')} {number(value)}" for name, value in parameters.items())


@summary_data
class SplitSummary:
    depth: int
    size: int
    text: str
    cluster: int | None  # that most of a leaf is in


@summary_data
class FlatSummary(ClusteringSummary):
    method: str
    parameters: dict[str, float]
    distance: str
    scale: str
    noise: float  # its share
    silhouette: float | None  # without the noise
    recall: float | None  # of approximate neighbours: the share of a sample's true ones that were found
    scores: dict[int, float]
    tree: list[SplitSummary]

    @property
    def how(self) -> str:
        parameters = parameters_text(self.parameters)
        by = f", by {self.distance} on {SCALES[self.scale]}" if self.distance else ""
        name = METHODS[self.method].proper_name or self.method
        return f"{name} with {parameters}{by}" if parameters else f"{name}{by}"

    @property
    def facts(self) -> dict[str, list[str]]:
        score = [] if self.silhouette is None else [f"a silhouette of {self.silhouette:.2f}"]
        search = [] if self.recall is None else [f"approximate neighbours, about {self.recall:.0%} of them true"]
        return super().facts | {"Method": [self.how, *score, *search]}

    @property
    def method_name(self) -> str:
        return self.method
