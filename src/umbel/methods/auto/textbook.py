"""The textbook mixture: Gaussians on the standardised measurements, one for each cluster, chosen by BIC or ICL."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.threads import map_in_threads
from umbel.methods.auto.canonical import canonical
from umbel.methods.auto.model import ClusterModel, Space
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.represent import Representation, Way
from umbel.methods.auto.search import SAMPLE_ROWS, Choice, LeftOut, Search
from umbel.methods.auto.settle import Settled
from umbel.methods.data import Data
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.floors import variance_floors
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.search import MixtureSearch, PlainSearch
from umbel.methods.mixture.starts import Starts, best_fits
from umbel.methods.screening.scales import fit_scale

_MOST_COLUMNS, _ROWS_FOR_A_CLUSTER, _RESAMPLES = 500, 50, 10
_SHORT_EM, _LONG_EM = Stopping(12, 1e-3), Stopping(30, 5e-4)
_CLEAR_GAP = 3.2  # The two halves of a Gaussian are 2.7 apart.


class TextbookSearch(Search):
    def __init__(
        self, data: Data, weights: Floats | None, options: MixtureOptions, ordered: Sequence[bool] = ()
    ) -> None:
        """`ordered` says which categories follow the ordinal model."""
        if (width := data.values.shape[1]) > _MOST_COLUMNS:
            cause = Hint("{:,} columns are too many for {method=gaussian}, which takes {}.", width, _MOST_COLUMNS)
            raise UmbelError(
                cause, remedy="Use the default method, or in Python the diagonal family of GaussianMixture."
            )
        rows = canonical(data, weights, options.seed)
        super().__init__(rows, rows.sample(max(SAMPLE_ROWS, _ROWS_FOR_A_CLUSTER * (options.k or 1))), options)
        columns = list(
            range(width if width and options.chooses_columns and not options.has_latent_classes else data.width)
        )
        raw = self.sample.columns(columns)
        space = Space(tuple(fit_scale(cells, allow_log=False) for cells in raw.values.T))
        placed = space.place(raw)[0]
        floors = variance_floors(placed.values)
        self._representation = Representation(Way.ALL, columns, space, placed, placed, floors, placed.values)
        template = Constraints(Family("VVV"), floors, raw.levels)
        if options.has_latent_classes:
            in_order = tuple(ordered[column - width] for column in rows.columns[width:].tolist())
            template = replace(template, prior_tally=1.0, ordered=in_order)
        random, plan = np.random.default_rng(options.seed), options.search
        is_one_model = bool(options.k) and len(plan.families) == 1 and not options.has_latent_classes
        self._mixtures: MixtureSearch
        if options.sets_the_run or (is_one_model and not self.is_sampled):
            self._mixtures = PlainSearch(placed, template, plan, random, options.stopping)
        else:
            self._mixtures = MixtureSearch(placed, template, plan, random)

    @property
    def resamples(self) -> int:
        return _RESAMPLES

    def choice(self, k: int | None) -> Choice:
        beginnings = self._mixtures.beginnings if isinstance(self._mixtures, PlainSearch) else None
        if not k or not (self.options.has_latent_classes or beginnings is not None):
            fit = self._mixtures.run()  # Its neighbouring sizes also give good starts for a given k.
        if k:
            fit = self._mixtures.at(k)
        gap = least_gap(fit.mixture, fit.constraints.levels)
        settled = Settled(fit.mixture, fit.constraints, np.arange(fit.mixture.size), True)
        start = beginnings[fit.constraints.family.code, fit.mixture.size] if beginnings else None
        return Choice(self._representation, settled, 0 < gap < _CLEAR_GAP, gap, [], k is not None, start)

    def left_out(self, choice: Choice) -> dict[int, LeftOut]:
        return dict.fromkeys(range(len(choice.representation.columns), self.sample.width), LeftOut.NOT_ASKED)

    def fits(self, choice: Choice) -> list[MixtureFit]:
        return list(self._mixtures.fits.values())

    def stability(self, choice: Choice, model: ClusterModel) -> Floats:
        """Each bootstrap sample is fitted from the present mixture and from new starts. The family and k stay."""
        labels, constraints, size = self.sample_labels(choice, model), choice.settled.constraints, model.mixture.size
        every = PackedRows(self._representation.data)

        def overlaps(number: int) -> Floats:
            random = np.random.default_rng([self.options.seed, number])
            data = self._representation.data.take(random.integers(len(labels), size=len(labels)))
            rows, starts = PackedRows(data), Starts(data, None, random, scale=False)
            fresh = [starts.mixture(starts.partition("k-means++", size), size, constraints) for _ in range(2)]
            short = (run_em(rows, start, constraints, _SHORT_EM, recoveries=0) for start in (model.mixture, *fresh))
            refit = run_em(rows, best_fits(short)[0].mixture, constraints, _LONG_EM, recoveries=0)
            return best_overlaps(labels, every.scores(refit.mixture).posteriors.argmax(axis=1), model.size)

        return np.asarray(np.mean(map_in_threads(overlaps, range(self.resamples)), axis=0))


def least_gap(mixture: Mixture, levels: Sequence[int]) -> float:
    """Mahalanobis' distance between the nearest two components; 0 if there is none.

    A category adds to its square what would give Gaussians the same overlap, by Bhattacharyya's measure.
    """
    if mixture.size < 2:
        return 0.0
    roots, starts = np.sqrt(mixture.shares), np.cumsum([0, *levels])[:-1]
    mixture, gaps = replace(mixture, covariances=mixture.full_covariances()), []
    for first in range(1, mixture.size):
        steps, pooled = (
            mixture.means[:first] - mixture.means[first],
            (mixture.covariances[:first] + mixture.covariances[first]) / 2,
        )
        squares = (steps * np.linalg.solve(pooled, steps[:, :, None])[:, :, 0]).sum(axis=1)
        if levels:
            overlaps = np.add.reduceat(roots[:first] * roots[first], starts, axis=1)
            squares -= 8 * np.log(overlaps.clip(1e-12, 1)).sum(axis=1)
        gaps.append(squares.min())
    return float(max(min(gaps), 1e-12) ** 0.5)
