"""From a table, and perhaps its map, to a hierarchy's clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from umbel.columns.distance_matrix import METRICS_OF_CODES
from umbel.columns.encoding import amounts_of
from umbel.columns.roles import ColumnUsage
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.floors import Floor
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.territory_rules import Ceiling, Territories, TerritoryRules
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.prototypes import Prototypes
from umbel.results.build import FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.description import Description
from umbel.results.distance_input import build_distance_input
from umbel.results.model import Labels
from umbel.results.privacy import agreement_notes, summarise_as_prototypes
from umbel.results.refit import numbers_like
from umbel.results.row_listing import row_names
from umbel.results.summary import Cluster
from umbel.steps.regions import findings
from umbel.steps.regions.cut import ScoredTree, TreeCut, TreeCutter, grow_unconstrained, is_weak
from umbel.steps.regions.description import RegionDescriber
from umbel.steps.regions.explorer import explorer_of
from umbel.steps.regions.geography import Geography, naming_column
from umbel.steps.regions.levels import RegionLevels
from umbel.steps.regions.model import TreeModel
from umbel.steps.regions.options import HierarchyOptions
from umbel.steps.regions.page import tree_layout
from umbel.steps.regions.summary import Explorer, TreeSummary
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
    hierarchy = _Hierarchy(table, usages, id, missing, options, geography)
    cut = hierarchy.cutter.as_asked()
    if earlier is not None:
        hierarchy.is_refit = True
        cut = replace(cut, labels=numbers_like(earlier[hierarchy.rows] - 1, cut.labels, cut.k)[cut.labels])
    levels = RegionLevels(hierarchy.cutter, geography.neighbours.graph, hierarchy.grown, cut) if geography else None
    return hierarchy.clustering(cut, levels)


class _Hierarchy:
    """One tree in a table's own terms. Each of its levels is made from this."""

    is_refit = False  # It then has an earlier model's k and numbers, and so no other levels.

    def __init__(
        self,
        table: Table,
        usages: dict[str, ColumnUsage],
        id: Column | None,
        missing: list[str],
        options: HierarchyOptions,
        geography: Geography | None,
    ) -> None:
        self._table, self._id, self._missing, self._options, self._geography = table, id, missing, options, geography
        # On a map even a row with nothing known must be in some region, or it would cut its neighbours apart.
        encoded = build_distance_input(table, usages, options.distance, geography.rows(table) if geography else None)
        self._encoded, self.rows, self._naming = encoded, encoded.rows, id or naming_column(encoded.usages)
        self._graph = graph = geography.neighbours.graph if geography else None
        summed = dict.fromkeys([*options.cut.summed, *filter(None, [table.weight])])
        amounts = {name: amounts_of(table, table.column(name))[self.rows] for name in summed}
        progress.stage("Building the hierarchy")
        tree = self.grown(values := encoded.encoder.matrix(encoded.data))
        has_codes, rules = options.distance.metric in METRICS_OF_CODES, _rules(options, amounts, len(self.rows))
        points = replace(encoded.encoder, metric="euclidean").matrix(encoded.data) if has_codes else values
        territories, self._describer = None, None
        if geography:
            positions = geography.positions if rules.compactness else None
            territories = Territories(points, positions, graph, tree, rules, self._name_of, options.seed)
            self._describer = RegionDescriber(table, encoded.usages, geography, self._naming, amounts)
        self.cutter = TreeCutter(values, points, graph, tree, rules.floors, territories, options)

    def grown(self, values: Floats) -> Tree:
        options, encoder = self._options, self._encoded.encoder
        codes, weights = encoder.categorical, encoder.matrix_weights
        return linkage(
            values, options.linkage, options.distance.metric, self._graph, categorical=codes, weights=weights
        )

    def clustering(self, cut: TreeCut, levels: RegionLevels | None, is_stored: bool = True) -> Clustering:
        table, encoded, rows, options, geography = self._table, self._encoded, self.rows, self._options, self._geography
        order, rival = self._order, self._unconstrained.at(cut.k) if geography else None
        listed_levels, stability = (levels.around(cut.k), levels.stability(cut.k)) if levels else ([], [])
        progress.stage("Describing the clusters")
        labels = np.zeros(len(table), np.intp)
        labels[rows] = cut.labels + 1
        model, notes = self._model(cut.labels + 1, is_stored)
        noted = ({NO_LOCATION: np.flatnonzero(labels == 0)} if geography else {}) | encoded.noted
        all_labels = Labels(labels, None, noted, geography.notes(table) if geography else [])
        blanks = zip(encoded.encoder.inputs, encoded.blank.sum(axis=0), strict=True)
        filled = {column.name: int(count) for column, count in blanks if count}
        make_summary = partial(
            TreeSummary,
            answer=findings.answer(len(rows), cut, geography is not None, options.cut.are_territories),
            weak=is_weak(cut.labels, cut.silhouette),
            other_k=cut.other_k,
            levels=listed_levels,
            tree=findings.tree_facts(self.cutter.points, rows, cut, rival, filled, options, geography),
        )

        def clusters_of(description: Description) -> Sequence[Cluster]:
            clusters = description.clusters(stability)
            return self._describer.regions(clusters, cut.labels) if self._describer else clusters

        shuffled, missing = np.append(rows[order], np.flatnonzero(labels == 0)), self._missing
        fitted = FittedClusters(
            table, encoded.usages, all_labels, model, shuffled, self._naming, missing, options.seed, notes
        )
        result = build_clustering(
            fitted, make_summary, tree_layout(partial(self._explorer, cut, rival), geography is not None), clusters_of
        )
        result.inputs += geography.inputs if geography else []
        if not self.is_refit:
            result.other_level = lambda k: self.clustering(self.cutter.at(k), levels)
            result.level_for_page = lambda k: self.clustering(self.cutter.at(k), levels, is_stored=False)
        return result

    def _model(self, labels: Ints, is_stored: bool) -> tuple[TreeModel, list[str]]:
        table, encoded, geography = self._table, self._encoded, self._geography
        territory = (
            geography.territory(table, labels, self._id or geography.key(table, encoded.usages)) if geography else None
        )
        if geography and not is_stored:  # Without a map, the page says how well the stored model agrees.
            return TreeModel(encoded.encoder, Prototypes(self.cutter.values, labels), None, territory), []
        if not (shared := summarise_as_prototypes(table, encoded, labels, self._options.distance)):
            return TreeModel(
                encoded.encoder, Prototypes(self.cutter.values, labels), None, territory, is_withheld=True
            ), []
        encoder, fit = shared
        return TreeModel(encoder, fit.prototypes, fit.reach, territory), [] if geography else agreement_notes(
            fit.agreement
        )

    @cached_property
    def _order(self) -> Ints:
        return np.random.default_rng(self._options.seed).permutation(len(self.rows))

    @cached_property
    def _unconstrained(self) -> ScoredTree:
        return grow_unconstrained(self.cutter.values, self._encoded.encoder, self._order, self._options)

    def _explorer(self, cut: TreeCut, rival: ScoredTree | None, levels: Mapping[int, Ints]) -> Explorer:
        rows, asked = self.rows, self._options.cut
        return explorer_of(
            rows,
            ScoredTree(self.cutter.tree, cut.curve, cut.labels, np.arange(len(rows))),
            rival,
            self._geography,
            self._order,
            lambda at: row_names(self._table, self._naming, rows[at]),
            self._describer.prominence if self._describer and self._naming else None,
            levels,
            asked.is_plain and not self.is_refit,
        )

    def _name_of(self, place: int) -> str:
        row = int(self.rows[place])
        where = self._table.place(row)
        return (
            f"{row_names(self._table, self._naming, np.array([row]))[0]} ({where})"
            if self._naming
            else f"the place in {where}"
        )


def _rules(options: HierarchyOptions, amounts: dict[str, Floats], size: int) -> TerritoryRules:
    asked = options.cut
    floors = [Floor(name, amounts[name], least) for name, least in asked.floors.items()]
    floors += [Floor("a size", np.ones(size), asked.min_size)] if asked.min_size else []
    ceilings = [Ceiling(name, amounts[name], most) for name, most in asked.ceilings.items()]
    return TerritoryRules(
        floors, ceilings, {name: amounts[name] for name in asked.balanced}, asked.weight_of_compactness
    )
