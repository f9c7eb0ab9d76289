"""Runs the `cluster` step: reads the rows or leaves them in place, calls the method, and writes the results."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from umbel.columns.cycles import with_cycles
from umbel.columns.ratings import centred
from umbel.columns.roles import ColumnUsage, assign_roles, pointer_to_texts
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, options_in
from umbel.core.kinds import Role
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
from umbel.results.refit import with_changes
from umbel.steps.cluster import like
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.options import METHOD_OPTIONS, ClusterOptions, MethodOptions
from umbel.steps.cluster.response_styles import style_notes
from umbel.steps.options import Shared, column_names, column_numbers, read
from umbel.tables.table import Table


def run_methods(
    source: object,
    reading: Shared,
    common: ClusterOptions,
    methods: Mapping[str, MethodOptions],
    defaults: MethodOptions,
) -> Clustering | Analysis:
    def presented(result: Clustering, name: str) -> Clustering:
        kept = like.options_to_keep(name, common, methods[name], defaults)
        kept = (common.earlier.options if common.earlier else {}) | kept
        has_probabilities = common.probabilities or name == "latent-classes"
        return result.changed(result.model.with_options(kept).with_bindings(common.bindings)).presented(
            common.names, has_probabilities, common.pictures
        )

    if len(methods) > 1:
        return _compare(source, reading, common, methods, presented)
    if common.earlier:
        source, reading = like.as_it_was_prepared(common.earlier, source, reading)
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
    result = presented(result, name)
    if common.truth:
        from umbel.steps.compare.fit import against_truth

        result.notes.append(against_truth(result, common.truth))
    result.saved_to(common.out, common.format)
    if into:
        result.written.append(into.write(result.rows))
    return result


def _compare(
    source: object,
    reading: Shared,
    common: ClusterOptions,
    methods: Mapping[str, MethodOptions],
    presented: Callable[[Clustering, str], Clustering],
) -> Analysis:
    from umbel.steps.compare.fit import CompareOptions, compare_sources

    if common.names:
        raise UmbelError(Hint("{names} takes the clusters of one method."), "names")
    table, missing, results = read(source, reading), reading.get("missing", []), {}
    if common.out is not None:
        check_targets(Path(common.out), (REPORT_NAME, "clusters.csv", "indices.csv"), table.paths)
    # Weights that only some of the methods take would make the comparison unfair, so all get them.
    weight = next(filter(None, (options.weight for options in methods.values())), None)
    for name, options in methods.items():
        try:
            result = _fit_in_memory(table, missing, common, name, replace(options, weight=weight))
            results[name] = presented(result, name)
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
    common = like.with_its_columns(common, table.columns)
    if options.no_fetch and (common.centre or common.earlier or name == "latent-classes"):
        raise UmbelError(
            Hint("Latent classes, {centre} and {like} start from a sample of rows, and {no_fetch} forbids that."),
            "no_fetch",
        )
    table.outline.pick_all([*(common.columns or ()), *common.ignore])
    result = find_clusters_in_place(
        table,
        partial(_column_roles, common=common, weight=options.weight, takes_vectors=not options.no_fetch),
        options.weight or table.query.weight,
        ComputeOptions(options.compute, options.no_fetch),
        _mixture_settings(common, name, options),
        cast(Any, common.earlier),
    )
    result.writes_rows &= not (common.into and table.query.server)
    return result


def _fit_in_memory(
    table: Table, missing: list[str], common: ClusterOptions, name: str, options: MethodOptions
) -> Clustering:
    common = like.with_its_columns(common, table.by_name)
    result = _fit_by_method(table, missing, common, name, options)
    if common.columns is None:
        roles, ignored = result.findings.columns, column_names(table, common.ignore)
        left_out = (table.column(name) for name, role in roles.items() if role == Role.IGNORED and name not in ignored)
        result.notes.extend(pointer_to_texts(left_out, sum(role == Role.USED for role in roles.values())))
    if not common.centre and result.k > 1:
        result.notes.extend(style_notes(result))
    if common.earlier and METHODS[name].kind != "mixture":
        return with_changes(result, common.earlier, table, [], 0)
    return result


def _fit_by_method(
    table: Table, missing: list[str], common: ClusterOptions, name: str, options: MethodOptions
) -> Clustering:
    kind, weight = METHODS[name].kind, options.weight or table.weight
    ids = table.column(common.id) if common.id else None
    if kind == "mixture":
        from umbel.steps.mixture.fit import fit_mixture

        settings, weights = _mixture_settings(common, name, options), table.column(weight) if weight else None
        roles = _column_roles(table, common, weight, takes_vectors=True)
        return fit_mixture(table, roles, weights, ids, missing, settings, cast(Any, common.earlier))
    if weight:
        raise UmbelError(f"These rows have weights, in '{weight}', and only a mixture takes those.", "method")
    column_weights = column_numbers(table, options.column_weights or [], "column_weights")
    are_named = common.columns is not None
    distance = DistanceOptions(options.metric, options.scale, options.blanks, column_weights, are_named)
    roles = _column_roles(table, common, None, for_distances=True)
    earlier = common.earlier.label(table).labels if common.earlier else None
    if kind == "hierarchy":
        from umbel.steps.regions.fit import fit_hierarchy
        from umbel.steps.regions.options import CutOptions, HierarchyOptions

        cut = CutOptions(options.k, options.height, options.cut)
        return fit_hierarchy(
            table, roles, ids, missing, HierarchyOptions(name, distance, cut, common.seed), earlier=earlier
        )
    from umbel.steps.cluster.fit import fit_flat

    shared = (field.name for field in fields(FlatOptions) if field.name in METHOD_OPTIONS)
    flat_options = FlatOptions(**{option: getattr(options, option) for option in shared})
    return fit_flat(table, roles, ids, missing, name, distance, flat_options, common.seed, earlier)


def _column_roles(
    table: Table, common: ClusterOptions, weight: str | None, for_distances: bool = False, takes_vectors: bool = False
) -> dict[str, ColumnUsage]:
    named = None if common.columns is None else column_names(table, common.columns)
    ignored = column_names(table, common.ignore)
    kinds = {"for_distances": for_distances, "takes_vectors": takes_vectors}
    usages = with_cycles(assign_roles(table, named, ignored, common.id, weight or table.weight, (), **kinds))
    if common.earlier:
        others = (name for name, usage in usages.items() if "columns" in options_in(usage.reason))
        usages |= {name: replace(usages[name], reason="not in the earlier model") for name in others}
    return centred(usages, named is not None) if common.centre else usages


def _mixture_settings(common: ClusterOptions, name: str, options: MethodOptions) -> MixtureOptions:
    from umbel.steps.mixture.fit import family_codes

    has_classes = name == "latent-classes"
    if has_classes and common.centre:
        raise UmbelError(
            Hint("Latent classes model the answers as they were given, so {centre} does not apply."), "centre"
        )
    return MixtureOptions(
        k=options.k,
        is_textbook=name != "auto" and not common.earlier,
        has_latent_classes=has_classes,
        chooses_columns=common.columns is None and not common.centre,
        are_centred=common.centre,
        search=SearchOptions(
            family_codes(options.family or (["VVI", "EEI"] if has_classes else None)),
            options.criterion,
            options.starts,
            options.start,
        ),
        stopping=Stopping(options.max_iter, options.tol, options.stop == "percent"),
        seed=common.seed,
    )
