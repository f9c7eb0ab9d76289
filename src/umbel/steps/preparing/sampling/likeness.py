"""How well a sample matches the rows that it was drawn from."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from umbel.core import wording
from umbel.core.errors import listing, shorten
from umbel.core.kinds import Kind
from umbel.core.threads import map_columns
from umbel.lazy.cells import Cell, Facts
from umbel.lazy.fetching import spread_sample
from umbel.lazy.plans.operations import Select
from umbel.lazy.query import Query
from umbel.lazy.table import LazyTable
from umbel.tables.table import Column

TITLE = "The sample against the whole"

_MOST_COLUMNS = 200
_FALSE_ALARMS = 0.01


def likeness(population: LazyTable, sample: Query, changed: Sequence[str] | None) -> tuple[Facts, list[str]]:
    """A record for each column, the least alike first, and notes. `changed` are columns that were meant to differ."""
    compared = (Kind.MEASUREMENT, Kind.CATEGORY, Kind.YEAR, Kind.DATE)
    names = [name for name, kind in population.kinds.items() if kind in compared][:_MOST_COLUMNS]
    if not names:
        return [], []
    chosen = Select(columns={name: name for name in names})
    pairs = zip(spread_sample(chosen.apply(population.query)), spread_sample(chosen.apply(sample)), strict=True)
    results = map_columns(
        lambda pair: _categories(*pair) if population.kinds[pair[0].name] == Kind.CATEGORY else _numbers(*pair),
        list(pairs),
        len(population),
    )
    results.sort(key=lambda pair: pair[1])
    meant = population.outline.pick_all(changed or [])
    odd = [
        str(record["column"])
        for record, p in results
        if p < _FALSE_ALARMS / len(results) and record["column"] not in meant
    ]
    note = f"The sample differs from the whole, beyond chance, in {listing(odd, 6)}."
    return [record | {"p": round(p, 4)} for record, p in results], [note] if odd else []


def _numbers(population: Column, sample: Column) -> tuple[dict[str, Cell], float]:
    """Kolmogorov and Smirnov's distance from the whole's distribution."""
    every, drawn = (np.sort(column.numbers[~np.isnan(column.numbers)]) for column in (population, sample))
    if not len(drawn) or not len(every):
        return _record(population, "mean", None, None, 1.0), 1.0
    lasts = np.flatnonzero(np.append(every[1:] != every[:-1], True))
    gaps = (lasts + 1) / len(every) - np.searchsorted(drawn, every[lasts], "right") / len(drawn)
    distance = float(np.abs(gaps).max())
    before, after = (wording.amount(float(values.mean()), population.is_date) for values in (every, drawn))
    record = _record(population, "mean", before, after, distance)
    # Past the size at which the whole is sampled too, both sides have noise.
    size = len(drawn) if len(drawn) < len(every) / 2 else len(drawn) * len(every) / (len(drawn) + len(every))
    return record, float(special.kolmogorov(distance * size**0.5))


def _categories(population: Column, sample: Column) -> tuple[dict[str, Cell], float]:
    """The total variation distance, with a chi-square test. Blanks are a category."""
    (codes, levels), (sample_codes, sample_levels) = population.categories, sample.categories
    indices = {level: index + 1 for index, level in enumerate(levels)}
    every = np.bincount(codes + 1, minlength=len(levels) + 1) / len(codes)
    recoded = np.array([*(indices.get(level, 0) for level in sample_levels), 0])
    counts = np.bincount(recoded[sample_codes], minlength=len(every))
    drawn, seen, commonest = counts / counts.sum(), every > 0, int(every[1:].argmax()) + 1
    size = counts.sum() if counts.sum() < len(codes) / 2 else counts.sum() * len(codes) / (counts.sum() + len(codes))
    statistic = size * ((drawn - every)[seen] ** 2 / every[seen]).sum()
    figure, distance = f"share of {shorten(levels[commonest - 1], 20)}", float(np.abs(drawn - every).sum() / 2)
    record = _record(population, figure, f"{every[commonest]:.1%}", f"{drawn[commonest]:.1%}", distance)
    return record, float(special.chdtrc(max(int(seen.sum()) - 1, 1), statistic))


def _record(column: Column, figure: str, whole: Cell, sample: Cell, distance: float) -> dict[str, Cell]:
    return {"column": column.name, "figure": figure, "whole": whole, "sample": sample, "distance": distance}
