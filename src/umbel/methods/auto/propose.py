"""The second stage: each family of methods offers partitions of a representation, over a range of k."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.represent import Representation, Way
from umbel.methods.data import Data
from umbel.methods.decomposition import MOST_AXES
from umbel.methods.graphs import CommunityLevels, affinities
from umbel.methods.hierarchy.genie import genie_order
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.kmeans import fit_k_means, lloyd
from umbel.methods.labels import cluster_means, without_gaps
from umbel.methods.leiden import contracted, leiden
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em, split
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.search import SearchOptions
from umbel.methods.mixture.starts import Starts, best_fits, kinds_of_start
from umbel.methods.neighbours.search import flattened, k_nearest
from umbel.methods.neighbours.spanning import SpanningTree, spanning_tree

USUAL_KS, MOST_CLUSTERS = range(2, 11), 200
DEGREES = 8.0
_ROWS_FOR_WARD, _ROWS_FOR_MIXTURES, _ROWS_FOR_A_CLUSTER = 1200, 1500, 5
_FINE_RESOLUTION, _GINIS = 8.0, (0.3, 0.6)
_GLIMPSE, _SHORT_EM = Stopping(2, 0.0), Stopping(15, 1e-3)
_PATIENCE, _MOST_FOR_WHITENING = 2, 6
_LEADING_FAMILIES = ("VVV", "EEE", "VVI")
_LEAST_ROWS, _LEAST_ROWS_FOR_NOISE, _RANGE_BITS = 6, 20, 4


class Source(StrEnum):
    K_MEANS = "k-means"
    MIXTURE = "mixture"
    MERGED = "merged mixture"
    GENIE = "Genie"
    SINGLE = "single linkage"
    PEAKS = "density peaks"
    LEIDEN = "Leiden"
    SPECTRAL = "spectral"


@dataclass(frozen=True)
class Candidate:
    representation: Representation
    sources: frozenset[Source]  # the families that offered this very partition
    labels: Ints  # from 0, without gaps
    k: int
    fit: MixtureFit | None = None  # if it is a mixture's


class Proposals:
    """The families share one graph of neighbours."""

    def __init__(self, representation: Representation, search: SearchOptions, extra_k: int | None = None) -> None:
        """With `extra_k` it offers that k alone."""
        self.representation, self._points, self._search = representation, representation.points, search
        self._size = len(self._points)
        self._most = max(min(MOST_CLUSTERS, self._size // _ROWS_FOR_A_CLUSTER), extra_k or 2)
        self._is_open = extra_k is None  # It may look for a large k of its own.
        self._ks = [k for k in USUAL_KS if k <= max(self._size // 2, 2)] if extra_k is None else [extra_k]
        self.fits: dict[tuple[str, int], MixtureFit] = {}
        self._starts: dict[int, list[Ints]] = {}

    @cached_property
    def candidates(self) -> list[Candidate]:
        distinct: dict[bytes, Candidate] = {}
        for candidate in self._offers():
            firsts = np.unique(candidate.labels, return_index=True)[1]
            key = firsts[candidate.labels].tobytes()
            if earlier := distinct.get(key):
                candidate = replace(earlier if earlier.fit else candidate, sources=earlier.sources | candidate.sources)
            distinct[key] = candidate
        return [candidate for candidate in distinct.values() if candidate.k > 1]

    def without_mixtures(self) -> list[Candidate]:
        offers = [self.candidate(*offer) for offer in (*self._by_spanning_trees(), *self._by_communities())]
        ks = {*self._ks, *(offer.k for offer in offers if offer.k > USUAL_KS[-1] and self._is_open)}
        return offers + [self.candidate(*offer) for offer in self._by_centres(sorted(ks))]

    def _offers(self) -> Iterator[Candidate]:
        for candidate in self.without_mixtures():
            yield candidate
            if candidate.sources & {Source.K_MEANS, Source.LEIDEN}:
                self._starts.setdefault(candidate.k, []).append(candidate.labels)
        if self.representation.way != Way.ROUNDED:  # A mixture would be the same as without the stretching.
            yield from self._by_mixtures()

    def candidate(self, source: Source, labels: Ints) -> Candidate:
        labels = without_gaps(labels)
        return Candidate(self.representation, frozenset([source]), labels, int(labels.max()) + 1)

    def _with_widest_gap(self, strengths: Floats, count: int = 1) -> list[int]:
        """The usual ks, and the large ones after which the splits weaken most. `strengths` start with that of k=2."""
        strengths = np.maximum(strengths[: self._most], 1e-9)
        drops = (strengths[:-1] / strengths[1:])[USUAL_KS[-1] - 1 :]
        large = np.argsort(-drops, kind="stable")[: count * self._is_open] + USUAL_KS[-1] + 1
        return [k for k in (*self._ks, *large.tolist()) if k <= len(strengths) + 1]

    def _by_centres(self, ks: Sequence[int]) -> Iterator[tuple[Source, Ints]]:
        """k-means starts from Ward's clusters, which is steadier than random starts and as good for a large k."""
        some = self._points[: max(_ROWS_FOR_WARD, 3 * max(ks))]
        tree = Tree(hierarchy.ward(some), "ward", "euclidean")
        ks = sorted({*ks, *self._with_widest_gap(tree.matrix[::-1, 2], 2)})
        nearest = k_nearest(some, self._points, 1)[1][:, 0] if len(some) < self._size else np.arange(self._size)
        for k, labels in zip(ks, tree.cuts_of(nearest, ks), strict=True):
            fit = lloyd(self._points, cluster_means(self._points, labels), None, 20, 1e-3)
            if k <= USUAL_KS[-1]:
                other = fit_k_means(self._points, k, np.random.default_rng(k), 1, None, 20, 1e-3)
                fit = other if other.between > fit.between * (1 + 1e-9) else fit
            yield Source.K_MEANS, fit.labels

    def _by_spanning_trees(self) -> Iterator[tuple[Source, Ints]]:
        neighbours, every = self.representation.neighbours, np.arange(self._size)
        plain, cores = spanning_tree(neighbours), neighbours.unrooted[:, -1]
        for gini in _GINIS:
            tree = Tree(genie_order(plain, gini).linkage(), "single", "euclidean")
            yield from ((Source.GENIE, labels) for labels in tree.cuts_of(every, self._ks))
        dense = spanning_tree(replace(neighbours, cores=cores))
        for source, edges, radii in ((Source.SINGLE, plain, None), (Source.PEAKS, dense, np.sqrt(cores))):
            strengths = _prominences(edges, radii)
            order = np.argsort(strengths, kind="stable")
            tree = Tree(SpanningTree(edges.ends[order], strengths[order]).linkage(), "single", "euclidean")
            yield from ((source, labels) for labels in tree.cuts_of(every, self._with_widest_gap(tree.matrix[::-1, 2])))

    @cached_property
    def _graph(self) -> sparse.csr_array:
        return affinities(self.representation.neighbours)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats, Ints]:
        """Of the graph of small communities: the Laplacian's eigenvalues and vectors; and each row's community."""
        parts = np.arange(self._size) if self._size <= 80 else leiden(self._graph, _FINE_RESOLUTION, 0, passes=1)
        links = contracted(self._graph, parts).toarray()
        roots = np.sqrt(degrees := links.sum(axis=1))
        # Faint links between near communities order the pieces of a graph that is not connected.
        centres = cluster_means(self._points, parts)
        faint = 1e-6 * np.outer(roots, roots) / (1 + np.square(centres[:, None] - centres).sum(axis=2)) / len(links)
        values, vectors = np.linalg.eigh(
            (np.diag(degrees + faint.sum(axis=1)) - links - faint) / np.outer(roots, roots)
        )
        return values, vectors, parts

    def _by_communities(self) -> Iterator[tuple[Source, Ints]]:
        levels = CommunityLevels(self._graph, self._points, 2 if self._is_open else min(self._ks[0], self._size), 0)
        scores = levels.scores()
        large = sorted((k for k in scores if USUAL_KS[-1] < k <= self._most), key=lambda k: -scores[k])
        for k in sorted({*self._ks, *large[: 2 * self._is_open]}):
            if k <= levels.most:
                yield Source.LEIDEN, levels.labels(k)
        values, vectors, parts = self.spectrum
        for k in self._with_widest_gap(1 / (values[1:] + 0.01)):
            places = flattened(vectors[:, :k], "cosine")
            yield (
                Source.SPECTRAL,
                lloyd(places, places[_far_apart(places, k)], 1.0 * np.bincount(parts), 10).labels[parts],
            )

    def _by_mixtures(self) -> Iterator[Candidate]:
        """Each family of covariance takes the best of a few starts, among them the family's before it."""
        some = self.representation.loose.take(slice(_ROWS_FOR_MIXTURES))
        rows, starts = PackedRows(some), Starts(some, None, np.random.default_rng(0), scale=False)
        every, template = PackedRows(self.representation.data), constraints_for(self.representation)
        families = _families(self._search.families, some.values.shape[1], len(some))
        for k in [1, *self._ks]:
            partitions = [labels[: len(some)] for labels in self._starts.get(k, [np.zeros(len(some), np.intp)])]
            partitions += [starts.partition(kind, k) for kind in self._further_starts(k)]
            for code in families:
                constraints = replace(template, family=Family(code))
                mixtures = [starts.mixture(labels, k, constraints) for labels in partitions] + self._grown(code, k)
                glimpse = best_fits(run_em(rows, start, constraints, _GLIMPSE, recoveries=0) for start in mixtures)[0]
                self.fits[code, k] = fit = run_em(rows, glimpse.mixture, constraints, _SHORT_EM, recoveries=0)
                labels = every.scores(fit.mixture).posteriors.argmax(axis=1)
                partitions = [partitions[0], labels[: len(some)]]
                if k > 1 and np.bincount(labels, minlength=k).all():
                    yield replace(self.candidate(Source.MIXTURE, labels), fit=fit)
            best = min(self.fits.values(), key=self.score)
            if self._is_open and k >= best.mixture.size + _PATIENCE:
                break
        yield from self._merged(best, every.scores(best.mixture).posteriors)

    def _further_starts(self, k: int) -> list[str]:
        """Other families' partitions serve as the first three starts."""
        kind, count = self._search.start_kind, max(self._search.starts - 3, 1)
        if k == 1 or (kind == "mixed" and count == 1 and k > _MOST_FOR_WHITENING):
            return []
        return ["whitened", *kinds_of_start(kind, count - 1)] if kind == "mixed" else kinds_of_start(kind, count)

    def _grown(self, code: str, k: int) -> list[Mixture]:
        """The mixture of one component fewer, with its broadest split in two."""
        if not (smaller := self.fits.get((code, k - 1))) or not smaller.mixture.means.shape[1]:
            return []
        return [
            split(smaller.mixture, int((smaller.mixture.weights * smaller.mixture.variances().sum(axis=1)).argmax()))
        ]

    def score(self, fit: MixtureFit) -> float:
        """Lower is better."""
        return (fit.icl if self._search.criterion == "icl" else fit.bic) + 1e9 * fit.collapsed

    def _merged(self, fit: MixtureFit, posteriors: Floats) -> Iterator[Candidate]:
        """The components that share most rows join first."""
        if (size := fit.mixture.size) < 3 or not self._is_open:
            return
        overlaps = posteriors.T @ posteriors + 1e-300
        overlaps /= np.minimum.outer(overlaps.sum(axis=1), overlaps.sum(axis=1))
        tree = Tree(
            hierarchy.single(-np.log(overlaps[np.triu_indices(size, 1)].clip(1e-300, 1))), "single", "euclidean"
        )
        for clusters in tree.cuts_of(np.arange(size), range(2, size)):
            labels = (posteriors @ np.eye(clusters.max() + 1)[clusters]).argmax(axis=1)
            if np.bincount(labels, minlength=clusters.max() + 1).all():
                yield replace(self.candidate(Source.MERGED, labels), fit=fit)


