"""Labels raw rows with a model that was fitted on prepared ones."""

from dataclasses import replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.lazy import fetching
from umbel.lazy.query import Query
from umbel.lazy.replaying.replay import Replayed, flag_counts
from umbel.results.assignment import Assignment
from umbel.results.model import Labels, Model
from umbel.results.replay import NewRows, replayed
from umbel.tables.table import Table


def assign_raw(model: Model, new: NewRows) -> Assignment:
    """Every raw row is given back, unless the preparation makes other rows of them."""
    assert model.preparation is not None
    result = replayed(model.preparation, model.related_tables, new)
    start, query = result.start.query, result.table.query
    keeps_rows, weights = query.regrouped == start.regrouped, None
    labelling, usable = Labels(np.zeros(0, np.intp), None, {}), None
    if query.size or not keeps_rows:
        prepared = result.table.as_table()
        wide = model.read(prepared, {})
        progress.stage("Labelling the rows")
        labelling, usable = _labelled(model, wide)
        if not keeps_rows or wide is not prepared:
            notes = [*result.notes, *flag_counts(result), *labelling.notes]
            return Assignment(model, usable, replace(labelling, notes=notes))
        if query.spread > start.spread:
            weights = prepared.column(query.weight).numbers if query.weight else np.ones(len(prepared))
    raw = replace(result.start.as_table(), other_paths=tuple(result.table.paths))
    if usable is None and model.predicts == "a number":
        labelling = replace(labelling, amounts=np.zeros(0))
    labelling, origins = _for_raw_rows(labelling, weights, result)
    return Assignment(model, raw, labelling, usable, origins)


def _labelled(model: Model, table: Table) -> tuple[Labels, Table]:
    doubts = {column.name: column.doubt for column in table.columns if column.doubt}
    usable = [column for column in table.columns if not column.doubt or column.values.null_count < len(table)]
    cause = next((doubts[name] for name in model.needs if name in doubts), "")
    if not usable:
        raise UmbelError(cause or next(iter(doubts.values())))
    table = replace(table, columns=usable)
    try:
        return model.label(table), table  # A region can take a row by its location alone.
    except UmbelError as error:
        raise (UmbelError(cause) if cause else error) from None


def _for_raw_rows(labelling: Labels, weights: Floats | None, result: Replayed) -> tuple[Labels, Ints]:
    """And each prepared row's place among the raw ones."""
    keys = fetching.keys_of(result.start.query)

    def rows_of(query: Query, where: str = "TRUE") -> Ints:
        copies = query.spread // result.start.query.spread
        return np.searchsorted(keys, fetching.keys_of(query, where) // copies)

    rows = rows_of(result.table.query)
    labels, probability = _voted(rows, labelling, weights, len(keys))
    noted = {note: np.unique(rows_of(query, condition)) for note, query, condition in result.flagged}
    noted |= {note: np.unique(rows[places]) for note, places in labelling.noted_rows.items()}
    left: Ints = np.arange(len(keys))
    for step, query in result.narrowed if len(np.unique(rows)) < len(keys) else ():
        kept, note = np.unique(rows_of(query)), f"left out by {step}"
        noted[note], left = np.union1d(noted.get(note, left[:0]), np.setdiff1d(left, kept)), kept
    amounts = None if labelling.amounts is None else _averaged(rows, labelling.amounts, weights, len(keys))
    return Labels(labels, probability, noted, [*result.notes, *labelling.notes], amounts), rows


def _averaged(rows: Ints, amounts: Floats, weights: Floats | None, size: int) -> Floats:
    """A row that was split into parts takes their mean, and one that was left out has none."""
    weights = np.ones(len(rows)) if weights is None else weights
    totals = np.bincount(rows, weights, size)
    return np.bincount(rows, weights * amounts, size) / np.where(totals > 0, totals, np.nan)


def _voted(rows: Ints, labelling: Labels, weights: Floats | None, size: int) -> tuple[Ints, Floats | None]:
    """A row that was split into parts takes the cluster that has most of its weight."""
    labels, probability = np.zeros(size, np.intp), np.full(size, np.nan)
    probabilities = np.ones(len(rows)) if labelling.probability is None else np.nan_to_num(labelling.probability)
    if weights is None:
        labels[rows], probability[rows] = labelling.labels, probabilities
    else:
        width = int(labelling.labels.max()) + 1
        pairs, places = np.unique(rows * width + labelling.labels, return_inverse=True)
        votes = np.bincount(places, weights * probabilities / np.bincount(rows, weights)[rows])
        order = np.lexsort((pairs, -votes, pairs // width))
        winners = order[np.unique(pairs[order] // width, return_index=True)[1]]
        labels[pairs[winners] // width], probability[pairs[winners] // width] = pairs[winners] % width, votes[winners]
    return labels, None if labelling.probability is None else np.where(labels > 0, probability, np.nan)
