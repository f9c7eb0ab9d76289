"""Fits each kind of classifier. Scales and sizes come from the rows that it is given, and from no others."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from umbel.core.arrays import Bools, Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.classification.genetic import bred_rules
from umbel.methods.classification.models import Densities, Member, Network, Rules, Vote, scaled
from umbel.methods.classification.training_set import Lesson
from umbel.methods.classification.tree import grown_tree
from umbel.methods.data import Data
from umbel.methods.explain.conditions import meeting
from umbel.methods.explain.ripper import RuleList, ripper
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import Rows
from umbel.methods.mixture.starts import Starts
from umbel.methods.screening.ties import tie_floors

MOST_ROWS = {"bayes": 10**9, "tree": 200_000, "network": 30_000, "genetic": 20_000, "ripper": 20_000, "mixture": 50_000}
"""A method learns from a sample of this size."""

_TAILS, _MOST_COMPONENTS, _MOST_FULL_COLUMNS, _LEAST_VARIANCE = 8.0, 6, 80, 0.01
_PENALTIES, _UNITS = (30.0, 6.0, 1.0, 0.1), 24


@dataclass(frozen=True)
class Learner:
    method: str
    seed: int = 0
    leaves: int | None = None
    member: str = "tree"
    parts: int = 5

    def fit(self, lesson: Lesson) -> Member | Vote:
        if self.method != "vote":
            return self._member(lesson)
        parts, single = lesson.folds(self.parts, self.seed), replace(self, method=self.member)
        large = [own for part in np.unique(parts) if (own := lesson.rows(parts == part)).support() >= MIN_GROUP_SIZE]
        return Vote(members=[single._member(own) for own in large or [lesson]])

    def _member(self, lesson: Lesson) -> Member:
        lesson = lesson.sample(MOST_ROWS[self.method], self.seed).without_sparse_cells()
        lesson = replace(lesson, weights=lesson.weights / lesson.weights.mean())
        if self.method == "tree" or len(np.unique(lesson.classes)) < 2:
            return grown_tree(lesson, self.seed, self.leaves)
        if self.method == "network":
            return _network(lesson, self.seed)
        if self.method in ("bayes", "mixture"):
            return _densities(lesson, self.seed, self.method == "bayes")
        examples = lesson.examples
        rules = _supported((ripper if self.method == "ripper" else bred_rules)(examples, self.seed), lesson)
        places = rules.first_met(examples.values)
        return Rules(rules=rules, tallies=[lesson.tally(places == one) for one in range(len(rules.rules) + 1)])


def _supported(rules: RuleList, lesson: Lesson) -> RuleList:
    """Without the rules that would describe a few rows. Those rows go on to the later rules."""
    cells, left, kept = lesson.data.cells(), np.ones(len(lesson), bool), []
    for rule, label in rules.rules:
        if lesson.support(taken := left & meeting(rule, cells)) >= MIN_GROUP_SIZE:
            kept.append((rule, label))
            left &= ~taken
    return RuleList(kept, rules.default)


def _densities(lesson: Lesson, seed: int, is_naive: bool) -> Densities:
    """Naive Bayes is one Gaussian for each class, with independent columns."""
    data, labels = scaled(lesson.data, scales := lesson.scales()), np.unique(lesson.classes).tolist()
    floors = np.maximum(tie_floors(data.values[:20_000]), _LEAST_VARIANCE)
    fits = []
    for own in (lesson.classes == label for label in labels):
        # A class of a few rows would show them, so it is taken to be like all the rows.
        rows = replace(lesson, data=data).rows(
            slice(None) if (is_small := lesson.support(own) < MIN_GROUP_SIZE) else own
        )
        rows = rows.without_sparse_cells()
        naive = _independent(rows.data, rows.weights, floors)
        fits.append(naive if is_naive or is_small else _mixture(rows, floors, naive, seed))
    priors, is_full = np.array(lesson.tally())[labels] / lesson.weights.sum(), not all(one.diagonal for one in fits)
    return Densities(
        scales=scales,
        weights=np.concatenate([prior * one.weights for prior, one in zip(priors, fits, strict=True)]).tolist(),
        means=np.concatenate([one.means for one in fits]).tolist(),
        covariances=np.concatenate([one.full_covariances() if is_full else one.covariances for one in fits]).tolist(),
        shares=np.concatenate([one.shares for one in fits]).tolist(),
        degrees=None if is_naive else _TAILS,
        owners=np.repeat(labels, [one.size for one in fits]).tolist(),
    )


def _independent(data: Data, weights: Floats, floors: Floats) -> Mixture:
    """With Laplace's rule for the categories. A column that is blank throughout is as in all the rows."""
    values = np.ma.masked_invalid(data.values)
    means = np.ma.filled(np.ma.average(values, 0, weights), 0.0)
    variances = np.maximum(np.ma.filled(np.ma.average((values - means) ** 2, 0, weights), 1.0), floors)
    tallies = [
        np.bincount(one + 1, weights, size + 1)[1:] + 1 for one, size in zip(data.codes.T, data.levels, strict=True)
    ]
    return Mixture(
        np.ones(1), means[None], variances[None], np.concatenate([[], *(one / one.sum() for one in tallies)])[None]
    )


