"""Splits that only restate one column: its zeros, its cap, or its values. They are sharp, and tell nobody anything."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.methods.auto.measures import Partitions, column_scores, explained_shares
from umbel.methods.auto.propose import Candidate
from umbel.methods.auto.represent import Screening
from umbel.methods.data import Data
from umbel.methods.screening.correlations import rank_shares
from umbel.methods.screening.ties import pile_of
from umbel.methods.screening.valleys import has_valley

_ROWS, _MOST_COLUMNS, _FEW_VALUES, _BINS, _LEAST_SHARE = 2000, 60, 6, 24, 0.015
_LARGE_EFFECT, _LARGE_SHARE = 0.8, 0.14  # Cohen's marks: for d, and for the share of a column's variance
_CLOSE_SHARE = 0.3
_MANY, _FEWEST_OTHERS = 0.4, 3  # of the other columns that share structure
_WIDE_GAP, _FRINGE = 0.5, 0.1  # in interquartile ranges; and the share of rows beyond it
_MOST_STRAYS, _MOST_OUT_OF_RANGE = 0.15, 0.225  # of the rows that could stray


class Mark(Enum):
    PILE = auto()
    FRINGE = auto()
    VALUE = auto()


class Artefact(NamedTuple):
    column: int
    mark: Mark


def artefacts_among(
    candidates: Sequence[Candidate], sample: Data, screening: Screening | None
) -> list[Artefact | None]:
    """What each candidate restates, if anything. With few related columns, none is one column among many."""
    related = screening.related[:_MOST_COLUMNS] if screening else []
    if len(related) <= _FEWEST_OTHERS or related[1] >= sample.values.shape[1]:
        return [None] * len(candidates)
    return _Columns(sample.take(slice(_ROWS)).columns(related), related).restated_by(candidates)


class _Columns:
    """A split is an artefact if it follows a single column, and few of the related columns differ with it."""

    def __init__(self, some: Data, columns: list[int]) -> None:
        self._some, self._columns = some, columns
        self._marks: list[tuple[Artefact, Bools]] = []
        self._scores, self._starts = column_scores(some)
        self._bins = np.nan_to_num(rank_shares(some.values) * _BINS, nan=_BINS).astype(np.intp)
        for place, cells in enumerate(some.cells().T):
            for mark, rows in _marked_sets(cells, place >= some.values.shape[1]):
                if _LEAST_SHARE < rows.mean() < 1 - _LEAST_SHARE and self._is_dull(place, rows):
                    self._marks.append((Artefact(self._columns[place], mark), rows))
        self._has_valley: dict[int, bool] = {}

    def _is_dull(self, place: int, rows: Bools) -> bool:
        inside, outside = self._scores[rows], self._scores[~rows]
        pooled = (inside.var(axis=0) * len(inside) + outside.var(axis=0) * len(outside)) / len(rows)
        effects = np.abs(inside.mean(axis=0) - outside.mean(axis=0)) / np.sqrt(pooled + 1e-9)
        return bool((np.delete(np.maximum.reduceat(effects, self._starts), place) > _LARGE_EFFECT).mean() < _MANY)

    def restated_by(self, candidates: Sequence[Candidate]) -> list[Artefact | None]:
        size = len(self._some)
        partitions = Partitions.of([candidate.labels for candidate in candidates]).first_rows(size)
        marked = np.reshape([rows for _, rows in self._marks], (-1, size)).T * 1.0
        inside, counts = partitions.sums(marked), marked.sum(axis=0)
        strays = partitions.total(np.minimum(inside, partitions.sizes[:, None] - inside))
        # A pile is followed more loosely, since the rows just beside it go with it.
        limits = [_MOST_STRAYS * (2 if artefact.mark == Mark.PILE else 1) for artefact, _ in self._marks]
        follows = strays <= np.array(limits) * np.minimum(counts, size - counts)
        shares = explained_shares(partitions, self._scores, self._starts)
        found: list[Artefact | None] = []
        for candidate, marks, own in zip(candidates, follows, shares, strict=True):
            followed = [*(self._marks[mark][0] for mark in np.flatnonzero(marks)), *self._cut(candidate, own)]
            # A category that the candidate never saw confirms it. A pile comes back in what was computed from it.
            used = candidate.representation.columns
            counted = (artefact for artefact in followed if artefact.mark == Mark.PILE or artefact.column in used)
            found.append(next(counted, None))
        return found

    def _cut(self, candidate: Candidate, shares: Floats) -> Iterator[Artefact]:
        """The partition may be mere ranges of a measurement, which has no valley to call for them."""
        place = int(shares[: self._bins.shape[1]].argmax())
        others, is_piled = np.delete(shares, place), Artefact(self._columns[place], Mark.PILE) in dict(self._marks)
        # Beside a pile, another column that follows closely is as a rule the same fact again.
        if (others > _LARGE_SHARE).mean() >= _MANY or (others.max() > _CLOSE_SHARE and not is_piled):
            return
        table = np.bincount(
            self._bins[:, place] * candidate.k + candidate.labels[: len(self._bins)],
            minlength=(_BINS + 1) * candidate.k,
        )
        table = table.reshape(-1, candidate.k)
        if table.sum() - table.max(axis=1).sum() <= _MOST_OUT_OF_RANGE * (table.sum() - table.sum(axis=0).max()):
            if place not in self._has_valley:
                self._has_valley[place] = has_valley(self._some.values[:, place])
            if not self._has_valley[place]:
                yield Artefact(self._columns[place], Mark.VALUE)


def _marked_sets(cells: Floats, is_category: bool) -> Iterator[tuple[Mark, Bools]]:
    known = np.sort(cells[~np.isnan(cells)])
    if len(distinct := np.unique(known)) <= _FEW_VALUES or is_category:
        for value in distinct[: 1 if len(distinct) == 2 else None] if is_category else ():
            yield Mark.VALUE, cells == value
        for value in () if is_category else distinct[:-1]:
            yield Mark.VALUE, cells <= value
        return
    yield Mark.PILE, pile_of(cells)
    gaps, shares = np.diff(known), np.arange(1, len(known)) / len(known)
    ends = np.minimum(shares, 1 - shares)
    widest = (gaps * ((ends > _LEAST_SHARE) & (ends < _FRINGE))).argmax()
    if gaps[widest] > max(
        _WIDE_GAP * float(np.ptp(np.quantile(known, (0.25, 0.75)))), 3 * np.median(np.diff(distinct))
    ):
        beyond = cells > known[widest] if shares[widest] > 0.5 else cells <= known[widest]
        if len(np.unique(cells[beyond])) < beyond.sum() / 2:  # A cap repeats itself, and a real small group does not.
            yield Mark.FRINGE, beyond
