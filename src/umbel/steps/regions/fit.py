"""From a table, and perhaps its map, to a hierarchy's clusters."""

from dataclasses import replace

import numpy as np

from umbel.columns.distance_matrix import METRICS_OF_CODES
from umbel.columns.encoding import amounts_of
from umbel.columns.roles import ColumnUsage
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.methods.hierarchy.floors import Floor
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.prototypes import Prototypes
from umbel.results.assignment import Assignment
from umbel.results.build import CommonFields, FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.distance_input import distance_input
from umbel.results.model import Labels
from umbel.results.privacy import summarise_as_prototypes
from umbel.results.row_listing import listed_rows, row_names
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
    parts: dict[str, ColumnUsage],
    id: Column | None,
    missing: list[str],
    options: HierarchyOptions,
    geography: Geography | None = None,
) -> Clustering:
    # On a map even a row with nothing known must be in some region, or it would cut its neighbours apart.
    measured = distance_input(table, parts, options.distance, geography.rows(table) if geography else None)
    parts, attributes, rows, data = measured.parts, measured.attributes, measured.rows, measured.data
    values, graph = attributes.matrix(data), geography.neighbours.graph if geography else None
    floors = _floors(table, rows, options)
    progress.stage("Building the hierarchy")
    metric, weights = options.distance.metric, attributes.matrix_weights
    tree = linkage(values, options.linkage, metric, graph, categorical=attributes.categorical, weights=weights)
    points = replace(attributes, metric="euclidean").matrix(data) if metric in METRICS_OF_CODES else values
    cutting = cut_tree(values, points, graph, tree, floors, options)
    grown = ScoredTree(tree, cutting.curve, cutting.labels, np.arange(len(rows)))
    order = np.random.default_rng(options.seed).permutation(len(rows))
    rival = grow_unconstrained(values, attributes, order, cutting.k, options) if geography else None

    progress.stage("Describing the clusters")
    labels = np.zeros(len(table), np.intp)
    labels[rows] = cutting.labels + 1
    shuffled = np.append(rows[order], np.flatnonzero(labels == 0))
    territory = geography.territory(table, cutting.labels + 1, id or geography.key(table, parts)) if geography else None
    if shared := summarise_as_prototypes(table, measured, labels[rows], options.distance):
        model = TreeModel(shared.attributes, shared.fit.prototypes, shared.fit.reach, territory)
    else:
        model = TreeModel(attributes, Prototypes(values, labels[rows]), None, territory, is_withheld=True)
    noted = ({NO_LOCATION: np.flatnonzero(labels == 0)} if geography else {}) | measured.noted
    all_labels = Labels(labels, None, noted, geography.notes(table) if geography else [])
    blanks = zip(attributes.inputs, measured.blank.sum(axis=0), strict=True)
    filled = {column.name: int(count) for column, count in blanks if count}
    facts = findings.tree_facts(points, rows, cutting, rival, filled, options, geography)
    answer, names = findings.answer(len(rows), cutting, geography is not None), id or naming_column(parts)

    def summarise(common: CommonFields) -> TreeSummary:
        return TreeSummary(**common, answer=answer, weak=findings.is_weak(cutting), other_k=cutting.other_k, tree=facts)

    def page(summary: TreeSummary, labelled: Assignment, ranked: list[str]) -> str:
        listed = listed_rows(labelled, shuffled, ranked, names)
        first = np.append(np.flatnonzero(np.isin(rows, [int(cells[0]) - 1 for cells in listed.cells])), order)
        explorer = explorer_of(
            values, rows, grown, rival, geography, first, lambda at: row_names(table, names, rows[at])
        )
        return tree_page(summary, explorer, listed)

    notes = shared.notes if shared and not geography else []
    fitted = FittedClusters(table, parts, all_labels, model, shuffled, missing, options.seed, notes)
    return build_clustering(fitted, summarise, page)


def _floors(table: Table, rows: Ints, options: HierarchyOptions) -> list[Floor]:
    floors = [
        Floor(name, amounts_of(table, table.column(name))[rows], least) for name, least in options.cut.floors.items()
    ]
    return [*floors, Floor("a size", np.ones(len(rows)), options.cut.min_size)] if options.cut.min_size else floors
