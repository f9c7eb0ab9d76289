"""Where the passes over all rows are made: in SQL, through the kernel a batch at a time, or on Spark's executors."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.threads import using_threads
from umbel.methods.auto.model import ClusterModel, Space
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.model import Mixture, Source, Statistics
from umbel.methods.mixture.rows import Rows
from umbel.steps.mixture.in_place.inputs import Cells, Census, data_of
from umbel.steps.mixture.in_place.scoring import scored
from umbel.steps.mixture.in_place.sql_statistics import SqlSource

UNLIKE_BIT, BOUND_BIT = 1, 2
_CELLS_KEPT, _CELLS_IN_A_BLOB = 30_000_000, 2_000_000


@dataclass(frozen=True)
class Question:
    """An expression that gives each row a whole number below `size`, or NULL."""

    sql: str
    size: int


@dataclass(frozen=True)
class Workplace(ABC):
    cells: Cells
    census: Census

    @abstractmethod
    def source(self, space: Space, patterns: list[int]) -> Source: ...

    @abstractmethod
    def _tallied(self, model: ClusterModel, questions: Sequence[Question]) -> Floats:
        """The count and the weight, for each cluster from none, for each answer to each question in turn."""

    def tallies(self, model: ClusterModel, questions: Sequence[Question]) -> list[Floats]:
        """One pass. The first table is of a row's flags, and each is by count or weight, cluster, and answer."""
        starts = np.cumsum([4, *(one.size for one in questions)])[:-1]
        return np.split(self._tallied(model, questions), starts, axis=2)


class InSql(Workplace):
    def source(self, space: Space, patterns: list[int]) -> Source:
        return SqlSource(self.cells, space, self.census, patterns)

    def _tallied(self, model: ClusterModel, questions: Sequence[Question]) -> Floats:
        cells, asked = self.cells, _named(questions)
        stages, values, codes = cells.stages(asked)
        found = scored(stages, values, codes, cells.levels, model, self.census)
        starts = np.cumsum([4, *(one.size for one in questions)]).tolist()
        bits = {found.is_unlike: UNLIKE_BIT, f"{found.bound} = 1": BOUND_BIT}
        flags = " + ".join(f"CASE WHEN {test} THEN {bit} ELSE 0 END" for test, bit in bits.items())
        answers = [flags, *(f"{name} + {start}" for name, start in zip(asked, starts, strict=False))]
        (place,) = stages.add([stages.dialect.in_turn.format(", ".join(answers))])
        weight = "SUM(umbel_w)" if cells.weight else "COUNT(*)"
        terms = [
            f"COALESCE({found.cluster}, 0) AS label",
            f"{place} AS place",
            "COUNT(*) AS size",
            f"CAST({weight} AS {stages.dialect.types['number']}) AS mass",
        ]
        grouped = stages.select(terms, f"WHERE {place} IS NOT NULL GROUP BY 1, 2")
        listed = ", ".join(stages.dialect.listed.format(name) for name in ("place", "size", "mass"))
        answer = cells.query.engine.arrow(
            f"SELECT label, {listed} FROM ({grouped}) AS tallies GROUP BY label", cells.query.relations
        )
        table = np.zeros((2, model.size + 1, starts[-1]))
        for label, places, counts, masses in zip(*(column.to_pylist() for column in answer.columns), strict=True):
            table[:, label, places] = counts, masses
        return table


class Streamed(Workplace):
    """Rows that are few enough are kept, so that they travel once."""

    def source(self, space: Space, patterns: list[int]) -> Source:
        cells = self.cells

        def pieces() -> Iterator[Rows]:
            batches = cells.query.batches(cells.terms, cells.counts)
            return (Rows(*_placed(batch, len(cells.values), cells.levels, space)) for batch in batches if len(batch))

        kept = list(pieces()) if cells.query.size * len(cells.terms) <= _CELLS_KEPT else None
        return _Summed(lambda mixture: sum((_flat(rows.statistics(mixture)) for rows in kept or pieces()), np.zeros(1)))

    def _tallied(self, model: ClusterModel, questions: Sequence[Question]) -> Floats:
        tally = partial(_tally, model, self.cells.levels, [one.size for one in questions])
        return sum(map(tally, self.cells.query.batches(self.cells.terms | _named(questions))), np.zeros(1))