def _prominences(edges: SpanningTree, radii: Floats | None) -> Floats:
    """How much each edge deserves to be cut: by the rows on its smaller side, and by its length.

    With core radii, the length counts against the radius at the lower of the two peaks that it joins.
    """
    matrix, size = edges.linkage(), len(edges.lengths) + 1
    sides = matrix[:, :2].astype(np.intp)
    smaller = np.append(np.ones(size), matrix[:, 3])[sides].min(axis=1)
    if radii is None:
        return np.asarray(edges.lengths * np.minimum((smaller - 1) / 3, 1) * smaller**0.2)
    peaks = radii.tolist()
    for first, second in sides.tolist():
        peaks.append(min(peaks[first], peaks[second]))
    return np.asarray(np.log(edges.lengths / np.array(peaks)[sides].max(axis=1)) * np.log(smaller))


def _far_apart(places: Floats, count: int) -> list[int]:
    """Of unit vectors, each next is the one least like those before."""
    chosen, likeness = [0], places @ places[0]
    for _ in range(count - 1):
        chosen.append(int(likeness.round(6).argmin()))
        likeness = np.maximum(likeness, places @ places[chosen[-1]])
    return chosen


def _families(allowed: Sequence[str], columns: int, rows: int) -> list[str]:
    leading = [code for code in _LEADING_FAMILIES if code in allowed] or list(allowed[:3])
    if columns < 2:
        return leading[:1]
    if columns > MOST_AXES:
        return leading[1:2] or leading
    return leading if rows > 10 * columns else leading[1:] or leading


