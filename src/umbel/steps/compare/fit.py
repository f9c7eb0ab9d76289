"""Puts clusterings of the same rows side by side."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.kinds import is_named_as_code
from umbel.columns.roles import assign_roles
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.formats import row_format_names
from umbel.core.hints import Hint
from umbel.core.kinds import Role, is_result_column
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
from umbel.results.distance_input import DistanceOptions, build_distance_input
from umbel.results.figures import RowStatistics
from umbel.results.model_file import load_model
from umbel.results.scatter_plots import Projections
from umbel.steps.compare.moves import Source, moves_between, places_by_id
from umbel.steps.compare.page import comparison_page
from umbel.steps.compare.summary import ClusteringScores, ComparisonSummary, CrossTabulation, Migration
from umbel.steps.options import column_names
from umbel.tables.keys import keys_of, labels_of
from umbel.tables.sources import path_of
from umbel.tables.table import Column, Table, table_of

MOST_COMPARED, _MOST_GROUPS, _MOST_SHOWN = 20, 2000, 25
_NOISE_WORDS = ("-1", "noise")
_BY_ID = Hint("Name the column that matches them with {id}.")

Labelling = tuple[Ints, list[str]]  # from 0, and -1 for none; and the names


@dataclass(frozen=True)
class CompareOptions:
    truth: str | None
    columns: list[str] | None  # to measure distances in
    ignore: list[str]
    scale: str
    seed: int
    id: str | None = None
    changed: Sequence[str] = ()  # the columns in which matched rows differ between the results


def labelling_of(column: Column, has_noise: bool = True) -> Labelling:
    codes, names = column.categories
    if len(names) > _MOST_GROUPS:
        raise UmbelError(f"'{column.name}' has {len(names):,} values, which is too many for labels.")
    is_kept = np.array([not has_noise or name.lower() not in _NOISE_WORDS for name in names], bool)
    return np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[codes], list(itertools.compress(names, is_kept))


def compare_sources(given: Sequence[Any], labels: list[str], options: CompareOptions, reading: Shared) -> Analysis:
    named = [pair for item in given for pair in (item.items() if _is_of_results(item) else [("", item)])]
    sources, ignore, used, used_in_files = dict[str, Source](), list(options.ignore), list[str](), list[str]()
    for name, source in named:
        if isinstance(source, Clustering):
            title, codes = free_name(name or source.method, sources), list(map(str, source.names))
            sources[title] = Source(title, source.table, source.labels - 1, codes, list(source.names.values()))
            used += [column for column, role in source.findings.columns.items() if role == Role.USED]
            continue
        folder = path if (path := path_of(source)) and path.is_dir() else None
        path = _rows_in(folder) if folder else None
        table = read(path or source, {"sheet": "rows", **reading} if path and path.suffix == ".xlsx" else reading)
        used_in_files += load_model(folder).needs if folder and (folder / MODEL_NAME).is_file() else []
        label_columns = column_names(table, labels) if labels else _label_columns(table)
        file = table.path and (table.path.parent.name if table.path.stem == "clusters" else table.path.stem)
        for column in label_columns:
            title = free_name(
                name or (file if len(named) > 1 and len(label_columns) == 1 and file else column), sources
            )
            sources[title] = _source_of(title, table, column)
        ignore += [column for column in table.by_name if column in label_columns or is_result_column(column)]
    first, *others = sources.values()
    (table, *later), labellings, moves = _aligned(list(sources.values()), options.id, ignore)
    ignore = [
        *(name for name in ignore if name in options.ignore or name in table.by_name),
        *filter(None, [options.id]),
    ]
    distance_columns = options.columns or list(dict.fromkeys(name for name in used if name in table.by_name)) or None
    changed = [name for other in later for name in table.by_name if _differs(table, other, name)]
    result = compare_labellings(
        table, labellings, replace(options, columns=distance_columns, ignore=ignore, changed=changed), moves
    )
    result.notes.extend(
        dict.fromkeys(note for own in others if own.table is not first.table for note in side_notes(own.table))
    )
    if options.truth and table.column(options.truth).name in (*used_in_files, *used):
        template = "A clustering used '{}' itself, so its agreement with that says little. Use {ignore}."
        result.notes.append(Hint(template, options.truth))
    return result


def _rows_in(folder: Path) -> Path:
    files = [folder / f"clusters.{ending}" for ending in row_format_names()]
    return next((file for file in files if file.is_file()), files[0])


def _label_columns(table: Table) -> list[str]:
    columns = [name for name in table.by_name if name == "cluster" or name.startswith("cluster_")]
    if not (columns := [name for name in columns if not name.startswith("cluster_name") or "cluster" not in columns]):
        raise UmbelError(f"{table.name} has no column of clusters.", "labels", Hint("Name some with {labels}."))
    return columns


def _source_of(title: str, table: Table, column: str) -> Source:
    labels, codes = labelling_of(table.column(column))
    if column != "cluster" or "cluster_name" not in table.by_name:
        return Source(title, table, labels, codes, [])
    firsts = [int(np.argmax(labels == label)) for label in range(len(codes))]
    names = [name or "" for name in labels_of(table.by_name["cluster_name"].taken(np.array(firsts, np.intp)))]
    if codes == names and (numbers := table.column(column).codebook.value_labels):  # SPSS shows them by their names.
        codes = [next(f"{code:g}" for code, _, text in numbers if text == name) for name in names]
    return Source(title, table, labels, codes, names)


def _aligned(
    sources: list[Source], id: str | None, results: Sequence[str]
) -> tuple[list[Table], dict[str, Labelling], tuple[Migration, Table] | None]:
    """The rows that all have, as the first and with an id the others hold them; their labels; and the moves."""
    first = sources[0].table
    if id is None:
        _check_same_rows([source.table for source in sources], results)
        return [first], {source.title: (source.labels, source.codes) for source in sources}, None
    if len(sources) < 2:
        raise UmbelError(Hint("{id} matches the rows of two results, and this is only one."), "id")
    ids, places = places_by_id([source.table for source in sources], id)
    shared = places[:, (places >= 0).all(axis=0)]
    if not shared.shape[1]:
        raise UmbelError(f"The results have no value of '{shorten(ids.name)}' in common.", "id")
    table = replace(first.taken(shared[0]), other_paths=tuple(path for own in sources for path in own.table.paths))
    labellings = {own.title: (own.labels[rows], own.codes) for own, rows in zip(sources, shared, strict=True)}
    later = [own.table.taken(rows) for own, rows in zip(sources[1:], shared[1:], strict=True)]
    return [table, *later], labellings, moves_between(sources[0], sources[-1], ids, places[[0, -1]])


def _differs(table: Table, other: Table, name: str) -> bool:
    if name not in other.by_name:
        return False
    first, second = (each.by_name[name].unscaled or each.by_name[name] for each in (table, other))
    if first.is_number and second.is_number:
        return not np.allclose(first.numbers, second.numbers, equal_nan=True)
    return not first.values.equals(second.values) and keys_of(first) != keys_of(second)


def against_truth(result: Clustering, truth: str) -> str:
    column, ours = result.table.column(truth), (result.labels - 1, [""] * result.k)
    scores = _cross_tabulate("", ours, column.name, labelling_of(column, False), True).indices
    return (
        f"Against {column.name}: an adjusted Rand index of {scores['adjusted_rand']:.2f}, "
        f"and an NMI of {scores['nmi']:.2f}."
    )


def _is_of_results(source: object) -> bool:
    return isinstance(source, Mapping) and all(isinstance(value, Clustering) for value in source.values())


def _check_same_rows(tables: Sequence[Table], results: Sequence[str]) -> None:
    for table in tables[1:]:
        if len(table) != len(tables[0]):
            sizes = listing(f"{len(other):,}" for other in tables)
            raise UmbelError(f"The clusterings must be of the same rows, and they have {sizes}.", "id", _BY_ID)
        shared = [name for name in table.by_name if name in tables[0].by_name and name not in results]
        pairs = [[each.by_name[name].unscaled or each.by_name[name] for each in (table, tables[0])] for name in shared]
        numbers = [(first.numbers, other.numbers) for first, other in pairs if first.is_number and other.is_number]
        has_match = any(np.allclose(first, other, equal_nan=True) for first, other in numbers)
        have_same_values = (np.allclose(np.sort(first), np.sort(other), equal_nan=True) for first, other in numbers)
        if numbers and not has_match and all(have_same_values):
            raise UmbelError("The clusterings have their rows in different orders.", "id", _BY_ID)
        for first, other in pairs:
            if (
                is_named_as_code(first.name)
                and not first.values.equals(other.values)
                and keys_of(first) != keys_of(other)
            ):
                raise UmbelError(f"The clusterings' rows differ in '{shorten(first.name)}'.", "id", _BY_ID)


def compare_labellings(
    table: Table, labellings: Mapping[str, Labelling], options: CompareOptions, moves: tuple[Migration, Table] | None
) -> Analysis:
    if len(labellings) > MOST_COMPARED:
        raise UmbelError(f"Up to {MOST_COMPARED} clusterings can be compared, and these are {len(labellings)}.")
    truth, scale, seed = options.truth and table.column(options.truth).name, options.scale, options.seed
    classes = labelling_of(table.column(truth), False) if truth else None
    left_out = [*column_names(table, options.ignore), *filter(None, [truth])]
    named = options.columns and [name for name in column_names(table, options.columns) if name not in left_out]
    notes, encoded = reading_notes(table), None
    try:
        usages = assign_roles(table, named or None, left_out, None, None, for_distances=True)
        encoded = build_distance_input(table, usages, DistanceOptions(scale=scale, columns_named=bool(named)))
    except UmbelError as error:
        notes.append(Hint("There are no indices of distance. {}", error.message))
    if encoded and any(column.name in options.changed for column in encoded.encoder.inputs):
        encoded = None  # The first's values would flatter the first's clusters.
        notes.append("There are no indices of distance, since the rows' values differ between the results.")
    points = encoded.encoder.matrix(encoded.data) if encoded else np.empty((0, 1))
    rows = encoded.rows if encoded else np.empty(0, np.intp)
    if len(rows) > MOST_ROWS_FOR_PAIRS:
        notes.append(f"Indices of pairs of rows are of a sample of {counted(MOST_ROWS_FOR_PAIRS, 'row')}.")
    clusterings = []
    for name, (labels, names) in labellings.items():
        progress.stage(f"Scoring {name}")
        against = _cross_tabulate(name, (labels, names), truth, classes, True) if truth and classes else None
        noise = float((labels[rows] < 0).mean() if len(rows) else (labels < 0).mean())
        indices = internal_indices(points, labels[rows], seed)
        clusterings.append(ClusteringScores(name, len(np.unique(labels[labels >= 0])), noise, indices, against))
    pairs = [
        _cross_tabulate(first, labellings[first], other, labellings[other], False)
        for first, other in itertools.combinations(labellings, 2)
    ]
    used = [column.name for column in encoded.encoder.inputs] if encoded else []
    source = source_of(table)
    summary = ComparisonSummary(
        len(table), used, scale, truth, clusterings, pairs, moves and moves[0], notes=notes, source=source
    )
    every = {**labellings, **({free_name(truth, labellings): classes} if truth and classes else {})}

    def page() -> str:
        first, order = next(iter(every.values()))[0], np.random.default_rng(seed).permutation(len(rows))
        if not encoded or first.max() < 0:
            return comparison_page(summary, {})
        features = features_of(encoded.usages[name] for name in used)
        ranked = Description(features, RowStatistics(first, None, rows[order])).ranked
        canvas = Projections(table, encoded, order, None, ranked)
        scatters = {name: plots[0] for name, (labels, _) in every.items() if (plots := canvas.scatters(labels + 1))}
        return comparison_page(summary, scatters)

    added = {
        free_name(f"cluster_{name}", table.by_name): pa.array([*names, None]).take(labels % (len(names) + 1))
        for name, (labels, names) in labellings.items()
    }
    unscaled = [column.unscaled or column for column in table.columns]
    labelled = replace(table, columns=[*unscaled, *table_of("", pa.table(added)).columns], preparation=None)
    scores = [{"clustering": row.name, "k": row.k, "noise": row.noise, **row.all_indices} for row in clusterings]
    tables = {"indices": table_of("indices", pa.Table.from_pylist(scores)), "clusters": labelled}
    return Analysis(summary, page, table.paths, tables | ({"moves": moves[1]} if moves else {}))


def _cross_tabulate(name: str, first: Labelling, other_name: str, other: Labelling, is_truth: bool) -> CrossTabulation:
    """Noise counts as one more group, or a method could win by leaving rows out. A blank class does not count."""
    rows = other[0] >= 0 if is_truth else np.ones(len(first[0]), bool)
    if not rows.any():
        raise UmbelError(f"'{other_name}' is blank in every row.", "truth")
    ours, theirs = (labels[rows] % (len(names) + 1) for labels, names in (first, other))
    table = cross_table(ours, theirs).astype(int)
    down, across = (np.flatnonzero(table.any(axis=axis))[:_MOST_SHOWN] for axis in (1, 0))
    row_names, column_headings = [*first[1], "none"], [*other[1], "none"]
    left, top = [row_names[index] for index in down], [column_headings[index] for index in across]
    counts = table[np.ix_(down, across)].tolist()
    return CrossTabulation(name, other_name, external_indices(ours, theirs), left, top, counts)