class OnExecutors(Workplace):
    """Each partition runs the kernel. Its rows are placed once, and cached as a few large arrays."""

    def source(self, space: Space, patterns: list[int]) -> Source:
        from umbel.lazy.servers.spark import as_blobs

        cells, spark = self.cells, self.cells.query.engine
        pack = partial(_packed_rows, len(cells.values), cells.levels, space)
        blobs = spark.cached(as_blobs(spark.frame(cells.selected(where=cells.counts)), pack))
        return _Summed(lambda mixture: _sum_on_executors(blobs, partial(_statistics_of_blobs, cells.levels, mixture)))

    def _tallied(self, model: ClusterModel, questions: Sequence[Question]) -> Floats:
        frame = self.cells.query.engine.frame(self.cells.selected(_named(questions)))
        return _sum_on_executors(frame, partial(_tally, model, self.cells.levels, [one.size for one in questions]))


@dataclass(frozen=True)
class _Summed:
    """Statistics that come as one vector, so that parts can simply be added."""

    vector_for: Callable[[Mixture], Floats]

    def statistics(self, mixture: Mixture) -> Statistics:
        vector = self.vector_for(mixture)
        likes = (mixture.weights, mixture.weights, mixture.means, mixture.covariances, mixture.shares)
        parts = np.split(vector[2:], np.cumsum([like.size for like in likes])[:-1])
        return Statistics(
            *vector[:2].tolist(), *(part.reshape(like.shape) for part, like in zip(parts, likes, strict=True))
        )


def _flat(statistics: Statistics) -> Floats:
    return np.concatenate([np.ravel(getattr(statistics, one.name)) for one in fields(statistics)])


def _named(questions: Sequence[Question]) -> dict[str, str]:
    return {f"umbel_q{place}": one.sql for place, one in enumerate(questions)}


def _placed(batch: Any, width: int, levels: tuple[int, ...], space: Space) -> tuple[Data, Floats | None]:
    data, weights = data_of(batch, width, levels)
    return space.place(data)[0], weights


def _tally(model: ClusterModel, levels: tuple[int, ...], sizes: list[int], batch: Any) -> Floats:
    if not len(batch):
        return np.zeros((2, model.size + 1, 4 + sum(sizes)))
    data, weights = data_of(batch, len(model.space.scales), levels)
    found, tables = model.label(data), []
    answers = [found.unlike * UNLIKE_BIT + (found.bound == 1) * BOUND_BIT]
    answers += [np.asarray(batch[f"umbel_q{place}"].fill_null(-1)) for place in range(len(sizes))]
    for answer, size in zip(answers, [4, *sizes], strict=True):
        places, length = (found.labels + 1) * (size + 1) + answer + 1, (model.size + 1) * (size + 1)
        counts = np.bincount(places, minlength=length)
        masses = counts if weights is None else np.bincount(places, weights, length)
        tables.append(np.reshape([counts, masses], (2, -1, size + 1))[:, :, 1:])
    return np.concatenate(tables, axis=2, dtype=float)


def _as_bytes(*arrays: Any) -> bytes:
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _packed_rows(width: int, levels: tuple[int, ...], space: Space, batches: Iterator[Any]) -> Iterator[bytes]:
    import pyarrow as pa

    def packed(waiting: list[Any]) -> bytes:
        data, weights = _placed(pa.Table.from_batches(waiting), width, levels, space)
        return _as_bytes(data.values, data.codes, np.empty(0) if weights is None else weights)

    waiting, cells = [], 0
    for batch in filter(len, batches):
        waiting.append(batch)
        if (cells := cells + len(batch) * batch.num_columns) > _CELLS_IN_A_BLOB:
            yield packed(waiting)
            waiting, cells = [], 0
    yield from map(packed, [waiting] * bool(waiting))


def _statistics_of_blobs(levels: tuple[int, ...], mixture: Mixture, batch: Any) -> Floats:
    def of(blob: Any) -> Floats:
        file = io.BytesIO(blob.as_buffer())
        values, codes, weights = (np.load(file) for _ in range(3))
        return _flat(Rows(Data(values, codes, levels), weights if len(weights) else None).statistics(mixture))

    return sum(map(of, batch.column(0)), np.zeros(1))


def _sum_in_partition(work: Callable[[Any], Floats], batches: Iterator[Any]) -> Iterator[bytes]:
    with using_threads(1), serial_blas():  # Spark gives each task one core.
        yield _as_bytes(sum(map(work, batches), np.zeros(1)))


def _sum_on_executors(frame: Any, work: Callable[[Any], Floats]) -> Floats:
    from umbel.lazy.servers.spark import as_blobs, blaming

    with blaming():
        parts = as_blobs(frame, partial(_sum_in_partition, work)).collect()
    return sum((np.load(io.BytesIO(blob)) for (blob,) in parts), np.zeros(1))
