"""Dy and Brodley's wrapper: add the column whose mixture scores best, while the clusters get better."""

from dataclasses import dataclass

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.methods.data import Data
from umbel.methods.feature_selection.searches import Subset
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.floors import checked_floors
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts, best_start, distinct_sample, kinds_of_start
from umbel.methods.screening.scales import fit_scale
from umbel.methods.training_set import TrainingSet

_MOST_CLUSTERS, _PATIENCE, _MOST_OFFERED, _LARGEST, _STARTS = 10, 2, 12, 10, 4
_RIDGE = 0.01  # on z-scores; without it a rounded value would make a perfect cluster
_LEAST_GAIN = {"separability": 0.01, "likelihood": 0.002}  # a share; nats for each row


@dataclass(frozen=True)
class SubsetClustering:
    subset: Subset
    memberships: Floats  # row, cluster
    score: float


class ClusterWrapper:
    def __init__(self, examples: TrainingSet, criterion: str, k: int | None, seed: int) -> None:
        columns = [np.where(np.isfinite(column), column, np.nan) for column in examples.values.T]
        self._values = np.column_stack([fit_scale(column).apply(column) for column in columns])
        self._weights, self._criterion, self._k, self._seed = examples.weights, criterion, k, seed
        self.trials = 0

    def clustered(self, subset: Subset, fewest: int, starts: int = 1) -> SubsetClustering:
        self.trials += 1
        values, least, worse = self._values[:, subset], np.inf, 0
        best: Floats = np.ones((len(values), 1))
        usable = ~np.isnan(values).all(axis=0) & (np.nan_to_num(values) != 0).any(axis=0)
        sizes = [self._k] if self._k else range(fewest, _MOST_CLUSTERS + 1)
        for k in (size for size in sizes if usable.any() and size <= len(values)):
            bic, memberships = self._fit_mixture(Data.of_values(values[:, usable]), k, starts)
            if bic < least:
                best, least, worse = memberships, bic, 0
            elif (worse := worse + 1) == _PATIENCE:
                break
        return SubsetClustering(subset, best, self._score(subset, best))

    def _fit_mixture(self, data: Data, k: int, starts: int) -> tuple[float, Floats]:
        """The BIC and the posteriors. The seed is used as `GaussianMixture` uses it, so the two agree."""
        weights, random = self._weights, np.random.default_rng(np.random.RandomState(self._seed).randint(2**31 - 1))
        floors = checked_floors(data.values, weights, rounding=False)
        constraints = Constraints(Family("VVV"), floors, ridge=_RIDGE, row_weight=min(1.0, float(weights.min())))
        sample, counts = distinct_sample(data, weights, k, random)
        kinds = kinds_of_start("mixed", starts)
        start = best_start(PackedRows(sample, counts), Starts(sample, counts, random), kinds, k, constraints)
        mixture = run_em(PackedRows(data, weights), start, constraints, Stopping(30)).mixture
        rows = PackedRows(data, weights, origin=mixture.means[mixture.weights.argmax()])
        return run_em(rows, mixture, constraints, Stopping(0)).bic, rows.scores(mixture).posteriors

    def forward(self, size: int | None) -> tuple[list[SubsetClustering], list[SubsetClustering], int]:
        """Each column alone; the best subset of each size; and how many of those were worth their last column."""
        width, path, worthy = self._values.shape[1], list[SubsetClustering](), 0
        alone: list[SubsetClustering] = []
        offered = list(range(width))
        while len(path) < (size or min(width, _LARGEST)) and (size or len(path) < worthy + 2):
            progress.stage(f"Clustering subsets of {len(path) + 1} columns")
            subset = path[-1].subset if path else ()
            fewest = max(path[-1].memberships.shape[1] - 1, 1) if path else 1
            tried = {column: self.clustered(tuple(sorted((*subset, column))), fewest) for column in offered}
            alone = alone or list(tried.values())
            best, *offered = sorted(tried, key=lambda column: -round(tried[column].score, 9))
            # One start can rank the columns, but a poor one would add a cluster and pass for a gain.
            path.append(self.clustered(tried[best].subset, fewest, _STARTS))
            # Once every column has been tried beside the first, only the more promising stay in the race.
            offered = offered[: max(_MOST_OFFERED, (size or 0) - len(path)) if len(path) > 1 else None]
            if self._is_better(path[-1], path[worthy - 1] if worthy else None):
                worthy = len(path)
        return alone, path, worthy

    def _is_better(self, new: SubsetClustering, old: SubsetClustering | None) -> bool:
        """More columns always score otherwise, so each clustering is scored in both subsets."""
        if old is None or new.memberships.shape[1] == 1:
            return bool(new.memberships.shape[1] > 1)
        crossed = self._score(old.subset, new.memberships), self._score(new.subset, old.memberships)
        if self._criterion == "separability":
            return new.score * crossed[0] > old.score * crossed[1] * (1 + _LEAST_GAIN[self._criterion])
        return new.score + crossed[0] > old.score + crossed[1] + _LEAST_GAIN[self._criterion]

    def _score(self, subset: Subset, memberships: Floats) -> float:
        """trace(Sw⁻¹ Sb), or what the mixture gains over one Gaussian in BIC's likelihood for each row."""
        values, masses = np.nan_to_num(self._values[:, subset]), memberships * self._weights[:, None]
        masses = masses[:, masses.sum(axis=0) > 1e-9 * masses.sum()]
        if masses.shape[1] == 1:
            return 0.0
        total, shares, ridge = masses.sum(), masses.sum(axis=0) / masses.sum(), _RIDGE * np.eye(len(subset))
        means = masses.T @ values / masses.sum(axis=0)[:, None]
        covariances = np.array([_covariance(values, mass) + ridge for mass in masses.T])
        if self._criterion == "separability":
            return float(np.trace(np.linalg.solve(np.tensordot(shares, covariances, 1), _covariance(means, shares))))
        components = zip(shares, means, covariances, strict=True)
        logs = [np.log(share) + _log_density(values, mean, covariance) for share, mean, covariance in components]
        mixed = np.logaddexp.reduce(logs)
        single = _log_density(values, shares @ means, _covariance(values, self._weights) + ridge)
        parameters = (len(shares) - 1) * (len(subset) + 1) * (len(subset) + 2) / 2
        return float((self._weights @ (mixed - single) - parameters * np.log(total) / 2) / total)


def _covariance(values: Floats, weights: Floats) -> Floats:
    return np.atleast_2d(np.cov(values.T, aweights=weights, ddof=0))


def _log_density(values: Floats, mean: Floats, covariance: Floats) -> Floats:
    """Less its constant."""
    factor = np.linalg.cholesky(covariance)
    whitened = np.linalg.solve(factor, (values - mean).T)
    return np.asarray(-(whitened**2).sum(axis=0) / 2 - np.log(np.diag(factor)).sum())
