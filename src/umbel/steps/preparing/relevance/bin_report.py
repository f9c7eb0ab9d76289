"""What the bins hold, and what cutting has lost."""

import numpy as np

from umbel.core import wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted
from umbel.lazy.cells import SECONDS_IN_A_DAY, name_of
from umbel.lazy.table import LazyTable
from umbel.methods.discretisation.bins import partial_rows
from umbel.methods.discretisation.loss import best_accuracy
from umbel.methods.training_set import TrainingSet, cross_table
from umbel.report.pages import render
from umbel.results.reported_table import ReportedTable
from umbel.steps.preparing.relevance.discretisation import TITLES, ColumnBins
from umbel.steps.preparing.relevance.summary import Bin, BinnedColumn, BinsSummary, Histogram, Loss
from umbel.steps.preparing.relevance.training_data import TrainingData
from umbel.steps.preparing.transforming.bins import cut_text

_BARS, _TICKS, _MOST_DRAWN = 48, 5, 200


def report_bins(table: LazyTable, fitted: list[ColumnBins], data: TrainingData, target: str | None) -> ReportedTable:
    examples = data.examples
    columns = [_column(binned, data, bool(target)) for binned in fitted]
    loss = _loss(fitted, examples, list(range(examples.width))) if target else None
    summary = BinsSummary(
        answer=table.accounts[-1],
        rows=len(table),
        target=target,
        classes=list(map(name_of, data.classes)) if target else [],
        baseline=best_accuracy([], examples.classes, examples.weights)[0] if target else None,
        columns=columns,
        loss=loss,
        notes=table.notes,
        source=table.source_facts(),
    )

    def page() -> str:
        drawn = {binned.field.name: _histogram(binned, examples) for binned in fitted[:_MOST_DRAWN]}
        histograms = {name: histogram for name, histogram in drawn.items() if histogram}
        return render("steps/preparing/relevance/templates/bins.html", summary=summary, histograms=histograms)

    return ReportedTable(table, summary, page)


def _parts(
    fitted: list[ColumnBins], examples: TrainingSet, indices: list[int]
) -> tuple[list[Floats | Ints], Ints, Floats]:
    """The columns after cutting, and the classes and weights of the rows or their parts."""
    fitted = [binned for binned in fitted if binned.index in indices]
    fuzzy = {binned.index: binned.bins for binned in fitted if binned.bins and binned.bins.is_fuzzy}
    columns: dict[int, Floats | Ints] = {index: examples.values[:, index] for index in indices}
    columns |= {binned.index: binned.codes(examples.values[:, binned.index]) for binned in fitted}
    if not fuzzy:
        return list(columns.values()), examples.classes, examples.weights
    codes, shares, rows = partial_rows(list(fuzzy.values()), examples.values[:, list(fuzzy)])
    whole = [column[rows] for index, column in columns.items() if index not in fuzzy]
    return [*codes.T, *whole], examples.classes[rows], examples.weights[rows] * shares


def _loss(fitted: list[ColumnBins], examples: TrainingSet, indices: list[int]) -> Loss:
    before = best_accuracy((examples.values[:, index] for index in indices), examples.classes, examples.weights)
    after = best_accuracy(*_parts(fitted, examples, indices))
    return Loss(before[0], after[0], before[1], after[1])


def _column(binned: ColumnBins, data: TrainingData, has_target: bool) -> BinnedColumn:
    examples = data.examples
    members = zip(data.levels[binned.index], () if binned.groups is None else binned.groups, strict=False)
    (codes,), classes, weights = _parts([binned], examples, [binned.index])
    counts = cross_table(codes.astype(np.int64), classes, weights, examples.class_count)
    counts = np.pad(counts, ((0, len(binned.names) - len(counts)), (0, 0)))
    always = len(binned.names) - (1 if binned.bins else 2)
    shown = [code for code in range(len(binned.names)) if code < always or counts[code].any()]
    bins = [Bin(binned.names[code], counts[code].tolist()) for code in shown]
    cuts = binned.bins.cuts.tolist() if binned.bins else []
    ramps = binned.bins.gaps.tolist() if binned.bins and binned.bins.is_fuzzy else []
    if binned.field.type == "date":
        cuts, *ramps = ([cut_text(end, end, end, True) for end in ends] for ends in (cuts, *ramps))
    loss = _loss([binned], examples, [binned.index]) if has_target else None
    groups = {name_of(value): binned.names[group] for value, group in members}
    return BinnedColumn(binned.field.name, TITLES[binned.method], cuts, ramps, groups, bins, loss)


def _histogram(binned: ColumnBins, examples: TrainingSet) -> Histogram | None:
    """A long tail is left off, so that the cuts do not crowd at one end."""
    known = np.isfinite(examples.values[:, binned.index])
    values = examples.values[known, binned.index]
    if not (bins := binned.bins) or not len(values) or values.min() == values.max():
        return None
    borders = bins.gaps if bins.is_fuzzy else np.column_stack([bins.cuts, bins.cuts])
    first, last = np.quantile(values, (0.1, 0.9))
    reach = (last - first) or np.inf
    low = max(values.min(), min(first - reach, borders.min(initial=np.inf) - reach / 10))
    high = min(values.max(), max(last + reach, borders.max(initial=-np.inf) + reach / 10))
    bars, step = _BARS, np.diff(np.unique(values[:100_000])).min(initial=high - low)
    # Bars that held now one value and now two would show a pattern that is not there.
    if (high - low) / step < 20 * _BARS:
        width = step * np.ceil((high - low) / step / _BARS)
        low = values[values >= low].min() - step / 2
        bars = int((high - low) // width) + 1
        high = low + bars * width
    shown = (values >= low) & (values <= high)
    indices = np.minimum((values[shown] - low) / (high - low) * bars, bars - 1).astype(int)
    counts = cross_table(indices, examples.classes[known][shown], examples.weights[known][shown], examples.class_count)
    beyond = f"{counted(int((~shown).sum()), 'far value')} not drawn." if not shown.all() else ""
    return Histogram(
        np.pad(counts, ((0, bars - len(counts)), (0, 0))).tolist(),
        [((tick - low) / (high - low), label) for tick, label in _ticks(low, high, binned.field.type == "date")],
        [(start, stop) for start, stop in np.clip((borders - low) / (high - low), 0, 1).tolist()],
        beyond,
    )


def _ticks(low: float, high: float, is_date: bool) -> list[tuple[float, str]]:
    if is_date:
        return [(tick, wording.date(tick / SECONDS_IN_A_DAY)) for tick in np.linspace(low, high, _TICKS + 2)[1:-1:2]]
    unit = 10 ** np.floor(np.log10((high - low) / _TICKS))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= _TICKS + 2)
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return [(tick, wording.amount(tick, False, step)) for tick in ticks.tolist()]
