"""A table as the matrix between whose rows a method measures distances, and its part of model.json."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from umbel.columns.distance_matrix import METRICS_OF_CODES, DistanceEncoder, fit_distance_encoder
from umbel.columns.encoding import Input, encode
from umbel.columns.roles import ColumnUsage, used_inputs
from umbel.core.arrays import Bools, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import NO_EVIDENCE, Role
from umbel.core.shared_options import Metric
from umbel.methods.data import Data
from umbel.methods.prototypes import Prototypes
from umbel.results.model import Positive, StoredColumns
from umbel.tables.table import Column, Table


@dataclass(frozen=True)
class DistanceOptions:
    metric: str = "euclidean"
    scale: str = "z"
    blanks: str = "mean"
    column_weights: dict[str, float] = field(default_factory=dict)
    columns_named: bool = False
    floor_columns: tuple[str, ...] = ()  # are no part of the distance, unless they are named
    is_metric_implied: bool = False  # by the method, so it says nothing of which columns the user wants


@dataclass(frozen=True)
class DistanceInput:
    usages: dict[str, ColumnUsage]
    encoder: DistanceEncoder
    rows: Ints  # of the table, that take part
    data: Data  # theirs
    blank: Bools  # row, input
    noted: dict[str, Ints]


def build_distance_input(
    table: Table, usages: dict[str, ColumnUsage], options: DistanceOptions, rows: Ints | None = None
) -> DistanceInput:
    """By default the rows are those with anything known."""
    usages = _usages_for_distance(usages, np.arange(len(table)) if rows is None else rows, options)
    inputs = sorted((input.ranked() for input in used_inputs(usages)), key=lambda input: input.type == "category")
    data, noted = encode(table, inputs)
    blank = np.hstack([np.isnan(data.values), data.codes < 0])
    if rows is None:
        rows, noted[NO_EVIDENCE] = np.flatnonzero(~blank.all(axis=1)), np.flatnonzero(blank.all(axis=1))
    if len(rows) < 2:
        raise UmbelError(f"Cannot cluster {counted(len(rows), 'row')}.")
    data, blank = data.take(rows if len(rows) < len(table) else slice(None)), blank[rows]
    encoder = fit_distance_encoder(data, inputs, options.metric, options.scale, options.blanks, options.column_weights)
    return DistanceInput(usages, encoder, rows, data, blank, noted | {"blanks filled": rows[blank.any(axis=1)]})


def _usages_for_distance(
    usages: dict[str, ColumnUsage], rows: Ints, options: DistanceOptions
) -> dict[str, ColumnUsage]:
    """Measurements are used. So are categories if they were named, the metric is for them, or there is no other."""
    settled = dict(usages)
    used = {name: usage.input.ranked() for name, usage in usages.items() if usage.role == Role.USED and usage.input}
    has_amounts = any(input.type != "category" for input in used.values())
    takes_categories = options.columns_named or (options.metric in METRICS_OF_CODES and not options.is_metric_implied)
    for name, input in used.items():
        blanks = _is_blank(usages[name].column, input)[rows]
        if input.type == "category" and has_amounts and not takes_categories:
            reason: str = Hint("a category; name it in {columns} to use it")
        elif name in options.floor_columns and not options.columns_named and len(used) > len(options.floor_columns):
            reason = "the floor's column"
        elif blanks.all() or (options.blanks == "drop" and blanks.any()):
            reason = "dropped for its blanks"
        else:
            continue
        settled[name] = replace(usages[name], role=Role.DESCRIBED, reason=reason)
    left = [name for name in used if settled[name].role == Role.USED]
    if not left:
        remedy = Hint("Fill them with {blanks=mean}.")
        raise UmbelError(f"No column is left to use: {listing(used)} had blanks.", remedy=remedy)
    if unused := [name for name in options.column_weights if name not in left]:
        raise UmbelError(f"'{shorten(unused[0])}' has a weight but is not used: " + settled[unused[0]].reason + ".")
    return settled


def _is_blank(column: Column, input: Input) -> Bools:
    return column.categories[0] < 0 if input.type == "category" else np.isnan(input.numbers(column))


class StoredAttributes(StoredColumns):
    fills: list[float]
    weights: list[Positive]
    metric: Metric
    examples: list[list[float]]  # the prototypes, column by column
    example_clusters: list[int]
    offsets: list[float] = Field(default_factory=list)
    radii: list[Annotated[float, Field(ge=0)]] = Field(default_factory=list)

    @classmethod
    def keys_of(cls, encoder: DistanceEncoder, prototypes: Prototypes) -> dict[str, Any]:
        return (
            cls.keys_for(encoder.inputs, encoder.scales)
            | {"fills": encoder.fills, "weights": encoder.weights, "metric": encoder.metric}
            | {"examples": prototypes.points.T.tolist(), "example_clusters": prototypes.clusters.tolist()}
            | {"offsets": prototypes.offsets.tolist(), "radii": prototypes.radii.tolist()}
        )

    def parts(self, clusters: range) -> tuple[DistanceEncoder, Prototypes]:
        encoder = DistanceEncoder(inputs := self.inputs(), self.scales(), self.fills, self.weights, self.metric)
        if not len(inputs) == len(self.fills) == len(self.weights) > 0:
            raise ValueError("the fills and weights do not match the columns")
        if [len(column) for column in self.examples] != [len(self.example_clusters)] * encoder.width:
            raise ValueError("the examples do not match the columns")
        if not set(self.example_clusters) <= set(clusters):
            raise ValueError("an example has no cluster")
        if not {len(self.offsets), len(self.radii)} <= {0, len(self.example_clusters)}:
            raise ValueError("the offsets or radii do not match the examples")
        points, labels = np.array(self.examples).T, np.array(self.example_clusters, np.intp)
        return encoder, Prototypes(points, labels, np.array(self.offsets), np.array(self.radii))
