"""The declaration of the `cluster` step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, Unpack, get_args

from pydantic import BeforeValidator, Field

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
    Rows,
    Scaling,
    Seed,
    Shared,
    Texts,
    Truth,
    Weight,
    as_list,
    at_most_one,
    labelled,
)

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering

Method: TypeAlias = Literal[
    "auto",
    "gaussian",
    Linkage,
    "kmeans",
    "kmeans-tree",
    "kmedoids",
    "dbscan",
    "optics",
    "hdbscan",
    "spectral",
    "denclue",
    "ocluster",
]
Above0: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_OF_MIXTURES = (
    "k",
    "weight",
    "family",
    "criterion",
    "starts",
    "start",
    "max_iter",
    "tol",
    "stop",
    "compute",
    "no_fetch",
)
_OF_DISTANCES = ("scale", "column_weights", "blanks")
OWN_OPTIONS = {
    **dict.fromkeys(("auto", "gaussian"), _OF_MIXTURES),
    **dict.fromkeys(get_args(Linkage), ("k", "metric", "cut", "height", *_OF_DISTANCES)),
    "kmeans": ("k", *_OF_DISTANCES),
    "kmeans-tree": ("k", "split_by", *_OF_DISTANCES),
    "kmedoids": ("k", "metric", *_OF_DISTANCES),
    "dbscan": ("eps", "min_samples", "min_size", *_OF_DISTANCES),
    "optics": ("eps", "xi", "min_samples", "min_size", *_OF_DISTANCES),
    "hdbscan": ("min_samples", "min_size", *_OF_DISTANCES),
    "spectral": ("k", "min_samples", *_OF_DISTANCES),
    "denclue": ("bandwidth", "min_density", "min_size", *_OF_DISTANCES),
    "ocluster": ("k", "sensitivity", "scale", "blanks"),
}
OF_SOME_METHODS = tuple(dict.fromkeys(name for names in OWN_OPTIONS.values() for name in names))


def _methods(given: Any) -> list[Any]:
    return list(dict.fromkeys(as_list(given)))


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
    replace: bool = False,
    compute: Literal["auto", "sql", "local"] = "auto",
    no_fetch: bool = False,
    seed: Seed = 0,
    method: Annotated[list[Method], BeforeValidator(_methods), Field(min_length=1)] | None = None,
    truth: Truth = None,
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
    eps: Above0 | None = None,
    min_samples: Count | None = None,
    min_size: Count | None = None,
    xi: Annotated[float, Field(gt=0, lt=1)] | None = None,
    bandwidth: Above0 | None = None,
    min_density: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None,
    sensitivity: Annotated[float, Field(ge=0, le=1)] = 0.5,
    split_by: Literal["variance", "size"] = "variance",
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
    replace
        Replace the table that into names. In the folder, overwrite files that Umbel did not write, and remove another
        analysis's results.
    compute
        Where a mixture passes over the rows: in aggregate queries, or in batches through the kernel here. By default
        queries on PostgreSQL, the executors on Spark, and batches for a large file.
    no_fetch
        Fetch no row from a server, not even a sample.
    seed
        Sets the sample and the starts.
    method
        By default auto, a mixture; 'gaussian' is the textbook one. ward to midpoint build a hierarchy. Given several
        times, the methods are compared.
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
    eps
        The radius of a row's neighbourhood, on the scale.
    min_samples
        How many rows within that radius make a core. For spectral, how many neighbours a row has.
    min_size
        A cluster of fewer rows is noise.
    xi
        Cut the reachability plot where it is this steep, and not at one radius.
    bandwidth
        The kernel's deviation, on the scale.
    min_density
        Rows below this share of the density of evenly spread rows are noise. By default 0.5.
    sensitivity
        The higher, the lower a histogram's peak may be.
    split_by
        Which leaf is split next.
    """
    _refuse_unused(given := dict(locals()))
    from umbel.steps.cluster.dispatch import Wanted, run_methods

    wanted = Wanted(
        columns, ignore or [], id, weight, column_weights or [], out, format, into, replace, compute, no_fetch, truth
    )
    settings = {name: value for name, value in given.items() if name in OF_SOME_METHODS}
    defaults = {name: cluster.options[name].default for name in settings}
    each: dict[str, Any] = {
        one: defaults | {name: settings[name] for name in OWN_OPTIONS[one]} for one in method or ["auto"]
    }
    return run_methods(source, options, wanted, each, seed)  # type: ignore[no-any-return]


def _refuse_unused(given: Mapping[str, Any]) -> None:
    """An option that does nothing would leave its user believing that it had."""
    if given["no_fetch"] and (given["compute"] == "local" or given["format"]):
        other = f"--format {given['format']}" if given["format"] else "--compute local"
        raise UmbelError(f"{other} would fetch rows, and --no-fetch forbids that.", "no_fetch")
    methods = given["method"] or ["auto"]
    if given["into"] and len(methods) > 1:
        raise UmbelError("--into takes the labels of one method.", "into")
    if given["no_fetch"] and (given["truth"] or len(methods) > 1):
        raise UmbelError("A comparison would fetch rows, and --no-fetch forbids that.", "no_fetch")
    at_most_one(eps=given["eps"], xi=given["xi"])
    for name in OF_SOME_METHODS:
        if given[name] != cluster.options[name].default and not any(name in OWN_OPTIONS[one] for one in methods):
            flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
            raise UmbelError(f"{flag} does not apply to --method {', '.join(methods)}.", name)
