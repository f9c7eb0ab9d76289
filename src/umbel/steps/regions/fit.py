"""From a table, and perhaps its map, to a hierarchy's clusters."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.columns.distance_matrix import METRICS_OF_CODES
from umbel.columns.encoding import amounts_of
from umbel.columns.roles import ColumnUsage
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.methods.hierarchy.floors import Floor
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.prototypes import Prototypes
from umbel.results.build import FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.distance_input import build_distance_input
from umbel.results.model import Labels
from umbel.results.privacy import agreement_notes, summarise_as_prototypes
from umbel.results.refit import numbers_like
from umbel.results.row_listing import PageRows, listed_rows
from umbel.steps.regions import findings
from umbel.steps.regions.cut import ScoredTree, cut_tree, grow_unconstrained
from umbel.steps.regions.explorer import explorer_of
from umbel.steps.regions.geography import Geography, naming_column
from umbel.steps.regions.model import TreeModel
from umbel.steps.regions.options import HierarchyOptions
from umbel.steps.regions.page import tree_page
from umbel.steps.regions.summary import TreeSummary
from umbel.steps.regions.territory import NO_LOCATION
from umbel.tables.table import Column, Table


def fit_hierarchy(
    table: Table,
    usages: dict[str, ColumnUsage],
    id: Column | None,
    missing: list[str],
    options: HierarchyOptions,
    geography: Geography | None = None,
    earlier: Ints | None = None,
) -> Clustering:
    """The clusters take the numbers of the `earlier` labels, which count from 1."""
    # On a map even a row with nothing known must be in some region, or it would cut its neighbours apart.
    encoded = build_distance_input(table, usages, options.distance, geography.rows(table) if geography else None)
    usages, encoder, rows, data = encoded.usages, encoded.encoder, encoded.rows, encoded.data
    values, graph = encoder.matrix(data), geography.neighbours.graph if geography else None
    floors = _floors(table, rows, options)
    progress.stage("Building the hierarchy")
    metric, weights = options.distance.metric, encoder.matrix_weights
    tree = linkage(values, options.linkage, metric, graph, categorical=encoder.categorical, weights=weights)
    points = replace(encoder, metric="euclidean").matrix(data) if metric in METRICS_OF_CODES else values
    cutting = cut_tree(values, points, graph, tree, floors, options)
    if earlier is not None:
        cutting = replace(cutting, labels=numbers_like(earlier[rows] - 1, cutting.labels, cutting.k)[cutting.labels])
    grown = ScoredTree(tree, cutting.curve, cutting.labels, np.arange(len(rows)))
    order = np.random.default_rng(options.seed).permutation(len(rows))
    rival = grow_unconstrained(values, encoder, order, cutting.k, options) if geography else None

    progress.stage("Describing the clusters")
    labels = np.zeros(len(table), np.intp)
    labels[rows] = cutting.labels + 1
    shuffled = np.append(rows[order], np.flatnonzero(labels == 0))
    territory = (
        geography.territory(table, cutting.labels + 1, id or geography.key(table, usages)) if geography else None
    )
    if shared := summarise_as_prototypes(table, encoded, labels[rows], options.distance):
        stored_encoder, fit = shared
        model = TreeModel(stored_encoder, fit.prototypes, fit.reach, territory)
    else:
        model = TreeModel(encoder, Prototypes(values, labels[rows]), None, territory, is_withheld=True)
    noted = ({NO_LOCATION: np.flatnonzero(labels == 0)} if geography else {}) | encoded.noted
    all_labels = Labels(labels, None, noted, geography.notes(table) if geography else [])
    blanks = zip(encoder.inputs, encoded.blank.sum(axis=0), strict=True)
    filled = {column.name: int(count) for column, count in blanks if count}
    facts = findings.tree_facts(points, rows, cutting, rival, filled, options, geography)
    answer, is_weak = findings.answer(len(rows), cutting, geography is not None), findings.is_weak(cutting)

    def page(summary: TreeSummary, page_rows: PageRows) -> str:
        listed = listed_rows(page_rows)
        first = np.append(np.flatnonzero(np.isin(rows, [int(cells[0]) - 1 for cells in listed.cells])), order)
        explorer = explorer_of(values, rows, grown, rival, geography, first, lambda at: page_rows.names(rows[at]))
        return tree_page(summary, explorer, listed)

    notes, id = agreement_notes(fit.agreement) if shared and not geography else [], id or naming_column(usages)
    fitted = FittedClusters(table, usages, all_labels, model, shuffled, id, missing, options.seed, notes)
    make_summary = partial(TreeSummary, answer=answer, weak=is_weak, other_k=cutting.other_k, tree=facts)
    return build_clustering(fitted, make_summary, page)


def _floors(table: Table, rows: Ints, options: HierarchyOptions) -> list[Floor]:
    minima = options.cut.floors.items()
    floors = [Floor(name, amounts_of(table, table.column(name))[rows], minimum) for name, minimum in minima]
    return [*floors, Floor("a size", np.ones(len(rows)), options.cut.min_size)] if options.cut.min_size else floors
