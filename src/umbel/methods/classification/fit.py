"""Fits each kind of classifier. Scales and sizes come from the rows that it is given, and from no others."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from umbel.core.arrays import Bools, Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.classification.genetic import genetic_rules
from umbel.methods.classification.models import (
    BoostedClassifier,
    DensityClassifier,
    Member,
    RuleClassifier,
    TreeClassifier,
    VotingClassifier,
    scaled,
)
from umbel.methods.classification.network import InputSpread, NetworkClassifier
from umbel.methods.data import Data
from umbel.methods.explain.conditions import rows_meeting
from umbel.methods.explain.ripper import RuleList, ripper
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts
from umbel.methods.screening.scales import Scale, fit_scale
from umbel.methods.screening.ties import tie_floors
from umbel.methods.training_set import TrainingSet
from umbel.methods.trees.boosting import boosted, plain_trees
from umbel.methods.trees.growing import grow_tree

MOST_ROWS = {
    "bayes": 10**9,
    "tree": 200_000,
    "boosted": 200_000,
    "network": 30_000,
    "genetic": 20_000,
    "ripper": 20_000,
    "mixture": 50_000,
}
"""A method learns from a sample of this size."""

_TAILS, _MOST_COMPONENTS, _MOST_FULL_COLUMNS, _LEAST_VARIANCE = 8.0, 6, 80, 0.01
_ROWS_FOR_SCALES = 5000
_PENALTIES, _UNITS = (30.0, 6.0, 1.0, 0.1), 24


@dataclass(frozen=True)
class Learner:
    method: str
    seed: int = 0
    leaves: int | None = None
    member: str = "tree"
    parts: int = 5

    def fit(self, training: TrainingSet) -> Member | VotingClassifier:
        if self.method != "vote":
            return self._member(training)
        parts, single = training.folds(self.parts, self.seed), replace(self, method=self.member)
        large = [own for part in np.unique(parts) if (own := training.rows(parts == part)).support() >= MIN_GROUP_SIZE]
        return VotingClassifier(members=[single._member(own) for own in large or [training]])

    def _member(self, training: TrainingSet) -> Member:
        training = training.stratified_sample(MOST_ROWS[self.method], self.seed).without_sparse_cells()
        training = replace(training, weights=training.weights / training.weights.mean())
        if self.method == "tree" or len(np.unique(training.classes)) < 2:
            return TreeClassifier(nodes=grow_tree(training, self.seed, self.leaves)[0])
        if self.method == "boosted":
            model, inputs = boosted(training, self.seed)
            return BoostedClassifier(labels=model.classes_.tolist(), **plain_trees(model, inputs))
        if self.method == "network":
            return _fit_network(training, self.seed)
        if self.method in ("bayes", "mixture"):
            return _fit_densities(training, self.seed, self.method == "bayes")
        learn_rules = ripper if self.method == "ripper" else genetic_rules
        rules = _without_small_rules(learn_rules(training, self.seed), training)
        firsts = rules.first_met(training.values)
        tallies = [training.tally(firsts == rule) for rule in range(len(rules.rules) + 1)]
        return RuleClassifier(rules=rules, tallies=tallies)


def _without_small_rules(rules: RuleList, training: TrainingSet) -> RuleList:
    """Without the rules that would describe a few rows. Those rows go on to the later rules."""
    cells, left, kept = training.values, np.ones(len(training), bool), []
    for rule, label in rules.rules:
        if training.support(taken := left & rows_meeting(rule, cells)) >= MIN_GROUP_SIZE:
            kept.append((rule, label))
            left &= ~taken
    return RuleList(kept, rules.default)


def _scales(data: Data) -> list[Scale]:
    sampled = data.values[np.random.default_rng(0).permutation(len(data))[:_ROWS_FOR_SCALES]]
    return [
        fit_scale(some if np.count_nonzero(~np.isnan(some)) >= MIN_GROUP_SIZE else every)
        for some, every in zip(sampled.T, data.values.T, strict=True)
    ]


def _fit_densities(training: TrainingSet, seed: int, is_naive: bool) -> DensityClassifier:
    """Naive Bayes is one Gaussian for each class, with independent columns."""
    data, labels = scaled(training.data, scales := _scales(training.data)), np.unique(training.classes).tolist()
    floors = np.maximum(tie_floors(data.values[:20_000]), _LEAST_VARIANCE)
    standardised, fits = replace(training, values=data.cells()), []
    for in_class in (training.classes == label for label in labels):
        # A class of a few rows would show them, so it is taken to be like all the rows.
        is_small = training.support(in_class) < MIN_GROUP_SIZE
        rows = standardised.rows(slice(None) if is_small else in_class).without_sparse_cells()
        naive = _independent(rows.data, rows.weights, floors)
        fits.append(naive if is_naive or is_small else _fit_mixture(rows, floors, naive, seed))
    priors, is_full = np.array(training.tally())[labels] / training.weights.sum(), not all(fit.diagonal for fit in fits)
    return DensityClassifier(
        scales=scales,
        weights=np.concatenate([prior * fit.weights for prior, fit in zip(priors, fits, strict=True)]).tolist(),
        means=np.concatenate([fit.means for fit in fits]).tolist(),
        covariances=np.concatenate([fit.full_covariances() if is_full else fit.covariances for fit in fits]).tolist(),
        shares=np.concatenate([fit.shares for fit in fits]).tolist(),
        degrees=None if is_naive else _TAILS,
        owners=np.repeat(labels, [fit.size for fit in fits]).tolist(),
    )


def _independent(data: Data, weights: Floats, floors: Floats) -> Mixture:
    """With Laplace's rule for the categories. A column that is blank throughout is as in all the rows."""
    values = np.ma.masked_invalid(data.values)
    means = np.ma.filled(np.ma.average(values, 0, weights), 0.0)
    variances = np.maximum(np.ma.filled(np.ma.average((values - means) ** 2, 0, weights), 1.0), floors)
    tallies = [
        np.bincount(codes + 1, weights, size + 1)[1:] + 1 for codes, size in zip(data.codes.T, data.levels, strict=True)
    ]
    shares = np.concatenate([[], *(tally / tally.sum() for tally in tallies)])
    return Mixture(np.ones(1), means[None], variances[None], shares[None])


