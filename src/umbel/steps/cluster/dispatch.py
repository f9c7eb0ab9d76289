"""Runs the `cluster` step: reads the rows or leaves them in place, calls the method, and writes the results."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from umbel.columns.cycles import with_cycles
from umbel.columns.roles import ColumnUsage, assign_roles
from umbel.core.errors import UmbelError
from umbel.core.output import MODEL_NAME, REPORT_NAME, check_targets
from umbel.lazy.placement import lazy_if_elsewhere, stays_in_place
from umbel.lazy.table import LazyTable
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.flat.types import FlatOptions
from umbel.methods.mixture.em import Stopping
from umbel.methods.mixture.search import SearchOptions
from umbel.results.analysis import Analysis
from umbel.results.clustering import Clustering
from umbel.results.distance_input import DistanceOptions
from umbel.results.files import check_folder
from umbel.results.into import Into
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.options import METHOD_OPTIONS, ClusterOptions, MethodOptions
from umbel.steps.options import Shared, column_names, column_numbers, read
from umbel.tables.table import Table


def run_methods(
    source: object, reading: Shared, common: ClusterOptions, methods: Mapping[str, MethodOptions]
) -> Clustering | Analysis:
    if len(methods) > 1:
        return _compare(source, reading, common, methods)
    ((name, options),) = methods.items()
    is_placed = options.compute != "auto" or options.no_fetch
    lazy = lazy_if_elsewhere(source, reading, is_placed or bool(common.into))
    into = Into.checked(lazy, common.into, common.replace, common.id) if lazy is not None and common.into else None
    if lazy is not None and METHODS[name].kind == "mixture" and (is_placed or stays_in_place(lazy)):
        result = _fit_in_place(lazy, common, name, options)
    else:
        table = read(source, reading) if lazy is None else lazy.as_table()
        if common.out is not None:
            check_folder(Path(common.out), table, common.format)
        result = _fit_in_memory(table, reading.get("missing", []), common, name, options)
    if common.truth:
        from umbel.steps.compare.fit import against_truth

        result.notes.append(against_truth(result, common.truth))
    result.saved_to(common.out, common.format)
    if into:
        result.written.append(into.write(result.rows))
    return result


def _compare(source: object, reading: Shared, common: ClusterOptions, methods: Mapping[str, MethodOptions]) -> Analysis:
    from umbel.steps.compare.fit import CompareOptions, compare_sources

    table, missing, results = read(source, reading), reading.get("missing", []), {}
    if common.out is not None:
        check_targets(Path(common.out), (REPORT_NAME, "clusters.csv", "indices.csv"), table.paths)
    # Weights that only some of the methods take would make the comparison unfair, so all get them.
    weight = next(filter(None, (options.weight for options in methods.values())), None)
    for name, options in methods.items():
        try:
            results[name] = _fit_in_memory(table, missing, common, name, replace(options, weight=weight))
        except UmbelError as error:
            raise error.restated(f"{name}: ", error.option) from None
    scale = next((options.scale for options in methods.values() if options.scale != "z"), "z")
    comparison = compare_sources([results], [], CompareOptions(common.truth, None, [], scale, common.seed), {})
    comparison.results = results
    return comparison.saved_to(common.out, common.format)


def _fit_in_place(table: LazyTable, common: ClusterOptions, name: str, options: MethodOptions) -> Clustering:
    from umbel.steps.mixture.in_place.fit import ComputeOptions, find_clusters_in_place

    if common.out is not None:
        check_targets(Path(common.out), (REPORT_NAME, f"clusters.{common.format or 'csv'}", MODEL_NAME), table.paths)
    table.outline.pick_all([*(common.columns or ()), *common.ignore])
    result = find_clusters_in_place(
        table,
        partial(_column_roles, common=common, weight=options.weight, takes_vectors=not options.no_fetch),
        options.weight or table.query.weight,
        ComputeOptions(options.compute, options.no_fetch),
        _mixture_settings(common, name, options),
    )
    result.writes_rows &= not (common.into and table.query.server)
    return result


def _fit_in_memory(
    table: Table, missing: list[str], common: ClusterOptions, name: str, options: MethodOptions
) -> Clustering:
    kind, weight = METHODS[name].kind, options.weight or table.weight
    ids = table.column(common.id) if common.id else None
    if kind == "mixture":
        from umbel.steps.mixture.fit import fit_mixture

        settings, weights = _mixture_settings(common, name, options), table.column(weight) if weight else None
        return fit_mixture(
            table, _column_roles(table, common, weight, takes_vectors=True), weights, ids, missing, settings
        )
    if weight:
        raise UmbelError(f"These rows have weights, in '{weight}', and only a mixture takes those.", "method")
    column_weights = column_numbers(table, options.column_weights or [], "column_weights")
    are_named = common.columns is not None
    distance = DistanceOptions(options.metric, options.scale, options.blanks, column_weights, are_named)
    roles = _column_roles(table, common, None, for_distances=True)
    if kind == "hierarchy":
        from umbel.steps.regions.fit import fit_hierarchy
        from umbel.steps.regions.options import CutOptions, HierarchyOptions

        cut = CutOptions(options.k, options.height, options.cut)
        return fit_hierarchy(table, roles, ids, missing, HierarchyOptions(name, distance, cut, common.seed))
    from umbel.steps.cluster.fit import fit_flat

    shared = (field.name for field in fields(FlatOptions) if field.name in METHOD_OPTIONS)
    flat_options = FlatOptions(**{option: getattr(options, option) for option in shared})
    return fit_flat(table, roles, ids, missing, name, distance, flat_options, common.seed)


def _column_roles(
    table: Table, common: ClusterOptions, weight: str | None, for_distances: bool = False, takes_vectors: bool = False
) -> dict[str, ColumnUsage]:
    named = None if common.columns is None else column_names(table, common.columns)
    ignored = column_names(table, common.ignore)
    kinds = {"for_distances": for_distances, "takes_vectors": takes_vectors}
    return with_cycles(assign_roles(table, named, ignored, common.id, weight or table.weight, (), **kinds))


def _mixture_settings(common: ClusterOptions, name: str, options: MethodOptions) -> MixtureOptions:
    from umbel.steps.mixture.fit import family_codes

    return MixtureOptions(
        k=options.k,
        is_textbook=name == "gaussian",
        chooses_columns=common.columns is None,
        search=SearchOptions(family_codes(options.family), options.criterion, options.starts, options.start),
        stopping=Stopping(options.max_iter, options.tol, options.stop == "percent"),
        seed=common.seed,
    )
