"""The declaration of the `views` step."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.ports import CLUSTERING, TABLE, Access, Port
from umbel.core.step import step
from umbel.steps.options import (
    AnyColumn,
    AnyColumns,
    Contributions,
    Count,
    Definitions,
    Format,
    Names,
    Pictures,
    Place,
    Probabilities,
    Row,
    Seed,
    Shared,
    Text,
    as_list,
)

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering


_SECTIONS = {
    "Results": "out replace format names probabilities pictures row",
    "The method": "method variant all_columns contributions depth embed offline seed",
}


@step(group="Analysis", sections=_SECTIONS)
def views(
    source: Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1), Port(TABLE, many=True)],
    *,
    k: Count | None = None,
    id: AnyColumn | None = None,
    view: Definitions | None = None,
    ignore: AnyColumns | None = None,
    row: Row = None,
    out: Place | None = None,
    format: Format = None,
    names: Names = None,
    probabilities: Probabilities = False,
    pictures: Pictures = None,
    method: Literal["pipeline", "multilayer", "co-spectral", "co-em"] = "pipeline",
    variant: Literal["base", "md", "mh", "mdmh"] = "base",
    all_columns: bool = False,
    contributions: Contributions = "ime",
    depth: Annotated[int, Field(ge=1, le=6)] = 2,
    embed: Annotated[Text, Access.MAY_READ] = "auto",
    offline: bool = False,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Clustering", CLUSTERING]:
    """Find the groups that several views of the same subjects agree on, and describe each group in each view.

    Parameters
    ----------
    source
        A table for each view, or one table with --view or texts. In Python also a dictionary of tables by name.
    k
        The number of clusters. By default the evidence decides.
    id
        The column that joins the tables. By default one that they share and that looks like an id; else position.
    view
        NAME=a,b: a view's columns. A name may hold * for any letters. May be repeated.
    ignore
        Leave these columns out, in whichever table has them: a,b.
    out
        The folder for report.html, clusters.csv and model.json.
    method
        What forms the clusters from the columns that are kept.
    variant
        Of mvReliefF: 'md' finds neighbours in all views at once, and with 'mh' a hit must agree in every view.
    all_columns
        Keep every column, whatever its weight.
    depth
        How many conditions deep a redescription's trees may be.
    embed
        The sentence model for a view of texts, as in `texts`.
    offline
        Download no sentence model.
    seed
        Sets the sample and the starts.
    """
    from umbel.methods.multiview.fit import MultiViewOptions
    from umbel.results.files import check_folder
    from umbel.steps.views.fit import ViewReportOptions, fit_shared_clusters
    from umbel.steps.views.open_answers import AnswerOptions
    from umbel.steps.views.subjects import align_views

    subjects = align_views(source, id, view or {}, ignore or [], AnswerOptions(embed, offline, seed), options)
    if out is not None:
        check_folder(Path(out), subjects.table, format)
    settings = MultiViewOptions(method, k, variant, not all_columns, seed)
    report = ViewReportOptions(row, contributions, depth)
    result = fit_shared_clusters(subjects, settings, report, options.get("missing", []))
    return result.presented(names, probabilities, pictures).saved_to(out, format)
