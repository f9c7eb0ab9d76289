"""Scores of how unusual each row is. Measurements come in standardised, with NaN for a blank."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri, logsumexp

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.search import MixtureSearch, SearchOptions
from umbel.methods.screening.ties import loosened, tie_floors

RARE = 0.001
_SAMPLE, _BATCH, _MOST_COMPONENTS, _MOST_FULL_COLUMNS = 4000, 10_000, 8, 60
_FITTED_TAILS, _TESTED_TAILS = 6.0, (30.0, 15.0, 10.0, 7.0, 5.0)
_LEAST_SHARE, _LEAST_ROWS, _DIFFUSE_SHARE, _DIFFUSE_WIDTH = 0.03, 8, 0.15, 2.0
_NU, _FENCE = 0.15, 3.0
_QUICK_SAMPLE, _QUICK_PLAN = 1000, SearchOptions(("VVI",), starts=1, most=_MOST_COMPONENTS)


class OutlierScores(NamedTuple):
    scores: Floats  # higher is more unusual
    limit: float
    clusters: list[Ints]  # a sample of the rows that are within the limit, in random order, by component


def _sample(data: Data, random: np.random.Generator) -> Ints:
    return random.permutation(len(data))[:_SAMPLE]


def typicality(data: Data, seed: int) -> OutlierScores:
    """Minus log10 of the chance of a row so far from its nearest component: as a whole, or in any one column."""
    random = np.random.default_rng(seed)
    sample = data.take(chosen := _sample(data, random))
    families = ("VVI", "EEE", "VVV") if sample.values.shape[1] <= _MOST_FULL_COLUMNS else ("VVI",)
    mixture = _ordinary_components(sample, SearchOptions(families, starts=2, most=_MOST_COMPONENTS), random)
    # Real tails are heavier than the model's, so each distance is stretched until the bulk of the sample fits.
    known = np.maximum((~np.isnan(sample.values)).sum(axis=1), 1)
    wholes, singles, _ = _distances(sample, mixture)
    whole_stretch = _stretch(wholes / known, known, _TESTED_TAILS[0])
    tails = _tails(singles[fdtrc(known, _TESTED_TAILS[0], wholes / known / whole_stretch) > RARE**2])
    single_stretch = _stretch(singles, 1, tails)
    p_values = []
    for start in range(0, len(data), _BATCH):
        rows = data.take(slice(start, start + _BATCH))
        known = np.maximum((~np.isnan(rows.values)).sum(axis=1), 1)
        wholes, singles, posteriors = _distances(rows, mixture)
        whole = fdtrc(known, min(2 * tails, _TESTED_TAILS[0]), wholes / known / whole_stretch)
        single = known * fdtrc(1, tails, (singles / single_stretch).max(axis=1, initial=0))
        p_values.append(np.min([whole, single, *_level_p_values(rows, mixture, posteriors, len(sample))], axis=0))
    scores, limit = 0.0 - np.log10(np.clip(np.concatenate(p_values), 1e-99, 1)), -float(np.log10(RARE))
    return OutlierScores(scores, limit, _by_component(data, chosen[scores[chosen] <= limit], mixture))


def _by_component(data: Data, rows: Ints, mixture: Mixture) -> list[Ints]:
    labels = PackedRows(data.take(rows)).scores(mixture).posteriors.argmax(axis=1)
    return [rows[labels == label] for label in np.unique(labels)]


def _ordinary_components(sample: Data, plan: SearchOptions, random: np.random.Generator) -> Mixture:
    """Outliers gather in components that are tiny, or small and diffuse. Those are dropped."""
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(sample))
    template = Constraints(
        Family("VVV"), tie_floors(sample.values), sample.levels, _FITTED_TAILS, prior_rows=1.0, prior_tally=1.0
    )
    spread_out = replace(sample, values=loosened(sample.values, random))
    mixture = MixtureSearch(spread_out, template, plan, random).run().mixture
    weights, widths = mixture.weights, np.log(mixture.variances()).sum(axis=1) / max(2 * mixture.means.shape[1], 1)
    is_diffuse = (weights < _DIFFUSE_SHARE) & (widths > weights @ widths + np.log(_DIFFUSE_WIDTH))
    return mixture.select(np.flatnonzero(((weights * len(sample) >= least) & ~is_diffuse) | (weights == weights.max())))


def _distances(rows: Data, mixture: Mixture) -> tuple[Floats, Floats, Floats]:
    """Squared, from the nearest component: of the whole row and of each column. Then the posteriors."""
    scores = PackedRows(rows).scores(mixture)
    nearest = scores.distances.argmin(axis=1)
    singles = np.nan_to_num((rows.values - mixture.means[nearest]) ** 2 / mixture.variances()[nearest])
    return scores.distances.min(axis=1), singles, scores.posteriors


def _tails(singles: Floats) -> float:
    """Degrees of freedom, from the columns that are spread out. Of two that may fit, the lighter tails are taken."""
    middles, highs = np.quantile(singles, [0.5, 0.95], axis=0)
    if not (is_spread := middles > 0.2).any():
        return _TESTED_TAILS[0]
    ratio = np.median(highs[is_spread] / middles[is_spread]) * (1 - 4 / np.sqrt(singles[:, is_spread].size))
    return min([_TESTED_TAILS[0], *(dof for dof in _TESTED_TAILS if fdtri(1, dof, 0.95) / fdtri(1, dof, 0.5) <= ratio)])


def _stretch(ratios: Floats, degrees: Ints | int, tails: float) -> Floats:
    stretches = [np.quantile(ratios / fdtri(degrees, tails, share), share, axis=0) for share in (0.5, 0.9)]
    return np.asarray(np.maximum(np.maximum(*stretches), 1.0))


def _level_p_values(rows: Data, mixture: Mixture, posteriors: Floats, fitted: int) -> list[Floats]:
    """For each category, the chance of a value as rare as the row's own, given its other columns and not itself."""
    p_values = []
    by_column = np.split(mixture.shares, np.cumsum(rows.levels, dtype=int), 1)
    for codes, shares in zip(rows.codes.T, by_column, strict=False):
        without = posteriors / shares[:, codes].T
        without /= without.sum(axis=1, keepdims=True)
        expected, itself = without @ shares, without @ (1 / (fitted * mixture.weights))
        as_rare = (expected * (expected <= expected[np.arange(len(codes)), codes, None])).sum(axis=1)
        p_values.append(np.where(codes < 0, 1.0, np.maximum(as_rare - itself, itself / 2)))
    return p_values


