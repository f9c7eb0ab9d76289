"""All the candidates for a sample, with their measures: alone, and beside each other's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_columns
from umbel.methods.auto import measures
from umbel.methods.auto.measures import Measures, Partitions
from umbel.methods.auto.propose import Candidate, Proposals, Source
from umbel.methods.auto.represent import Way
from umbel.methods.compiling import compiled, variable
from umbel.methods.data import Data

_ROWS_FOR_AGREEMENT = 600
_NESTED = 0.85
COST_OF_A_ROW = 40  # in those of a plain column, for deciding whether threads would pay
# Each of these is also given beside the best of all candidates, and beside the best finer and coarser one.
_COMPARED = (
    "neck",
    "saddle",
    "sparse border",
    "eigengap",
    "full gain",
    "tied gain",
    "valley evidence",
    "gap",
    "silhouette",
    "modularity",
    "mixture gain",
    "mean column",
)


@dataclass(frozen=True)
class Pool:
    candidates: list[Candidate]
    measures: Measures
    agreement: Floats  # the adjusted Rand index of each pair
    proposals: list[Proposals]


def pool_of(sample: Data, proposals: list[Proposals], rivals: Sequence[Ints] = ()) -> Pool:
    """`sample` has every column that is free to form clusters. The `rivals` join every representation's candidates."""
    offers = map_columns(lambda own: _measured(own, rivals), proposals, COST_OF_A_ROW * len(sample))
    candidates = [candidate for offered, _ in offers for candidate in offered]
    measured = {name: np.concatenate([own[name] for _, own in offers]) for name in offers[0][1]}
    partitions = Partitions.of([candidate.labels for candidate in candidates])
    measured |= measures.of_sizes(partitions) | measures.of_columns(partitions, sample)
    measured["share of columns"] = np.exp(measured["columns"]) / sample.width
    agreement, within = _agreements([candidate.labels for candidate in candidates])
    return Pool(candidates, measured | _beside_others(candidates, measured, agreement, within), agreement, proposals)


def _measured(proposals: Proposals, rivals: Sequence[Ints]) -> tuple[list[Candidate], Measures]:
    representation = proposals.representation
    candidates = [*proposals.candidates, *(proposals.candidate(Source.SPECTRAL, labels) for labels in rivals)]
    partitions = Partitions.of([candidate.labels for candidate in candidates])
    measured = measures.of_graph(partitions, representation, proposals.spectrum[0])
    measured |= measures.of_geometry(partitions, representation) | _of_mixtures(proposals, candidates)
    shared = measures.of_representation(representation) | {way.value: representation.way == way for way in Way}
    measured |= {name: np.full(len(candidates), float(value)) for name, value in shared.items()}
    measured |= {source.value: np.array([source in own.sources for own in candidates], float) for source in Source}
    return candidates, measured


def _of_mixtures(proposals: Proposals, candidates: Sequence[Candidate]) -> Measures:
    """What the mixtures' criterion says of each candidate's k, and of its own fit if it has one. All are per row."""
    scores: dict[int, float] = {}
    for (_, size), fit in proposals.fits.items():
        scores[size] = min(scores.get(size, np.inf), (fit.bic + fit.collapsed * fit.total_weight) / fit.total_weight)
    scores = scores or {1: 0.0}
    best, last = min(scores, key=scores.__getitem__), max(scores)

    def at(shift: int) -> Floats:
        return np.array([scores.get(candidate.k + shift, scores[last]) for candidate in candidates])

    fits = [candidate.fit for candidate in candidates]
    own = np.array([fit.bic / fit.total_weight if fit else scores[best] for fit in fits])
    return {
        "mixture gain": np.arcsinh(10 * (scores[1] - at(0))),
        "best mixture gain": np.full(len(fits), np.arcsinh(10 * (scores[1] - scores[best]))),
        "mixture behind": np.arcsinh(20 * (at(0) - scores[best])),
        "last component's gain": np.arcsinh(20 * (at(-1) - at(0))),
        "next component's gain": np.arcsinh(20 * (at(0) - at(1))),
        "k against the mixture's": np.log([candidate.k / best for candidate in candidates]),
        "own fit behind": np.arcsinh(20 * (own - scores[best])),
        "own doubt": np.array([fit.doubt / fit.total_weight if fit else 0.0 for fit in fits]),
        "own family is diagonal": np.array([bool(fit and fit.mixture.diagonal) for fit in fits], float),
    }


