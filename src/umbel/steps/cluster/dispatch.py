"""Runs the `cluster` step: reads the rows or leaves them in place, calls the method, and writes the results."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

from umbel.columns.roles import Part, assign_parts
from umbel.core.errors import UmbelError
from umbel.core.output import MODEL_NAME, REPORT_NAME, check_targets
from umbel.core.shared_options import Shared
from umbel.lazy.opening import read
from umbel.lazy.placement import lazy_if_elsewhere, stays_in_place
from umbel.lazy.table import LazyTable
from umbel.methods.auto.trial import Settings
from umbel.methods.flat.types import Tuning
from umbel.methods.mixture.em import Stopping
from umbel.methods.mixture.search import Plan
from umbel.results.clustering import Clustering
from umbel.results.files import check_folder
from umbel.results.into import Into
from umbel.steps.options import Linkage, column_names, column_numbers
from umbel.steps.regions.options import TreeSettings
from umbel.tables.table import Table


@dataclass(frozen=True)
class Wanted:
    """The options that do not depend on the method."""

    columns: list[str] | None
    ignore: list[str]
    id: str | None
    weight: str | None
    column_weights: list[str]
    out: Path | str | None
    format: str | None
    into: str | None
    replace: bool
    compute: str
    no_fetch: bool
    truth: str | None


def run_methods(
    source: Any, options: Shared, wanted: Wanted, methods: Mapping[str, Mapping[str, Any]], seed: int
) -> Any:
    """Each method has a value for every option. Several give a comparison."""
    wanted = replace(wanted, ignore=[*wanted.ignore, *filter(None, [wanted.truth])])
    if len(methods) == 1:
        return _run(source, options, wanted, *_settings(*next(iter(methods.items())), wanted, seed))
    from umbel.steps.compare.fit import compare_sources

    table, results = read(source, options), {}
    if wanted.out is not None:
        check_targets(Path(wanted.out), (REPORT_NAME, "clusters.csv", "indices.csv"), table.paths)
    for method, own in methods.items():
        its = replace(wanted, out=None, column_weights=own["column_weights"] or [])
        try:
            results[method] = _in_memory(table, options.get("missing", []), its, *_settings(method, own, wanted, seed))
        except UmbelError as error:
            raise UmbelError(f"{method}: {error}", error.option) from None
    scale = next((own["scale"] for own in methods.values() if own["scale"] != "z"), "z")
    result = compare_sources([results], [], wanted.truth, None, [], scale, seed, {})
    result.results = results
    if wanted.out is not None:
        result.save(wanted.out, wanted.format)
    return result


def _settings(
    method: str, given: Mapping[str, Any], wanted: Wanted, seed: int
) -> tuple[Settings | TreeSettings, Tuning | None]:
    own, is_named = SimpleNamespace(**given), wanted.columns is not None
    if method in ("auto", "gaussian"):
        from umbel.steps.mixture.fit import family_codes

        plan, stopping = (
            Plan(family_codes(own.family), own.criterion, own.starts, own.start),
            Stopping(own.max_iter, own.tol, own.stop == "percent"),
        )
        return Settings(own.k, method == "gaussian", not is_named, plan, stopping, seed), None
    tuning = None if method in get_args(Linkage) else Tuning(**{one.name: given[one.name] for one in fields(Tuning)})
    return TreeSettings(
        method, own.metric, own.scale, {}, own.blanks, is_named, own.k, own.height, own.cut, seed
    ), tuning


def _run(
    source: Any, options: Shared, wanted: Wanted, settings: Settings | TreeSettings, tuning: Tuning | None
) -> Clustering:
    is_told = wanted.compute != "auto" or wanted.no_fetch
    lazy = lazy_if_elsewhere(source, options, is_told or bool(wanted.into))
    into = Into.checked(lazy, wanted.into, wanted.replace, wanted.id) if lazy is not None and wanted.into else None
    if lazy is not None and isinstance(settings, Settings) and (is_told or stays_in_place(lazy)):
        result = _in_place(lazy, wanted, settings)
    else:
        table = read(source, options) if lazy is None else lazy.as_table()
        result = _in_memory(table, options.get("missing", []), wanted, settings, tuning)
    if wanted.truth:
        from umbel.steps.compare.fit import against_truth

        result.notes.append(against_truth(result, wanted.truth))
    if wanted.out is not None:
        result.save(wanted.out, wanted.format)
    if into:
        result.written.append(into.write(getattr(result, "rows", result)))
    return result


def _parts(table: Table, wanted: Wanted, for_distances: bool = False) -> dict[str, Part]:
    named = None if wanted.columns is None else column_names(table, wanted.columns)
    ignored, weight = column_names(table, wanted.ignore), wanted.weight or table.weight
    return assign_parts(table, named, ignored, wanted.id, weight, for_distances=for_distances)


def _in_place(table: LazyTable, wanted: Wanted, settings: Settings) -> Clustering:
    from umbel.steps.mixture.in_place.fit import Where, find_clusters_in_place

    if wanted.out is not None:
        check_targets(Path(wanted.out), (REPORT_NAME, f"clusters.{wanted.format or 'csv'}", MODEL_NAME), table.paths)
    table.outline.pick_all([*(wanted.columns or ()), *wanted.ignore])
    where, weight = Where(wanted.compute, wanted.no_fetch), wanted.weight or table.query.weight
    result = find_clusters_in_place(table, partial(_parts, wanted=wanted), weight, where, settings)
    result.writes_rows &= not (wanted.into and table.query.server)
    return result


def _in_memory(
    table: Table, missing: list[str], wanted: Wanted, settings: Settings | TreeSettings, tuning: Tuning | None
) -> Clustering:
    weight, ids = wanted.weight or table.weight, table.column(wanted.id) if wanted.id else None
    if weight and isinstance(settings, TreeSettings):
        raise UmbelError(f"These rows have weights, in '{weight}', and only a mixture takes those.", "method")
    if wanted.out is not None:
        check_folder(Path(wanted.out), table, wanted.format)
    if isinstance(settings, Settings):
        from umbel.steps.mixture.fit import find_clusters

        return find_clusters(
            table, _parts(table, wanted), table.column(weight) if weight else None, ids, missing, settings
        )
    weighted = replace(settings, column_weights=column_numbers(table, wanted.column_weights, "--column-weights"))
    if tuning:
        from umbel.steps.cluster.fit import find_flat

        return find_flat(table, _parts(table, wanted, for_distances=True), ids, missing, weighted, tuning)
    from umbel.steps.regions.fit import find_hierarchy

    return find_hierarchy(table, _parts(table, wanted, for_distances=True), ids, missing, weighted)
