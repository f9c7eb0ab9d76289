"""The declaration of the `cluster` step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field

from umbel.core.errors import UmbelError
from umbel.core.outline import Outline
from umbel.core.ports import CLUSTERING
from umbel.core.step import step
from umbel.steps.options import (
    Blanks,
    Columns,
    ColumnWeights,
    Count,
    Cut,
    Format,
    Height,
    Id,
    Ignore,
    Into,
    Linkage,
    Metric,
    Place,
    Replace,
    Rows,
    Scaling,
    Seed,
    Shared,
    Texts,
    Weight,
    labelled,
)

if TYPE_CHECKING:
    from umbel.steps.results.result import Clustering

_MIXTURES = ("auto", "gaussian")
_OF_MIXTURES = ("weight", "family", "criterion", "starts", "start", "max_iter", "tol", "stop", "compute", "no_fetch")
_OF_TREES = ("metric", "scale", "column_weights", "blanks", "cut", "height")


def _outline(given: Any) -> Outline:
    _refuse_unused(vars(given))
    return labelled(given.source)


@step(group="Analysis", outline=_outline)
def cluster(
    source: Rows,
    *,
    k: Count | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    weight: Weight = None,
    out: Place | None = None,
    format: Format = None,
    into: Into = None,
    replace: Replace = False,
    compute: Literal["auto", "sql", "local"] = "auto",
    no_fetch: bool = False,
    seed: Seed = 0,
    method: Literal["auto", "gaussian", Linkage] = "auto",
    family: Texts | None = None,
    criterion: Literal["bic", "icl"] = "bic",
    starts: Annotated[int, Field(ge=1, le=1000)] = 4,
    start: Literal["mixed", "k-means++", "whitened", "hierarchical", "random"] = "mixed",
    max_iter: Count = 100,
    tol: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1e-4,
    stop: Literal["absolute", "percent"] = "absolute",
    metric: Metric = "euclidean",
    scale: Scaling = "z",
    column_weights: ColumnWeights = None,
    blanks: Blanks = "mean",
    cut: Cut = "silhouette",
    height: Height = None,
    **options: Unpack[Shared],
) -> Annotated["Clustering", CLUSTERING]:
    """Find the clusters in a table, and say what each one is.

    Parameters
    ----------
    k
        The number of clusters. By default the evidence decides.
    columns
        Form the clusters from exactly these columns: a,b. By default the evidence decides.
    out
        The folder for report.html, clusters.csv and model.json.
    compute
        Where a mixture passes over the rows: in aggregate queries, or in batches through the kernel here. By default
        queries on PostgreSQL, the executors on Spark, and batches for a large file.
    no_fetch
        Fetch no row from a server, not even a sample.
    seed
        Sets the sample and the starts.
    method
        'gaussian' is the textbook mixture, with one Gaussian for each cluster. The rest build a hierarchy.
    family
        The covariance families to try: full, tied, diag, spherical, or mclust's EII to VVV. By default all 14.
    criterion
        What chooses the family and the number of components.
    starts
        How many starts to try for each number of components.
    start
        The kind of start.
    max_iter
        The most iterations of EM over all rows.
    tol
        EM stops when the mean log-likelihood of a row gains less than this.
    stop
        Whether tol is an amount, or a percentage of the log-likelihood.
    """
    _refuse_unused(locals())
    from umbel.methods.discovery.trial import Settings
    from umbel.methods.mixture.em import Stopping
    from umbel.methods.mixture.search import Plan
    from umbel.steps.clustering import Wanted, run_clustering
    from umbel.steps.mixture.fitting import family_codes
    from umbel.steps.trees.settings import TreeSettings

    plan, stopping = Plan(family_codes(family), criterion, starts, start), Stopping(max_iter, tol, stop == "percent")
    settings: Settings | TreeSettings = Settings(k, method == "gaussian", columns is None, plan, stopping, seed)
    if method not in _MIXTURES:
        settings = TreeSettings(method, metric, scale, {}, blanks, columns is not None, k, height, cut, seed)
    wanted = Wanted(
        columns, ignore or [], id, weight, column_weights or [], out, format, into, replace, compute, no_fetch
    )
    return run_clustering(source, options, wanted, settings)


def _refuse_unused(given: Mapping[str, Any]) -> None:
    """An option that does nothing would leave its user believing that it had."""
    if given["replace"] and not given["into"]:
        raise UmbelError("--replace goes with --into.", "replace")
    if given["no_fetch"] and (given["compute"] == "local" or given["format"]):
        other = f"--format {given['format']}" if given["format"] else "--compute local"
        raise UmbelError(f"{other} would fetch rows, and --no-fetch forbids that.", "no_fetch")
    for name in _OF_TREES if given["method"] in _MIXTURES else _OF_MIXTURES:
        if given[name] != cluster.options[name].default:
            raise UmbelError(f"--{name.replace('_', '-')} does not apply to --method {given['method']}.", name)