def agreement_between(first: Sequence[Ints], second: Sequence[Ints]) -> Floats:
    """The adjusted Rand index of each partition in one list with each in another."""
    return _agreements([*first, *second], len(first))[0][: len(first), len(first) :]


def _agreements(labelings: Sequence[Ints], apart: int = 0) -> tuple[Floats, Floats]:
    """The adjusted Rand index; and the share of the pairs in a column's clusters that are together in the row's.

    With `apart`, only the pairs of one before that place and one after it are right.
    """
    some = np.array([labels[:_ROWS_FOR_AGREEMENT] for labels in labelings], np.uint8)
    together = np.zeros((len(some),) * 2)
    _count_pairs(some, apart, np.zeros((256, 256), np.int32), together)
    own = together.diagonal()
    chance = np.outer(own, own) / max(some.shape[1] * (some.shape[1] - 1) / 2, 1)
    return (together - chance + 1e-9) / (np.add.outer(own, own) / 2 - chance + 1e-9), together / np.maximum(own, 1)


@compiled
def _count_pairs(labelings: Ints, apart: int, table: Ints, together: Floats) -> None:
    """The pairs of rows that share a cluster in both of two partitions."""
    for first in range(len(labelings)):
        rows, most = labelings[first], 0
        for label in rows:
            most = max(most, variable(label))
        for second in range(first + 1):
            if apart and second != first and not second < apart <= first:
                continue
            columns, widest, pairs = labelings[second], 0, 0
            for row in range(len(rows)):
                table[rows[row], columns[row]] += 1
                widest = max(widest, variable(columns[row]))
            for down in range(most + 1):
                for across in range(widest + 1):
                    pairs += table[down, across] * (table[down, across] - 1) // 2
                    table[down, across] = 0
            together[first, second] = together[second, first] = pairs


def _beside_others(candidates: Sequence[Candidate], measured: Measures, agreement: Floats, within: Floats) -> Measures:
    ks = np.array([candidate.k for candidate in candidates])
    ways = np.array([id(candidate.representation) for candidate in candidates])
    is_same_way, is_other = ways[:, None] == ways, ~np.eye(len(ks), dtype=bool)
    is_finer = (within > _NESTED) & (ks > ks[:, None]) & (agreement < 1 - 1e-6) & is_same_way
    beside = {
        f"agreement with {source}": np.where(measured[source] * is_other > 0, agreement, 0).max(axis=1)
        for source in Source
    }
    beside |= {
        source: np.maximum(beside[source], measured[source.removeprefix("agreement with ")]) for source in beside
    }
    beside["agreement with other ways"] = np.where(is_same_way, 0, agreement).max(axis=1) + is_same_way.all(axis=1)
    beside["mean agreement"] = agreement.mean(axis=1)
    beside["agreement at its k"] = (agreement * (ks[:, None] == ks)).sum(axis=1) / (ks[:, None] == ks).sum(axis=1)
    beside["has a finer"], beside["has a coarser"] = is_finer.any(axis=1) * 1.0, is_finer.any(axis=0) * 1.0
    for name in _COMPARED:
        values = measured[name]
        beside[f"{name}, beside the best"] = values - values.max()
        for title, is_compared in (("finer", is_finer), ("coarser", is_finer.T)):
            best = np.where(is_compared, values, -np.inf).max(axis=1)
            beside[f"{name}, beside the {title}"] = np.where(np.isfinite(best), values - best, 0.0)
    return beside