def _points(data: Data) -> Floats:
    return np.hstack([np.nan_to_num(data.values), data.indicators()])


def one_class(data: Data, seed: int) -> OutlierScores:
    """A one-class SVM (Schölkopf et al. 2001) of a sample. The score is a distance: the root of minus its log sum."""
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.svm import OneClassSVM

    chosen = _sample(data, random := np.random.default_rng(seed))
    sample = _points(data.take(chosen))
    gamma = 2 / (float(np.median(euclidean_distances(sample[:500], squared=True))) or 1.0)
    machine = OneClassSVM(gamma=gamma, nu=_NU).fit(sample)
    vectors, weights = chosen[machine.support_], np.log(machine.dual_coef_[0] / machine.dual_coef_.sum())
    scores = np.empty(len(data))
    for rows in np.array_split(np.arange(len(data)), 1 + len(data) // _BATCH):
        terms = weights - gamma * euclidean_distances(_points(data.take(rows)), machine.support_vectors_, squared=True)
        # An outlier is a support vector, and would vouch for itself.
        terms[(rows[:, None] == vectors) & (len(vectors) > 1)] = -np.inf
        scores[rows] = np.sqrt(np.maximum(-logsumexp(terms, axis=1), 0))
    middle, high = np.quantile(scores, [0.5, 0.9])
    limit = float(max(high + _FENCE * (high - middle), 1.15 * high))
    ordinary = chosen[scores[chosen] <= limit]
    mixture = _ordinary_components(data.take(ordinary[:_QUICK_SAMPLE]), _QUICK_PLAN, random)
    return OutlierScores(scores, limit, _by_component(data, ordinary, mixture))
