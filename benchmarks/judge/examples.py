"""Runs the first two stages on every training table, and keeps each candidate's measures and its true score."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.judge import public, signals, tables
from umbel.columns.encoding import encode
from umbel.columns.roles import assign_roles, used_inputs
from umbel.core.errors import UmbelError
from umbel.core.threads import using_threads
from umbel.methods.auto.canonical import canonical
from umbel.methods.auto.pool import pool_of
from umbel.methods.auto.propose import Proposals
from umbel.methods.auto.represent import represent, screen
from umbel.methods.compiling import serial_blas
from umbel.methods.mixture.search import SearchOptions
from umbel.steps.options import read

COLLECTIONS = {
    **{battery: partial(public.shapes, battery) for battery in ("fcps", "graves", "sipu")},
    "labelled": public.labelled,
    "digits": public.wide,
    "classics": public.classics,
    "others": public.others,
}
_CREDIT = ("australian", "crx", "credit")  # One table in three forms.
# For each collection that is scored, what its judge must not be fitted on.
HELD_OUT = {
    "shapes": lambda example: example.collection in ("fcps", "graves", "sipu"),
    "labelled": lambda example: example.collection == "labelled" or example.source in _CREDIT,
    "classics": lambda example: (
        example.collection in ("classics", "digits") or example.source in (*_CREDIT, "fac", "mor")
    ),
}
# Further generators, and how many tables each makes for one of the main generator's.
FURTHER = {
    "records": (tables.records, 1 / 4),
    "lures": (tables.lures, 1 / 6),
    "effects": (tables.effects, 2 / 7),
    "shapes": (tables.shapes, 1 / 5),
    "signals": (signals.signals, 1 / 14),
}
VARIANTS = {"labelled": 24, "digits": 30, "classics": 24, "others": 20}  # of each table; a set of shapes has 8


@dataclass
class Example:
    collection: str  # a generated table's kind, or a public one's collection
    source: str  # the public table that it is, or is a part of
    is_whole: bool
    true_k: int
    names: list[str]
    measures: np.ndarray  # candidate, measure
    ks: np.ndarray
    agreement: np.ndarray
    scores: np.ndarray  # each candidate's adjusted Rand index
    recalls: np.ndarray  # the share of the pairs in a true cluster that it keeps together
    matches: np.ndarray  # the mean Jaccard index of its clusters or of the true ones, which sees a small one too


def _compared(candidate, truth):
    cells = candidate.labels * (width := truth.max() + 2) + truth + 1
    table = np.bincount(cells, minlength=candidate.k * width).reshape(-1, width)[:, 1:] * 1.0
    table = table[:, table.any(axis=0)]
    ours, theirs = table.sum(axis=1), table.sum(axis=0)
    both, own, true, every = ((counts * (counts - 1)).sum() for counts in (table, ours, theirs, table.sum()))
    chance, overlaps = own * true / every, table / (ours[:, None] + theirs - table)
    index = (both - chance) / ((own + true) / 2 - chance + 1e-9)
    return index, both / true, min(overlaps.max(axis=0).mean(), overlaps.max(axis=1).mean())


def example_of(collection, source, is_whole, frame, truths):
    table = read(frame, {})
    try:
        data = encode(table, used_inputs(assign_roles(table, None, [], None, None))).data
    except UmbelError:  # Such as a few rows whose only column looks like an id.
        return None
    with using_threads(1), serial_blas():
        rows = canonical(data, None, 0)
        sample = rows.data.take(chosen := rows.sample(4000))
        screening = screen(sample)
        pool = pool_of(
            screening.free(sample), [Proposals(own, SearchOptions()) for own in represent(sample, screening)]
        )
    truths = [truth[rows.rows[chosen]] for truth in truths]
    compared = [[_compared(candidate, truth) for truth in truths] for candidate in pool.candidates]
    scores, recalls, matches = np.max(compared, axis=1).T
    measures, ks = (
        np.column_stack(list(pool.measures.values())),
        np.array([candidate.k for candidate in pool.candidates]),
    )
    true_k = len(np.unique(truths[0][truths[0] >= 0]))
    parts = measures.astype(np.float32), ks, pool.agreement.astype(np.float16), scores, recalls, matches
    return Example(collection, source, is_whole, true_k, list(pool.measures), *parts)


@cache
def _public():
    return {(collection, name): task for collection, load in COLLECTIONS.items() for name, task in load()}


def _cached(folder, job):
    path = folder / f"{'-'.join(map(str, job))}.pickle"
    if not path.exists():
        collection, name, seed = job
        if collection == "generated":
            kind, frame, labels = tables.table(seed)
            example = example_of(kind, "", False, frame, [labels])
        elif collection in FURTHER:
            frame, labels = FURTHER[collection][0](seed)
            example = example_of(collection, "", False, frame, [labels])
        elif seed:
            example = example_of(collection, name, False, *tables.variant(seed, *_public()[collection, name]))
        else:
            example = example_of(collection, name, True, *_public()[collection, name])
        path.write_bytes(pickle.dumps(example))
    return pickle.loads(path.read_bytes())


def examples(folder: Path, generated: int) -> list[Example]:
    """Those already in the folder are not made again."""
    jobs = [("generated", "", seed) for seed in range(generated)]
    jobs += [(name, "", seed) for name, (_, share) in FURTHER.items() for seed in range(int(generated * share))]
    for number, (collection, name) in enumerate(_public()):
        seeds = [0, *range(100 * number + 1, 100 * number + 1 + VARIANTS.get(collection, 8))]
        jobs += [(collection, name, seed) for seed in seeds]
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as processes:
        return list(filter(None, processes.map(partial(_cached, folder), jobs, chunksize=8)))
