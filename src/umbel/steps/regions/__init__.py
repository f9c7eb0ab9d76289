"""The declaration of the `regions` step."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import AfterValidator, Field

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.outline import UNKNOWN, NamesColumns, Outline
from umbel.core.ports import CLUSTERING, TABLE, Access, Port
from umbel.core.step import step
from umbel.steps.options import (
    Blanks,
    ColumnWeights,
    Count,
    Format,
    Height,
    Id,
    Ignore,
    Linkage,
    Metric,
    Names,
    Pairs,
    Pictures,
    Place,
    Probabilities,
    Rows,
    Scaling,
    Seed,
    Shared,
    Text,
    Texts,
    column_names,
    column_numbers,
    labelled,
)

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering

_LATER = NamesColumns(lambda *_: None)


def _count_or_max(given: int | str) -> int | str:
    if (text := str(given).strip().lower()) != "max" and not (text.isdecimal() and int(text) > 0):
        raise ValueError("it must be a whole number of at least 1, or max")
    return text if text == "max" else int(text)


def _outline(given: Any) -> Outline:
    """A map or long form brings columns of its own, so the names are checked here and not by their options."""
    if given.map is not None or given.long is not None:
        return UNKNOWN
    named = {option: getattr(given, option) for option in ("id", "lat", "lon", "x", "y", "columns", "ignore")}
    for option, names in named.items():
        try:
            given.source.pick_all([names] if isinstance(names, str) else names or [])
        except UmbelError as error:
            raise error.restated(option=option) from None
    return labelled(given.source)


_SECTIONS = {
    "Territories": "min_size floor ceiling balance compactness refine",
    "The map": "lat lon x y map on neighbours tolerance islands",
    "Results": "out replace format names probabilities pictures",
    "Distances": "metric scale column_weights blanks",
    "The hierarchy": "linkage cut height seed",
    "Long tables": "long categories attributes",
}


@step(group="Analysis", outline=_outline, sections=_SECTIONS)
def regions(
    source: Rows,
    *,
    k: Annotated[int | str, AfterValidator(_count_or_max)] | None = None,
    columns: Texts | None = None,
    ignore: Annotated[Ignore, _LATER] = None,
    id: Annotated[Id, _LATER] = None,
    out: Place | None = None,
    format: Format = None,
    names: Names = None,
    probabilities: Probabilities = False,
    pictures: Pictures = None,
    lat: Text | None = None,
    lon: Text | None = None,
    x: Text | None = None,
    y: Text | None = None,
    map: Annotated[Any, Port(TABLE)] = None,
    on: str | None = None,
    neighbours: Annotated[Any, Access.MAY_READ] = None,
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None,
    islands: Literal["link", "apart"] = "link",
    linkage: Linkage = "ward",
    refine: bool = False,
    min_size: Count | None = None,
    floor: Pairs | None = None,
    ceiling: Pairs | None = None,
    balance: Texts | None = None,
    compactness: Annotated[float, Field(ge=0, le=1)] | None = None,
    metric: Metric = "euclidean",
    scale: Scaling = "z",
    column_weights: Annotated[ColumnWeights, _LATER] = None,
    blanks: Blanks = "mean",
    cut: Literal["auto", "silhouette", "gap"] = "auto",
    height: Height = None,
    long: Texts | None = None,
    categories: Texts | None = None,
    attributes: Texts | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Clustering", CLUSTERING]:
    """Cluster places so that every cluster is one connected piece of the map.

    Parameters
    ----------
    source
        A map, a table with coordinates or with a key to a map, or a folder of XML files.
    k
        The number of regions. With max, as many as the floors allow. By default a useful level is chosen.
    columns
        Form the regions from exactly these columns: a,b. By default every measurement but the coordinates.
    out
        The folder for report.html, clusters.csv, model.json and, for a map, clusters.geojson.
    lat
        The column of latitudes. By default it is found by its name.
    lon
        The column of longitudes.
    x
        The column of eastward coordinates on a plane.
    y
        The column of northward coordinates on a plane.
    map
        A map to join the table to.
    on
        The key of the join: KEY, or TABLE_KEY=MAP_KEY. By default the columns that match best.
    neighbours
        queen, rook, voronoi, knn, knn:N, or a GAL or edge-list file. By default queen for areas and voronoi for points.
        In Python also a sparse adjacency matrix.
    tolerance
        The widest gap between borders that still touch, in the map's units.
    islands
        Link each island to its nearest land, or keep it apart.
    linkage
        How far apart two regions are.
    refine
        Search for borders that make the regions more uniform.
    min_size
        The fewest places that a region may have.
    floor
        The least total of a column that a region may have: population=100000.
    ceiling
        The greatest total of a column that a region may have: population=500000.
    balance
        Columns whose totals must be equal in all regions, within 5%.
    compactness
        The weight, from 0 to 1, of round shapes against alike places. By default 0.1 for territories, and else 0.
    cut
        Without k or height, cut at a useful level, at the best silhouette, or at the largest gap.
    long
        The columns of a table in long form: element,category,attribute,value.
    categories
        Which categories or partners of long-form data to use. By default all.
    attributes
        Which attributes of long-form data to use. By default all.
    seed
        Sets the samples that a large table's silhouette and report come from.
    """
    from umbel.columns.roles import assign_roles
    from umbel.results.distance_input import DistanceOptions
    from umbel.results.files import check_folder
    from umbel.steps.regions.fit import fit_hierarchy
    from umbel.steps.regions.geography import Geography
    from umbel.steps.regions.options import CutOptions, HierarchyOptions
    from umbel.steps.regions.reading.locations import coordinate_columns, has_location, locate
    from umbel.steps.regions.reading.neighbours import SparseMatrix, find_neighbours
    from umbel.steps.regions.reading.sources import read_places

    if k == "max" and not (floor or min_size):
        raise UmbelError(Hint("{k} max needs {floor} or {min_size}, or every place would be a region."), "k")
    cut_options = CutOptions(k, height, cut, refine, min_size)
    table, inputs, long_form = read_places(source, options, map, on, long, categories, attributes)
    from_a_file = isinstance(neighbours, str | os.PathLike) and os.path.lexists(neighbours)
    inputs += [Path(neighbours)] if from_a_file else []
    if out is not None:
        check_folder(Path(out), table, format, inputs)
    weights = column_numbers(table, column_weights or [], "column_weights")
    floors = column_numbers(table, floor or [], "floor")
    ceilings, balanced = column_numbers(table, ceiling or [], "ceiling"), column_names(table, balance or [])
    cut_options = replace(cut_options, floors=floors, ceilings=ceilings, balanced=balanced, compactness=compactness)
    distance = DistanceOptions(metric, scale, blanks, weights, columns is not None, tuple(cut_options.summed))
    hierarchy = HierarchyOptions(linkage, distance, cut_options, seed)
    is_listed = from_a_file or isinstance(neighbours, SparseMatrix)
    placeless = is_listed and not any((lat, lon, x, y)) and not has_location(table)
    places, ids = None if placeless else locate(table, lat, lon, x, y), table.column(id) if id else None
    named = None if columns is None else column_names(table, columns)
    coordinates = [*(places.columns if places else ()), *coordinate_columns(table)]
    coordinates = [name for name in coordinates if name not in (named or ())]
    usages = assign_roles(table, named, column_names(table, ignore or []), id, None, coordinates, for_distances=True)
    joined_on = None if map is None else (on or "").partition("=")[0].strip()
    progress.stage("Finding neighbours")
    graph = find_neighbours(table, places, neighbours, ids, islands, tolerance, options.get("skip_bad_lines", False))
    geography = Geography(places, graph, joined_on, long_form, tuple(inputs))
    result = fit_hierarchy(table, usages, ids, options.get("missing", []), hierarchy, geography)
    return result.presented(names, probabilities, pictures).saved_to(out, format)
