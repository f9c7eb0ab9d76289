"""Rows as scikit-learn's trees take them."""

import numpy as np

from umbel.methods.data import Data
from umbel.methods.screening.rounding import roundest


class TreePoints:
    """Each measurement's ranks, since the trees work in single precision; and then whether a row lacks each level."""

    def __init__(self, data: Data, most_levels: int) -> None:
        self.distinct = [np.unique(column[~np.isnan(column)]) for column in data.values.T]
        self.width = len(self.distinct)
        self._levels = [
            (index, level)
            for index, codes in enumerate(data.codes.T)
            for level in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:most_levels].tolist()
        ]
        ranks = [
            np.where(np.isnan(values), np.nan if len(own) else 0, np.searchsorted(own, values))
            for own, values in zip(self.distinct, data.values.T, strict=True)
        ]
        others = [data.codes[:, index] != level for index, level in self._levels]
        self.points = np.stack([*ranks, *others, np.zeros(len(data))], axis=1, dtype=np.float32)

    def level_of(self, feature: int) -> tuple[int, int]:
        """The column, and the level that the rows below the cut have."""
        index, level = self._levels[feature - self.width]
        return self.width + index, level

    def past_all(self, column: int) -> float:
        """The threshold of a cut that parts blanks from values."""
        last = float(self.distinct[column][-1])
        span = float(np.ptp(self.distinct[column])) or abs(last) or 1.0
        return roundest(last + span, last + 10 * span)

    def threshold(self, column: int, cut: float) -> float:
        """A round number that parts the values as the cut parts their ranks."""
        if cut >= len(own := self.distinct[column]) - 1:
            return self.past_all(column)
        return roundest(float(own[int(cut)]), float(own[int(cut) + 1]))
