"""A lazy table's rows as examples of their classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.lazy import cells, sql
from umbel.lazy.cells import name_of
from umbel.lazy.fields import Field
from umbel.lazy.statistics import weight_of
from umbel.lazy.table import LazyTable
from umbel.methods.training_set import FEW_CLASSES, HEAVY, TrainingSet, are_amounts, as_counts

_MOST_CELLS, _FEWEST_ROWS = 60_000_000, 5000
_MOST_NUMBERED_CLASSES = 100
_REASONS = {
    Kind.ID: "an identifier",
    Kind.TEXT: "free text or codes",
    Kind.CONSTANT: "the same in every row",
    Kind.EMPTY: "blank in every row",
}


@dataclass(frozen=True)
class TrainingData:
    fields: list[Field]
    examples: TrainingSet  # dates are in seconds
    levels: list[list[Any]]  # of each column; none for amounts
    classes: list[Any]  # with None last, if rows with no class were kept
    notes: list[str]
    origins: Ints  # of each row: the key that its parts and copies share


def candidates(
    table: LazyTable, names: Sequence[str] | None, others: Sequence[str]
) -> tuple[list[Field], dict[str, str]]:
    """The columns that may say something of a row, and why each of the rest may not."""
    if names is not None:
        fields = table.fields(names)
        if clash := [field.name for field in fields if field.name in others]:
            raise UmbelError(Hint("'{}' is in {columns}, and has another part too.", shorten(clash[0])), "columns")
        return fields, {}
    reasons = {name: _why_unusable(table, field) for name, field in table.query.fields.items() if name not in others}
    left = {name: why for name, why in reasons.items() if why}
    return [table.field(name) for name in reasons if name not in left], left


def _why_unusable(table: LazyTable, field: Field) -> str:
    if field.aside or field.doubt:
        return field.aside or "unclear"
    return "numbers mixed with text" if field.remark else _REASONS.get(table.kinds[field.name], "")


def fetch(
    table: LazyTable,
    fields: Sequence[Field],
    categories: Sequence[Field],
    target: Field | None,
    weight: Field | None,
    seed: int,
    keeps_unlabelled: bool = False,
    allows_amounts: bool = False,
) -> TrainingData:
    """Every row that has a class and weighs something; a sample if they are too many."""
    query, notes = table.query, []
    mass = _checked_weight(table, weight) if weight else weight_of(query)
    where = [f"{mass} > 0"]
    if target and not keeps_unlabelled and (blanks := query.totals([f"COUNT(*) - COUNT({target.sql})"])[0]):
        where.append(f"{target.sql} IS NOT NULL")
        notes.append(f"{counted(blanks, 'row')} with no {shorten(target.name)} took no part in the fit.")
    if (share := max(_MOST_CELLS // (len(fields) + 3), _FEWEST_ROWS) / max(query.size, 1)) < 1:
        where.append(f"{sql.uniform(f'{seed}:examples')} < {sql.value(share)}")
    query.announce(round(min(share, 1) * query.size))
    is_category = [field in categories for field in fields]
    terms = [field.sql if field in categories else cells.as_number(field.sql, field.type) for field in fields]
    terms += [target.sql if target else "0", f"CAST({mass} AS DOUBLE)", sql.ROW]
    named = {str(index): term for index, term in enumerate(terms)}
    *arrays, targets, weights, keys = query.fetch(named, " AND ".join(where)).columns
    if not len(keys):
        raise UmbelError(
            f"No row has a value of '{shorten(target.name)}'." if target else "There are no rows.", "target"
        )
    if share < 1:
        notes.append(f"The fit and its figures come from a random sample of {counted(len(keys), 'row')}.")
    values, levels = np.empty((len(keys), len(fields)), order="F"), list[list[Any]]()
    for index, array in enumerate(arrays):
        codes, values_seen = _coded(array) if is_category[index] else (None, [])
        values[:, index] = (
            array.fill_null(np.nan) if codes is None else np.where(codes < len(values_seen), codes, np.nan)
        )
        levels.append(values_seen)
    classes, names = _coded(targets)
    amounts = None
    if target and _holds_amounts(target, names, len(keys), allows_amounts):
        if not allows_amounts:
            cause = f"'{shorten(target.name)}' has {len(names):,} different values, which are no classes."
            remedy = target.remark or "Make classes of them first, with discretise or generalise."
            raise UmbelError(cause, "target", remedy)
        amounts, classes, names = np.asarray(targets, float), np.zeros(len(keys), np.int64), []
    elif target and len(names) < 2:
        only = f"one class, '{shorten(name_of(names[0]))}'" if names else "no value"
        raise UmbelError(f"'{shorten(target.name)}' has {only}, so there is nothing to tell apart.", "target")
    origins, counts = np.asarray(keys) // query.spread, as_counts(np.array(weights))
    groups = origins if query.spread > 1 else None
    examples = TrainingSet(values, np.array(is_category, bool), classes, counts, amounts, groups)
    if weight and examples.weights.mean() > HEAVY:
        total = examples.weights.sum()
        notes.append(f"Each weight counts as so many rows, {total:,.0f} in all. Divide survey weights by their mean.")
    if allows_amounts and amounts is None and len(names) > 2:
        notes.append(f"The target's {len(names)} values were taken as classes.")
    return TrainingData(list(fields), examples, levels, [*names, None] if targets.null_count else names, notes, origins)


def _holds_amounts(target: Field, classes: list[Any], rows: int, for_correlation: bool) -> bool:
    if target.type == "text":
        return len(classes) > max(rows / 2, FEW_CLASSES)
    is_varied = target.type != "integer" or len(classes) > _MOST_NUMBERED_CLASSES
    return are_amounts(len(classes), rows, is_varied, for_correlation)


def _coded(array: pa.ChunkedArray) -> tuple[Ints, list[Any]]:
    """The sorted values, and each cell's place in them. A blank comes after all."""
    levels = pc.unique(array).drop_null().sort()
    return np.array(pc.index_in(array, levels).fill_null(len(levels)), np.int64), levels.to_pylist()


def _checked_weight(table: LazyTable, weight: Field) -> str:
    (weight,) = table.numbers([weight.name])
    is_sound = f"{weight.sql} >= 0 AND {weight.sql} < 1e150"
    if bad := table.query.totals([f"COUNT(*) - COUNT(CASE WHEN {is_sound} THEN 1 END)"])[0]:
        raise UmbelError(
            f"The weight '{shorten(weight.name)}' is blank, negative or infinite in {counted(bad, 'row')}.", "weight"
        )
    return weight.sql if table.query.weight in (None, weight.name) else f"({weight.sql} * {weight_of(table.query)})"
