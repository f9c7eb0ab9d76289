"""Puts clusterings of the same rows side by side."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.roles import assign_parts
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing
from umbel.core.kinds import RESULTS, Role
from umbel.core.output import MODEL_NAME
from umbel.core.shared_options import Shared
from umbel.lazy.notes import reading_notes, side_notes, source_of
from umbel.lazy.opening import read
from umbel.lazy.table import free_name
from umbel.methods.metrics.agreement import cross_table
from umbel.methods.metrics.indices import MOST_ROWS_FOR_PAIRS, external_indices, internal_indices
from umbel.results.analysis import Analysis
from umbel.results.clustering import Clustering
from umbel.results.description import Description, features_of
from umbel.results.distance_input import DistanceOptions, measured
from umbel.results.figures import RowFigures
from umbel.results.model_file import load_model
from umbel.results.scatter_plots import Canvas
from umbel.steps.compare.page import comparison_page
from umbel.steps.compare.summary import Compared, ComparisonSummary, Pairing
from umbel.steps.options import column_names
from umbel.tables.sources import path_of
from umbel.tables.table import Column, Table, table_of

MOST_COMPARED, _MOST_GROUPS, _MOST_SHOWN = 20, 2000, 25
_NOISE_WORDS = ("-1", "noise")

Labelling = tuple[Ints, list[str]]  # from 0, and -1 for none; and the names


def labelling_of(column: Column, has_noise: bool = True) -> Labelling:
    codes, names = column.categories
    if len(names) > _MOST_GROUPS:
        raise UmbelError(f"'{column.name}' has {len(names):,} values, which is too many for labels.")
    is_kept = np.array([not has_noise or name.lower() not in _NOISE_WORDS for name in names], bool)
    return np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[codes], list(itertools.compress(names, is_kept))


def compare_sources(
    sources: Sequence[Any],
    labels: list[str],
    truth: str | None,
    columns: list[str] | None,
    ignore: list[str],
    scale: str,
    seed: int,
    options: Shared,
) -> Analysis:
    named = [pair for one in sources for pair in (one.items() if _is_of_results(one) else [("", one)])]
    found, tables, used = dict[str, Labelling](), list[Table](), list[list[str]]()
    used_in_files: list[str] = []
    for name, source in named:
        if isinstance(source, Clustering):
            tables.append(source.table)
            found[free_name(name or source.method, found)] = (
                source.labels - 1,
                [str(one + 1) for one in range(source.k)],
            )
            used.append([column for column, role in source.summary["columns"].items() if role == Role.USED])
            continue
        path = path_of(source)
        tables.append(table := read(path / "clusters.csv" if path and path.is_dir() else source, options))
        if path and path.is_dir() and (path / MODEL_NAME).is_file():
            used_in_files += load_model(path).needs
        own = (
            column_names(table, labels)
            if labels
            else [one for one in table.by_name if one == "cluster" or one.startswith("cluster_")]
        )
        if not own:
            raise UmbelError(f"{table.name} has no column of clusters. Name some with --labels.", "labels")
        file = table.path and (table.path.parent.name if table.path.stem == "clusters" else table.path.stem)
        for column in own:
            found[free_name(name or (file if len(named) > 1 and len(own) == 1 and file else column), found)] = (
                labelling_of(table.column(column))
            )
        ignore = [*ignore, *(one for one in (*own, *RESULTS) if one in tables[0].by_name)]
    _check_same_rows(tables, ignore)
    wanted = columns or (list(dict.fromkeys(one for own in used for one in own if one in tables[0].by_name)) or None)
    result = compared(tables[0], found, truth, wanted, ignore, scale, seed)
    for note in dict.fromkeys(note for other in tables[1:] if other is not tables[0] for note in side_notes(other)):
        result.notes.append(note)
    if truth and tables[0].column(truth).name in (*used_in_files, *itertools.chain(*used)):
        result.notes.append(
            f"A clustering used '{truth}' itself, so its agreement with that says little. Use --ignore."
        )
    return result


def against_truth(result: Clustering, truth: str) -> str:
    column, ours = result.table.column(truth), (result.labels - 1, [""] * result.k)
    scores = _pairing("", ours, column.name, labelling_of(column, False), True).indices
    return (
        f"Against {column.name}: an adjusted Rand index of {scores['adjusted_rand']:.2f}, "
        f"and an NMI of {scores['nmi']:.2f}."
    )


def _is_of_results(source: Any) -> bool:
    return isinstance(source, Mapping) and all(isinstance(one, Clustering) for one in source.values())


def _check_same_rows(tables: Sequence[Table], results: Sequence[str]) -> None:
    for table in tables[1:]:
        if len(table) != len(tables[0]):
            raise UmbelError(
                f"The clusterings must be of the same rows, and they have {listing(f'{len(one):,}' for one in tables)}."
            )
        pairs = [
            (one.unscaled or one, tables[0].by_name[one.name])
            for one in table.columns
            if one.name in tables[0].by_name and one.name not in results
        ]
        numbers = [
            (one.numbers, (other.unscaled or other).numbers)
            for one, other in pairs
            if one.is_number and other.is_number
        ]
        if (
            numbers
            and not any(np.allclose(one, other, equal_nan=True) for one, other in numbers)
            and all(np.allclose(np.sort(one), np.sort(other), equal_nan=True) for one, other in numbers)
        ):
            raise UmbelError("The clusterings have their rows in different orders. Join them by an id first.")


def compared(
    table: Table,
    found: Mapping[str, Labelling],
    truth: str | None,
    columns: list[str] | None,
    ignore: list[str],
    scale: str,
    seed: int,
) -> Analysis:
    if len(found) > MOST_COMPARED:
        raise UmbelError(f"Up to {MOST_COMPARED} clusterings can be compared, and these are {len(found)}.")
    truth = truth and table.column(truth).name
    known = labelling_of(table.column(truth), False) if truth else None
    left_out = [*column_names(table, ignore), *filter(None, [truth])]
    named = columns and [name for name in column_names(table, columns) if name not in left_out]
    notes, own = reading_notes(table), None
    try:
        parts = assign_parts(table, named or None, left_out, None, None, for_distances=True)
        own = measured(table, parts, DistanceOptions(scale=scale, columns_named=bool(named)))
    except UmbelError as error:
        notes.append(f"There are no indices of distance. {error}")
    points, rows = (own.attributes.matrix(own.data), own.rows) if own else (np.empty((0, 1)), np.empty(0, np.intp))
    notes += [f"Indices of pairs of rows are of a sample of {counted(MOST_ROWS_FOR_PAIRS, 'row')}."] * (
        len(rows) > MOST_ROWS_FOR_PAIRS
    )
    clusterings = []
    for name, (labels, names) in found.items():
        progress.stage(f"Scoring {name}")
        against = _pairing(name, (labels, names), truth, known, True) if truth and known else None
        noise = float((labels[rows] < 0).mean() if len(rows) else (labels < 0).mean())
        clusterings.append(
            Compared(
                name, len(np.unique(labels[labels >= 0])), noise, internal_indices(points, labels[rows], seed), against
            )
        )
    pairs = [_pairing(one, found[one], other, found[other], False) for one, other in itertools.combinations(found, 2)]
    used = [one.name for one in own.attributes.inputs] if own else []
    summary = ComparisonSummary(
        len(table), used, scale, truth, clusterings, pairs, notes=notes, source=source_of(table)
    )
    every = {**found, **({free_name(truth, found): known} if truth and known else {})}

    def page() -> str:
        first, order = next(iter(every.values()))[0], np.random.default_rng(seed).permutation(len(rows))
        if not own or first.max() < 0:
            return comparison_page(summary, {})
        ranked = Description(features_of(own.parts[name] for name in used), RowFigures(first, None, rows[order])).ranked
        canvas = Canvas(table, own, order, None, ranked)
        return comparison_page(
            summary, {name: plots[0] for name, (labels, _) in every.items() if (plots := canvas.scatters(labels + 1))}
        )

    added = {
        free_name(f"cluster_{name}", table.by_name): pa.array([*names, None]).take(labels % (len(names) + 1))
        for name, (labels, names) in found.items()
    }
    labelled = replace(
        table,
        columns=[*(one.unscaled or one for one in table.columns), *table_of("", pa.table(added)).columns],
        preparation=None,
    )
    scores = [
        {
            "clustering": one.name,
            "k": one.k,
            "noise": one.noise,
            **one.indices,
            **(one.truth.indices if one.truth else {}),
        }
        for one in clusterings
    ]
    return Analysis(
        summary, page, table.paths, {"indices": table_of("indices", pa.Table.from_pylist(scores)), "clusters": labelled}
    )


def _pairing(name: str, one: Labelling, other_name: str, other: Labelling, is_truth: bool) -> Pairing:
    """Noise counts as one more group, or a method could win by leaving rows out. A blank class does not count."""
    rows = other[0] >= 0 if is_truth else np.ones(len(one[0]), bool)
    if not rows.any():
        raise UmbelError(f"'{other_name}' is blank in every row.", "truth")
    ours, theirs = (labels[rows] % (len(names) + 1) for labels, names in (one, other))
    table = cross_table(ours, theirs).astype(int)
    down, across = (np.flatnonzero(table.any(axis=axis))[:_MOST_SHOWN] for axis in (1, 0))
    left, top = ([[*names, "none"][place] for place in own] for names, own in ((one[1], down), (other[1], across)))
    return Pairing(name, other_name, external_indices(ours, theirs), left, top, table[np.ix_(down, across)].tolist())