def constraints_for(representation: Representation) -> Constraints:
    data = representation.data
    return Constraints(
        Family("VVV"),
        representation.floors,
        data.levels,
        DEGREES,
        prior_rows=1.0,
        prior_tally=1.0,
        least_rows=min(_LEAST_ROWS, len(data) / 20),
        background=_noise(data),
    )


def _noise(data: Data) -> Mixture | None:
    """One broad component over the whole range of the rows, which takes the outliers."""
    if not data.values.shape[1] or len(data) < _LEAST_ROWS_FOR_NOISE:
        return None
    values = np.nan_to_num(data.values)
    low, high = values.min(axis=0), values.max(axis=0)
    # A model keeps this component, and the exact ends would be single rows' values.
    step = 2.0 ** np.ceil(np.log2(np.maximum(high - low, 1.0)) - _RANGE_BITS + 1e-6)
    low, high = np.round(low / step + 1e-6) * step, np.round(high / step - 1e-6) * step
    variances: Floats = np.maximum(0.4 * (high - low), 1.0) ** 2
    tallies = data.indicators().sum(axis=0) + 1.0
    shares = [part / part.sum() for part in np.split(tallies, np.cumsum(data.levels, dtype=int))[:-1]]
    return Mixture(np.array([0.02]), ((low + high) / 2)[None], variances[None], np.concatenate([[], *shares])[None])
