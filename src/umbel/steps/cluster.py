"""The declaration of the `cluster` step."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field

from umbel.core.step import step
from umbel.steps.options import Count, Place, RowFormat, Seed, Shared, Text, Texts, column_names, read

if TYPE_CHECKING:
    from umbel.steps.clustering.result import Clustering


@step()
def cluster(
    source: Any,
    *,
    k: Annotated[int, Field(ge=1, le=200)] | None = None,
    columns: Texts | None = None,
    ignore: Texts | None = None,
    id: Text | None = None,
    weight: Text | None = None,
    out: Place | None = None,
    format: RowFormat = "csv",
    seed: Seed = 0,
    method: Literal["auto", "gaussian"] = "auto",
    family: Texts | None = None,
    criterion: Literal["bic", "icl"] = "bic",
    starts: Annotated[int, Field(ge=1, le=1000)] = 4,
    start: Literal["mixed", "k-means++", "whitened", "hierarchical", "random"] = "mixed",
    max_iter: Count = 100,
    tol: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1e-4,
    stop: Literal["absolute", "percent"] = "absolute",
    **options: Unpack[Shared],
) -> "Clustering":
    """Find the clusters in a table, and say what each one is.

    Parameters
    ----------
    source
        A file, or - for standard input. In Python also a data frame, an Arrow table or an array.
    k
        The number of clusters. By default the evidence decides.
    columns
        Form the clusters from exactly these columns: a,b. By default the evidence decides.
    ignore
        Leave these columns out: a,b.
    id
        The column that names each row.
    weight
        A column that says how much each row counts.
    out
        The folder for report.html, clusters.csv and model.json.
    format
        The format of the labelled rows.
    seed
        Sets the sample and the starts.
    method
        'gaussian' is the textbook mixture: every measurement as it is, and one Gaussian for each cluster.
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
    from umbel.core.families import FAMILIES
    from umbel.methods.discovery.trial import Settings
    from umbel.methods.mixture.em import Stopping
    from umbel.methods.mixture.families import Family
    from umbel.methods.mixture.search import Plan
    from umbel.prepare.roles import assign_parts
    from umbel.steps.clustering.fitting import find_clusters
    from umbel.steps.clustering.saving import check_folder

    codes = [Family.named(name.strip()).code for names in family or FAMILIES for name in names.split(",")]
    plan = Plan(tuple(dict.fromkeys(codes)), criterion, starts, start)
    settings = Settings(
        k, method == "gaussian", columns is None, plan, Stopping(max_iter, tol, stop == "percent"), seed
    )
    table = read(source, options)
    if out is not None:
        check_folder(Path(out), table, format)
    named = None if columns is None else column_names(table, columns)
    parts = assign_parts(table, named, column_names(table, ignore or []), id, weight)
    weights, ids = (table.column(name) if name else None for name in (weight, id))
    result = find_clusters(table, parts, weights, ids, options.get("missing", []), settings)
    if out is not None:
        result.save(out, format)
    return result
