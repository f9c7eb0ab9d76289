"""The declaration of the `cluster` step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.outline import Outline
from umbel.core.ports import CLUSTERING, MODEL, Port
from umbel.core.step import step
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.options import METHOD_OPTIONS, ClusterOptions, MethodOptions, check_options
from umbel.steps.options import (
    Bindings,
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
    Metric,
    Names,
    Pictures,
    Place,
    Probabilities,
    Rows,
    Scaling,
    Seed,
    Shared,
    Texts,
    Truth,
    Weight,
    as_list,
    labelled,
)

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering

    MethodName: TypeAlias = str
else:
    MethodName = Literal[tuple(METHODS)]
Above0: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _methods(names: object) -> list[Any]:
    return list(dict.fromkeys(as_list(names)))


def _outline(given: Any) -> Outline:
    options = MethodOptions.of(vars(given))
    if given.method or given.like is None:
        check_options(options, _DEFAULTS, given.method or ["auto"], given.format, given.into, given.truth)
    return labelled(given.source)


def _unused(given: Mapping[str, Any]) -> set[str]:
    methods = [METHODS[name] for name in map(str, as_list(given.get("method") or "auto")) if name in METHODS]
    unused = set(METHOD_OPTIONS).difference(*(method.options for method in methods))
    return unused if any(method.kind == "mixture" for method in methods) else unused | {"bindings"}


_SECTIONS = {
    "Results": "out replace format names probabilities bindings pictures into",
    "Mixtures": "weight family criterion starts start max_iter tol stop",
    "Distances": "metric scale column_weights blanks",
    "Hierarchies": "cut height",
    "Densities and graphs": "eps min_samples min_size xi bandwidth min_density gini resolution",
    "Splits": "sensitivity split_by",
    "Large tables and servers": "compute no_fetch",
    "More options": "like centre truth seed",
}


@step(group="Analysis", outline=_outline, sections=_SECTIONS, unused=_unused)
def cluster(
    source: Rows,
    *,
    k: Count | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    weight: Weight = None,
    like: Annotated[Any, Port(MODEL)] = None,
    centre: bool = False,
    out: Place | None = None,
    format: Format = None,
    names: Names = None,
    probabilities: Probabilities = False,
    bindings: Bindings = False,
    pictures: Pictures = None,
    into: Into = None,
    replace: bool = False,
    compute: Literal["auto", "sql", "local"] = "auto",
    no_fetch: bool = False,
    seed: Seed = 0,
    method: Annotated[list[MethodName], BeforeValidator(_methods), Field(min_length=1)] | None = None,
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
    gini: Annotated[float, Field(ge=0, le=1)] = 0.3,
    resolution: Above0 | None = None,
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
    like
        An earlier model.json, or its folder, to fit again on these rows. Its columns, k, numbers and names stay.
    centre
        Take each respondent's own mean off their ratings, so that answering everything high or low forms no cluster.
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
        Sets the sample and the starts. The default method needs none, except to sample a server or a large file.
    method
        By default auto, in which many methods compete; 'gaussian' is the textbook mixture, and 'latent-classes' that of
        surveys. ward to midpoint build a
        hierarchy. Given several times, the methods are compared.
    family
        The covariance families to try: full, tied, diag, spherical, or mclust's EII to VVV. By default all 14.
    criterion
        What chooses the family and the number of components.
    starts
        How many starts to try for each number of components.
    start
        The kind of start.
    max_iter
        The most iterations of EM. For a textbook mixture they count from its start.
    tol
        EM stops when the mean log-likelihood of a row gains less than this.
    stop
        Whether tol is an amount, or a percentage of the log-likelihood.
    eps
        The radius of a row's neighbourhood, on the scale.
    min_samples
        How many rows within that radius make a core. For spectral and leiden, how many neighbours a row has.
    min_size
        A cluster of fewer rows is noise.
    xi
        Cut the reachability plot where it is this steep, and not at one radius.
    bandwidth
        The kernel's deviation, on the scale.
    min_density
        Rows below this share of the density of evenly spread rows are noise. By default 0.5.
    gini
        How unequal the clusters' sizes may grow, as a Gini index. At 1, Genie is single linkage.
    resolution
        The higher, the more communities; 1 is plain modularity. By default the steadiest level is taken.
    sensitivity
        The higher, the lower a histogram's peak may be.
    split_by
        Which leaf is split next.
    """
    methods = method or ["auto"]
    method_options = MethodOptions(
        k=k,
        weight=weight,
        family=family,
        criterion=criterion,
        starts=starts,
        start=start,
        max_iter=max_iter,
        tol=tol,
        stop=stop,
        compute=compute,
        no_fetch=no_fetch,
        metric=metric,
        cut=cut,
        height=height,
        scale=scale,
        column_weights=column_weights,
        blanks=blanks,
        split_by=split_by,
        eps=eps,
        min_samples=min_samples,
        min_size=min_size,
        xi=xi,
        bandwidth=bandwidth,
        min_density=min_density,
        gini=gini,
        resolution=resolution,
        sensitivity=sensitivity,
    )
    earlier = None
    if like is not None:
        from umbel.results.model_file import model_of
        from umbel.steps.cluster.like import inherited

        earlier = model_of(like)
        kept = cluster.checked({name: value for name, value in earlier.options.items() if name in cluster.options})
        earlier = earlier.with_options(kept)
        methods, method_options = inherited(earlier, method, method_options, _DEFAULTS)
    check_options(method_options, _DEFAULTS, methods, format, into, truth)
    if bindings and (no_fetch or len(methods) > 1 or METHODS[methods[0]].kind != "mixture"):
        raise UmbelError(Hint("{bindings} are those of one mixture, and do not go with {no_fetch}."), "bindings")
    from umbel.steps.cluster.dispatch import run_methods

    left_out = [*(ignore or []), *filter(None, [truth])]
    common = ClusterOptions(
        columns,
        left_out,
        id,
        truth,
        out,
        format,
        into,
        replace,
        seed,
        names,
        probabilities,
        pictures,
        centre,
        earlier,
        bindings,
    )
    by_method = {name: method_options.for_method(METHODS[name], _DEFAULTS) for name in methods}
    return run_methods(source, options, common, by_method, _DEFAULTS)  # type: ignore[return-value]  # Several are compared.


_DEFAULTS = MethodOptions.of({name: option.default for name, option in cluster.options.items()})
