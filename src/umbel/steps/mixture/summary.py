"""What a mixture adds to the summary."""

from umbel.core.errors import counted
from umbel.report.summary import summary_data
from umbel.results.summary import ClusteringSummary


@summary_data
class Component:
    cluster: int
    weight: float
    means: list[float]
    covariance: list[list[float]]  # a single row of variances when there are many dimensions


@summary_data
class ModelFacts:
    family: str
    degrees_of_freedom: float | None
    noise_weight: float | None
    log_likelihood: float
    bic: float
    icl: float
    parameters: int
    iterations: int
    trace: list[float]  # the log-likelihood on all rows at the start, and after each iteration
    is_traced_whole: bool  # or else the trace starts from the best fit of a search
    converged: bool
    quality: float  # the share of rows bound to exactly one cluster
    entropy: float | None  # 1 if every row surely belongs to one cluster, and 0 if the columns say nothing of which
    ordinal: list[str]  # the categories that follow the ordinal model
    measurements: list[str]  # what the means are of
    logged: list[str]  # for these a mean is taken on the log scale and turned back, so it lies near the median
    dates: list[str]  # the measurements that are days since 1970
    dimensions: list[str]  # what the covariances are of
    components: list[Component]


@summary_data
class Candidate:
    family: str
    components: int
    behind: float  # the best, in the criterion


@summary_data
class Evidence:
    criterion: str
    searched_rows: int
    sampled: bool
    resamples: int
    least_gap: float | None  # between two clusters, in their own deviations
    runners_up: list[Candidate]
    tried: list[Candidate]
    partitions: int  # that the default method's judge compared
    methods: list[str]  # that gave the chosen one
    support: float | None  # the judge's chance that there are clusters at all


@summary_data
class MixtureSummary(ClusteringSummary):
    model: ModelFacts
    evidence: Evidence

    @property
    def facts(self) -> dict[str, list[str]]:
        is_told = self.model.ordinal and self.model.entropy is not None
        model, ending = self.model, "converged" if self.model.converged else "stopped"
        steps = counted(model.iterations, "iteration")
        run = f"{model.family}, log-likelihood {model.log_likelihood:,.3f}; {ending} after {steps}"
        return super().facts | {
            "Model": [f"entropy {model.entropy:.2f}, BIC {model.bic:,.0f}"] if is_told else [],
            "EM": [run] if model.is_traced_whole else [],
        }

    @property
    def method_name(self) -> str:
        return "mixture"
