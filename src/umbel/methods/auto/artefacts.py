"""Splits that only restate one column: its zeros, its cap, or its values. They are sharp, and tell nobody anything."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.measures import Partitions, column_scores, explained_shares
from umbel.methods.auto.propose import Candidate
from umbel.methods.auto.represent import Screening
from umbel.methods.data import Data
from umbel.methods.screening.dependence import rank_shares
from umbel.methods.screening.ties import pile_of
from umbel.methods.screening.valleys import has_valley

_ROWS, _MOST_COLUMNS, _FEW_VALUES, _BINS, _LEAST_SHARE = 2000, 60, 6, 24, 0.015
_LARGE_EFFECT, _LARGE_SHARE = 0.8, 0.14  # Cohen's marks: for d, and for the share of a column's variance
_CLOSE_SHARE = 0.3
_MANY, _FEWEST_OTHERS = 0.4, 3  # of the other columns that share structure
_WIDE_GAP, _FRINGE = 0.5, 0.1  # in interquartile ranges; and the share of rows beyond it
_MOST_STRAYS = 0.15  # of the rows that could stray


class Mark(Enum):
    PILE = auto()
    FRINGE = auto()
    VALUE = auto()


class Artefact(NamedTuple):
    column: int
    mark: Mark


class Artefacts:
    """A split is one if it follows a single column, and few of the related columns differ with it."""

    def __init__(self, sample: Data, screening: Screening) -> None:
        self._columns = screening.related[:_MOST_COLUMNS]
        self._some = some = sample.take(slice(_ROWS)).columns(self._columns)
        self._applies = some.values.shape[1] >= 2 and some.width > _FEWEST_OTHERS
        self._marks: list[tuple[Artefact, Bools]] = []
        if not self._applies:
            return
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

    def among(self, candidates: Sequence[Candidate], rows: Ints) -> list[Artefact | None]:
        """`rows` are those of the sample that the candidates label, in order."""
        if not self._applies:
            return [None] * len(candidates)
        rows = rows[rows < len(self._some)]
        partitions = Partitions.of([candidate.labels for candidate in candidates]).first_rows(len(rows))
        marked = np.reshape([own[rows] for _, own in self._marks], (-1, len(rows))).T * 1.0
        inside, counts = partitions.sums(marked), marked.sum(axis=0)
        strays = partitions.total(np.minimum(inside, partitions.sizes[:, None] - inside))
        follows = strays <= _MOST_STRAYS * np.minimum(counts, len(rows) - counts)
        shares = explained_shares(partitions, self._scores[rows] - self._scores[rows].mean(axis=0), self._starts)
        found: list[Artefact | None] = []
        for candidate, marks, own in zip(candidates, follows, shares, strict=True):
            followed = [*(self._marks[mark][0] for mark in np.flatnonzero(marks)), *self._cut(candidate, rows, own)]
            # A category that the candidate never saw confirms it. A pile comes back in what was computed from it.
            used = candidate.representation.columns
            counted = (artefact for artefact in followed if artefact.mark == Mark.PILE or artefact.column in used)
            found.append(next(counted, None))
        return found

    def _cut(self, candidate: Candidate, rows: Ints, shares: Floats) -> Iterator[Artefact]:
        """The partition may be mere ranges of a measurement, which has no valley to call for them."""
        place = int(shares[: self._bins.shape[1]].argmax())
        others, is_piled = np.delete(shares, place), Artefact(self._columns[place], Mark.PILE) in dict(self._marks)
        # Beside a pile, another column that follows closely is as a rule the same fact again.
        if (others > _LARGE_SHARE).mean() >= _MANY or (others.max() > _CLOSE_SHARE and not is_piled):
            return
        table = np.bincount(
            self._bins[rows, place] * candidate.k + candidate.labels[: len(rows)], minlength=(_BINS + 1) * candidate.k
        )
        table = table.reshape(-1, candidate.k)
        if len(rows) - table.max(axis=1).sum() <= 1.5 * _MOST_STRAYS * (len(rows) - table.sum(axis=0).max()):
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
