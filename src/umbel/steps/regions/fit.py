"""From a table, and perhaps its map, to a hierarchy's clusters."""

from dataclasses import replace

import numpy as np

from umbel.columns.distance_matrix import METRICS_OF_CODES
from umbel.columns.encoding import amounts_of
from umbel.columns.roles import Part
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.methods.hierarchy.floors import Floor
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.prototypes import Prototypes
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, features_of
from umbel.results.distance_input import measured
from umbel.results.figures import RowFigures
from umbel.results.model import Labels
from umbel.results.privacy import model_fields, summarised
from umbel.results.row_listing import cell_texts, listed_rows
from umbel.results.summarise import common_facts
from umbel.steps.regions import findings
from umbel.steps.regions.cut import cut_tree
from umbel.steps.regions.explorer import explorer_of
from umbel.steps.regions.geography import Geography, naming_column
from umbel.steps.regions.model import TreeModel
from umbel.steps.regions.options import HierarchyOptions
from umbel.steps.regions.page import tree_page
from umbel.steps.regions.scored_tree import Grown, grow_unconstrained
from umbel.steps.regions.summary import TreeSummary
from umbel.steps.regions.territory import NO_LOCATION
from umbel.tables.table import Column, Table


def find_hierarchy(
    table: Table,
    parts: dict[str, Part],
    id: Column | None,
    missing: list[str],
    options: HierarchyOptions,
    geography: Geography | None = None,
) -> Clustering:
    # On a map even a row with nothing known must be in some region, or it would cut its neighbours apart.
    own = measured(table, parts, options.distance, geography.rows(table) if geography else None)
    parts, attributes, rows, data = own.parts, own.attributes, own.rows, own.data
    values, graph = attributes.matrix(data), geography.neighbours.graph if geography else None
    floors = _floors(table, rows, options)
    progress.stage("Building the hierarchy")
    tree = linkage(
        values,
        options.linkage,
        options.distance.metric,
        graph,
        categorical=attributes.categorical,
        weights=attributes.matrix_weights,
    )
    points = (
        replace(attributes, metric="euclidean").matrix(data) if options.distance.metric in METRICS_OF_CODES else values
    )
    cutting = cut_tree(values, points, graph, tree, floors, options)
    grown = Grown(tree, cutting.curve, cutting.labels, np.arange(len(rows)))
    order = np.random.default_rng(options.seed).permutation(len(rows))
    rival = grow_unconstrained(values, attributes, order, cutting.k, options) if geography else None

    progress.stage("Describing the clusters")
    labels = np.zeros(len(table), np.intp)
    labels[rows] = cutting.labels + 1
    shuffled = np.append(rows[order], np.flatnonzero(labels == 0))
    description = Description(features_of(parts.values()), RowFigures(labels - 1, None, shuffled))
    clusters = description.clusters([None] * cutting.k)
    territory = geography.territory(table, cutting.labels + 1, id or geography.key(table, parts)) if geography else None
    common = model_fields(table, missing, clusters, parts)
    if shared := summarised(table, own, labels[rows], options.distance):
        model = TreeModel(shared.attributes, shared.fit.prototypes, shared.fit.reach, territory, **common)
    else:
        common["is_withheld"] = True
        model = TreeModel(attributes, Prototypes(values, labels[rows]), None, territory, **common)
    noted = ({NO_LOCATION: np.flatnonzero(labels == 0)} if geography else {}) | own.noted
    labelled = Assignment(model, table, Labels(labels, None, noted, geography.notes(table) if geography else []))
    filled = {
        one.name: int(count) for one, count in zip(attributes.inputs, own.blank.sum(axis=0), strict=True) if count
    }
    facts = findings.tree_facts(points, rows, cutting, rival, filled, options, geography)
    summary = TreeSummary(
        **common_facts(labelled, parts, clusters, description.profiles),
        answer=findings.answer(len(rows), cutting, geography is not None),
        weak=findings.is_weak(cutting),
        other_k=cutting.other_k,
        notes=[*labelled.notes, *(shared.notes if shared and not geography else [])],
        seed=options.seed,
        tree=facts,
    )
    names, ranked = id or naming_column(parts), description.ranked

    def page() -> str:
        listed = listed_rows(labelled, shuffled, ranked, names)
        wanted = np.flatnonzero(np.isin(rows, [int(cells[0]) - 1 for cells in listed.cells]))

        def names_of(places: Ints) -> list[str]:
            return cell_texts(names, rows[places]) if names else [table.place(row) for row in rows[places]]

        return tree_page(
            summary, explorer_of(values, rows, grown, rival, geography, np.append(wanted, order), names_of), listed
        )

    return Clustering(labelled, summary, page)


def _floors(table: Table, rows: Ints, options: HierarchyOptions) -> list[Floor]:
    floors = [
        Floor(name, amounts_of(table, table.column(name))[rows], least) for name, least in options.cut.floors.items()
    ]
    return [*floors, Floor("a size", np.ones(len(rows)), options.cut.min_size)] if options.cut.min_size else floors