def _fit_mixture(training: TrainingSet, floors: Floats, naive: Mixture, seed: int) -> Mixture:
    """The family and the size with the best BIC."""
    data, width, weights = training.data, training.data.values.shape[1], training.weights / training.weights.mean()
    rows, starts, fits = PackedRows(data, weights), Starts(data, None, np.random.default_rng(seed), scale=False), []
    if len(data) < 10 or np.isnan(data.values).all(axis=0).any():
        return naive
    for code in ("VVI", "VVV") if 1 < width <= min(_MOST_FULL_COLUMNS, len(data) / 3) else ("VVI",):
        constraints = Constraints(Family(code), floors, data.levels, _TAILS, prior_rows=2.0, prior_tally=2.0)
        by_size = []
        for size in range(1, 1 + min(_MOST_COMPONENTS, len(data) // 10)):
            start = starts.mixture(starts.partition("k-means++", size), size, constraints)
            by_size.append(run_em(rows, start, constraints, Stopping(30), recoveries=0))
            if size > 1 and by_size[-1].bic > by_size[-2].bic:
                break
        fits += by_size
    ranked = (fit.mixture for fit in sorted(fits, key=lambda fit: (fit.collapsed, fit.bic)))
    return next((mixture for mixture in ranked if _is_supported(mixture, rows, training)), naive)


def _is_supported(mixture: Mixture, rows: PackedRows, training: TrainingSet) -> bool:
    """Whether every component has enough rows, with enough values of every measurement."""
    components, filled = rows.scores(mixture).posteriors.argmax(axis=1), ~np.isnan(training.data.values.T)
    members: list[Bools] = [components == component for component in range(mixture.size)]
    return all(training.support(member & cells) >= MIN_GROUP_SIZE for member in members for cells in (member, *filled))


def _fit_network(training: TrainingSet, seed: int) -> NetworkClassifier:
    """The weight decay is eased for as long as that helps on a quarter of the rows."""
    points = NetworkClassifier.inputs(training.data, scales := _scales(training.data))

    def trained(rows: Bools | slice, penalty: float, turns: int) -> MLPClassifier:
        model = MLPClassifier((_UNITS,), solver="lbfgs", alpha=penalty, max_iter=turns, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(points[rows], training.classes[rows], training.weights[rows])

    is_test, losses = training.folds(4, seed) == 3, list[float]()
    penalties = [penalty * min(1, len(training) / 300) for penalty in _PENALTIES]
    for penalty in penalties if is_test.any() and len(np.unique(training.classes[~is_test])) > 1 else ():
        model = trained(~is_test, penalty, 60)
        misses = model.predict_proba(points[is_test]) - (training.classes[is_test, None] == model.classes_)
        losses.append(training.weights[is_test] @ (misses**2).sum(axis=1))
        if losses[-1] > 1.02 * min(losses):
            break
    model = trained(slice(None), penalties[int(np.argmin(losses or [0]))], 150)
    hidden, last = (np.vstack(layer) for layer in zip(model.coefs_, model.intercepts_, strict=True))
    output = np.zeros((len(last), training.class_count))
    output[-1] = np.where(np.isin(np.arange(training.class_count), model.classes_), 0.0, -1e3)
    output[:, model.classes_[-last.shape[1] :]] = last  # Two classes have one output, for the second.
    never_blank = np.asarray(~np.isnan(training.data.values).any(axis=0))
    spread = InputSpread.of(points, never_blank) if never_blank.any() and np.ptp(points, axis=0).any() else None
    return NetworkClassifier(scales=scales, hidden=hidden.tolist(), output=output.tolist(), spread=spread)