def _mixture(lesson: Lesson, floors: Floats, naive: Mixture, seed: int) -> Mixture:
    """The family and the size with the best BIC."""
    data, width, weights = lesson.data, lesson.data.values.shape[1], lesson.weights / lesson.weights.mean()
    rows, starts, fits = Rows(data, weights), Starts(data, None, np.random.default_rng(seed), scale=False), []
    if len(data) < 10 or np.isnan(data.values).all(axis=0).any():
        return naive
    for code in ("VVI", "VVV")[: 1 + (1 < width <= min(_MOST_FULL_COLUMNS, len(data) / 3))]:
        constraints, own = Constraints(Family(code), floors, data.levels, _TAILS, prior_rows=2.0, prior_tally=2.0), []
        for size in range(1, 1 + min(_MOST_COMPONENTS, len(data) // 10)):
            start = starts.mixture(starts.partition("k-means++", size), size, constraints)
            own.append(run_em(rows, start, constraints, Stopping(30), recoveries=0))
            if size > 1 and own[-1].bic > own[-2].bic:
                break
        fits += own
    ranked = (one.mixture for one in sorted(fits, key=lambda one: (one.collapsed, one.bic)))
    return next((mixture for mixture in ranked if _is_supported(mixture, rows, lesson)), naive)


def _is_supported(mixture: Mixture, rows: Rows, lesson: Lesson) -> bool:
    """Whether every component has enough rows, with enough values of every measurement."""
    owners, known = rows.scores(mixture).posteriors.argmax(axis=1), ~np.isnan(lesson.data.values.T)
    members: list[Bools] = [owners == component for component in range(mixture.size)]
    return all(lesson.support(own & cells) >= MIN_GROUP_SIZE for own in members for cells in (own, *known))


def _network(lesson: Lesson, seed: int) -> Network:
    """The weight decay is eased for as long as that helps on a quarter of the rows."""
    points = Network.inputs(lesson.data, scales := lesson.scales())

    def trained(rows: Any, penalty: float, turns: int) -> Any:
        model = MLPClassifier((_UNITS,), solver="lbfgs", alpha=penalty, max_iter=turns, random_state=seed % 2**32)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return model.fit(points[rows], lesson.classes[rows], lesson.weights[rows])

    held, losses = lesson.folds(4, seed) == 3, list[float]()
    penalties = [one * min(1, len(lesson) / 300) for one in _PENALTIES]
    for penalty in penalties if held.any() and len(np.unique(lesson.classes[~held])) > 1 else ():
        model = trained(~held, penalty, 60)
        misses = model.predict_proba(points[held]) - (lesson.classes[held, None] == model.classes_)
        losses.append(lesson.weights[held] @ (misses**2).sum(axis=1))
        if losses[-1] > 1.02 * min(losses):
            break
    model = trained(slice(None), penalties[int(np.argmin(losses or [0]))], 150)
    hidden, last = (np.vstack(layer) for layer in zip(model.coefs_, model.intercepts_, strict=True))
    output = np.zeros((len(last), lesson.class_count))
    output[-1] = np.where(np.isin(np.arange(lesson.class_count), model.classes_), 0.0, -1e3)
    output[:, model.classes_[-last.shape[1] :]] = last  # Two classes have one output, for the second.
    return Network(scales=scales, hidden=hidden.tolist(), output=output.tolist())
