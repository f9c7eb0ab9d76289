"""The classes of a column, and what the user says that classes and errors weigh."""

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, listing, pick_name, shorten
from umbel.core.hints import Hint, flag
from umbel.core.outline import pairs_in
from umbel.methods.training_set import FEW_CLASSES
from umbel.tables.table import Column

_MOST_CLASSES = 100


def classes_of(column: Column) -> Input:
    (codes, levels), name = column.categories, shorten(column.name)
    if len(levels) < 2:
        only = f"one class, '{shorten(levels[0])}'" if levels else "no value"
        raise UmbelError(f"'{name}' has {only}, so there is nothing to tell apart.", "target")
    if len(levels) > min(_MOST_CLASSES, max(FEW_CLASSES, len(codes) / 5)) or len(levels) > (codes >= 0).sum() / 2:
        cause = f"'{name}' has {len(levels):,} different values in {len(codes):,} rows, which are no classes."
        instead = (
            "Predict the number with regress, or make classes of it" if column.is_number else "Make classes of them"
        )
        remedy = column.remark or f"{instead} first, with discretise or generalise."
        raise UmbelError(cause, "target", remedy)
    return Input(column.name, "category", tuple(levels))


def class_weights(entries: list[str] | None, names: list[str], counts: list[float]) -> Floats:
    if [word.lower() for word in entries or ()] == ["balanced"]:
        return np.asarray(sum(counts) / len(counts) / np.maximum(counts, 1e-300))
    weights = np.ones(len(names))
    for name, number in _numbers(entries or [], "class_weights", "balanced, or CLASS=NUMBER"):
        weights[names.index(pick_name(name, names, "label"))] = number
    return weights


def error_costs(entries: list[str] | None, names: list[str]) -> Floats:
    """A row for each true class, and a column for each prediction."""
    costs = 1 - np.eye(len(names))
    pairs = {f"{names[true]}:{names[predicted]}": (true, predicted) for true, predicted in np.ndindex(costs.shape)}
    for name, number in _numbers(entries or [], "costs", "CLASS=NUMBER or TRUE:PREDICTED=NUMBER"):
        try:
            error = pick_name(name, [*names, *pairs], "error")
        except UmbelError:
            cause = f"'{shorten(name)}' is no class, nor two with a colon. The classes: {listing(names)}."
            raise UmbelError(cause, "costs") from None
        costs[names.index(error) if error in names else pairs[error]] = number
    return np.asarray(costs * (1 - np.eye(len(names))))


def _numbers(entries: list[str], option: str, form: str) -> list[tuple[str, float]]:
    try:
        pairs = [(name, float(value)) for name, value in pairs_in(entries)]
    except ValueError:
        pairs = [("", 0.0)]
    if not all(name and 0 < number < np.inf for name, number in pairs):
        raise UmbelError(Hint("{} takes {}, with numbers above 0.", flag(option), form), option)
    return pairs
