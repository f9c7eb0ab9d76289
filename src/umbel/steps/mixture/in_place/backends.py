"""Where the passes over all rows are made: in SQL, through the kernel a batch at a time, or on Spark's executors."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Floats
from umbel.core.threads import using_threads
from umbel.lazy.sql import ROW
from umbel.methods.auto.model import ClusterModel, Space
from umbel.methods.auto.small_groups import farthest_rows
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.model import Mixture, Statistics, StatisticsSource
from umbel.methods.mixture.rows import PackedRows
from umbel.steps.mixture.in_place.scoring import scored
from umbel.steps.mixture.in_place.sql_columns import ColumnStats, SqlColumns, data_of
from umbel.steps.mixture.in_place.sql_statistics import SqlSource

UNLIKE_BIT, BOUND_BIT = 1, 2
DISTANCE = "umbel_distance"
_CELLS_KEPT, _CELLS_IN_A_BLOB = 30_000_000, 250_000


@dataclass(frozen=True)
class BinExpression:
    """An expression that gives each row a whole number below `size`, or NULL."""

    sql: str
    size: int


@dataclass(frozen=True)
class Backend(ABC):
    manner: ClassVar[str]  # how a note says that the passes were made
    columns: SqlColumns
    stats: ColumnStats

    @abstractmethod
    def source(self, space: Space, patterns: list[int]) -> StatisticsSource: ...

    @abstractmethod
    def _count(self, model: ClusterModel, binnings: Sequence[BinExpression]) -> Floats:
        """The count and the weight, for each cluster from none, for each bin of each binning in turn."""

    @abstractmethod
    def farthest(self, model: ClusterModel, count: int) -> Any:
        """So many rows that lie farthest from every component: the columns' terms, their keys, and `DISTANCE`."""

    def tallies(self, model: ClusterModel, binnings: Sequence[BinExpression]) -> list[Floats]:
        """One pass. The first table is of a row's flags, and each is by count or weight, cluster, and bin."""
        starts = np.cumsum([4, *(binning.size for binning in binnings)])[:-1]
        return np.split(self._count(model, binnings), starts, axis=2)


class SqlBackend(Backend):
    manner = "by aggregate queries"

    def source(self, space: Space, patterns: list[int]) -> StatisticsSource:
        return SqlSource(self.columns, space, self.stats, patterns)

    def _count(self, model: ClusterModel, binnings: Sequence[BinExpression]) -> Floats:
        columns, named = self.columns, _named(binnings)
        chain, values, codes = columns.chain(named)
        labelled = scored(chain, values, codes, columns.levels, model, self.stats)
        starts = np.cumsum([4, *(binning.size for binning in binnings)]).tolist()
        bits = {labelled.is_unlike: UNLIKE_BIT, f"{labelled.bound} = 1": BOUND_BIT}
        flags = " + ".join(f"CASE WHEN {test} THEN {bit} ELSE 0 END" for test, bit in bits.items())
        bins = [flags, *(f"{name} + {start}" for name, start in zip(named, starts, strict=False))]
        (place,) = chain.add([chain.dialect.in_turn.format(", ".join(bins))])
        weight = "SUM(umbel_w)" if columns.weight else "COUNT(*)"
        terms = [
            f"COALESCE({labelled.cluster}, 0) AS label",
            f"{place} AS place",
            "COUNT(*) AS size",
            f"CAST({weight} AS {chain.dialect.types['number']}) AS mass",
        ]
        grouped = chain.select(terms, f"WHERE {place} IS NOT NULL GROUP BY 1, 2")
        listed = ", ".join(chain.dialect.listed.format(name) for name in ("place", "size", "mass"))
        text = f"SELECT label, {listed} FROM ({grouped}) AS tallies GROUP BY label"
        answer = columns.query.engine.arrow(text, columns.query.relations)
        table = np.zeros((2, model.size + 1, starts[-1]))
        for label, places, counts, masses in zip(*(column.to_pylist() for column in answer.columns), strict=True):
            table[:, label, places] = counts, masses
        return table

    def farthest(self, model: ClusterModel, count: int) -> Any:
        columns = self.columns
        chain, values, codes = columns.chain({ROW: ROW}, columns.takes_part)
        distance = scored(chain, values, codes, columns.levels, model, self.stats).distance
        ending = f"ORDER BY {distance} DESC, {ROW} LIMIT {count}"
        text = chain.select([*columns.terms, ROW, f"{distance} AS {DISTANCE}"], ending)
        return columns.query.engine.arrow(text, columns.query.relations)


class StreamingBackend(Backend):
    """Rows that are few enough are kept, so that they travel once."""

    manner = "a batch at a time"

    def source(self, space: Space, patterns: list[int]) -> StatisticsSource:
        columns, width = self.columns, len(self.columns.values)

        def pieces() -> Iterator[PackedRows]:
            batches = filter(len, columns.query.batches(columns.terms, columns.takes_part))
            return (PackedRows(*_transformed(batch, width, columns.levels, space)) for batch in batches)

        kept = list(pieces()) if columns.query.size * len(columns.terms) <= _CELLS_KEPT else None
        return _AdditiveSource(lambda mixture: _sum(_flat(rows.statistics(mixture)) for rows in kept or pieces()))

    def _count(self, model: ClusterModel, binnings: Sequence[BinExpression]) -> Floats:
        batches = self.columns.query.batches(self.columns.terms | _named(binnings))
        return _sum(map(partial(_count_batch, model, binnings, self.columns.levels), batches))

    def farthest(self, model: ClusterModel, count: int) -> Any:
        columns = self.columns
        batches = columns.query.batches(columns.terms | {ROW: ROW}, columns.takes_part)
        return _farthest_in(model, columns.levels, count, batches)


class SparkBackend(Backend):
    """Each partition runs the kernel. Its rows are placed once, and cached as arrays."""

    manner = "on the executors"

    def source(self, space: Space, patterns: list[int]) -> StatisticsSource:
        from umbel.lazy.servers.spark import as_blobs

        columns, spark = self.columns, self.columns.query.engine
        pack = partial(_packed_rows, len(columns.values), columns.levels, space)
        blobs = spark.cached(as_blobs(spark.frame(columns.selected(where=columns.takes_part)), pack))
        statistics = partial(_statistics_of_blobs, columns.levels)
        return _AdditiveSource(lambda mixture: _sum_on_executors(blobs, partial(statistics, mixture)))

    def _count(self, model: ClusterModel, binnings: Sequence[BinExpression]) -> Floats:
        frame = self.columns.query.engine.frame(self.columns.selected(_named(binnings)))
        return _sum_on_executors(frame, partial(_count_batch, model, binnings, self.columns.levels))

    def farthest(self, model: ClusterModel, count: int) -> Any:
        from umbel.lazy.servers.spark import as_blobs, translating_errors

        columns = self.columns
        frame = columns.query.engine.frame(columns.selected({ROW: ROW}, columns.takes_part))
        with translating_errors():
            parts = as_blobs(frame, partial(_farthest_in_partition, model, columns.levels, count)).toLocalIterator()
            return reduce(partial(_joined_tails, count), (pa.ipc.open_stream(blob).read_all() for (blob,) in parts))


@dataclass(frozen=True)
class _AdditiveSource:
    """Statistics that come as one vector, so that parts can simply be added."""

    vector_for: Callable[[Mixture], Floats]

    def statistics(self, mixture: Mixture) -> Statistics:
        vector = self.vector_for(mixture)
        likes = (mixture.weights, mixture.weights, mixture.means, mixture.covariances, mixture.shares)
        parts = np.split(vector[2:], np.cumsum([like.size for like in likes])[:-1])
        arrays = (part.reshape(like.shape) for part, like in zip(parts, likes, strict=True))
        return Statistics(*vector[:2].tolist(), *arrays)


def _sum(parts: Iterable[Floats]) -> Floats:
    return sum(parts, np.zeros(1))


def _flat(statistics: Statistics) -> Floats:
    return np.concatenate([np.ravel(getattr(statistics, field.name)) for field in fields(statistics)])


def _named(binnings: Sequence[BinExpression]) -> dict[str, str]:
    return {f"umbel_q{place}": binning.sql for place, binning in enumerate(binnings)}


def _transformed(batch: Any, width: int, levels: tuple[int, ...], space: Space) -> tuple[Data, Floats | None]:
    data, weights = data_of(batch, width, levels)
    return space.place(data)[0], weights


def _count_batch(model: ClusterModel, binnings: Sequence[BinExpression], levels: tuple[int, ...], batch: Any) -> Floats:
    sizes = [binning.size for binning in binnings]
    if not len(batch):
        return np.zeros((2, model.size + 1, 4 + sum(sizes)))
    data, weights = data_of(batch, len(model.space.scales), levels)
    labelled, tables = model.label(data), []
    columns = [labelled.unlike * UNLIKE_BIT + (labelled.bound == 1) * BOUND_BIT]
    columns += [np.asarray(batch[f"umbel_q{place}"].fill_null(-1)) for place in range(len(sizes))]
    for bins, size in zip(columns, [4, *sizes], strict=True):
        places, length = (labelled.labels + 1) * (size + 1) + bins + 1, (model.size + 1) * (size + 1)
        counts = np.bincount(places, minlength=length)
        masses = counts if weights is None else np.bincount(places, weights, length)
        tables.append(np.reshape([counts, masses], (2, -1, size + 1))[:, :, 1:])
    return np.concatenate(tables, axis=2, dtype=float)


def _farthest_in(model: ClusterModel, levels: tuple[int, ...], count: int, batches: Iterable[Any]) -> Any:
    """None if there are no rows."""
    tail = None
    for batch in filter(len, batches):
        distances = model.label(data_of(batch, len(model.space.scales), levels)[0]).distances
        tail = _joined_tails(count, tail, pa.table(batch).append_column(DISTANCE, pa.array(distances)))
    return tail


def _joined_tails(count: int, tail: Any, more: Any) -> Any:
    rows = more if tail is None else pa.concat_tables([tail, more])
    return rows.take(farthest_rows(np.asarray(rows[DISTANCE]), count))


def _farthest_in_partition(
    model: ClusterModel, levels: tuple[int, ...], count: int, batches: Iterator[Any]
) -> Iterator[bytes]:
    from umbel.lazy.servers.spark import packed

    with using_threads(1), serial_blas():
        tail = _farthest_in(model, levels, count, batches)
    if tail is not None:
        yield packed(tail)


def _as_bytes(*arrays: np.ndarray) -> bytes:
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _packed_rows(width: int, levels: tuple[int, ...], space: Space, batches: Iterator[Any]) -> Iterator[bytes]:
    def packed(waiting: list[Any]) -> bytes:
        data, weights = _transformed(pa.Table.from_batches(waiting), width, levels, space)
        return _as_bytes(data.values, data.codes, np.empty(0) if weights is None else weights)

    waiting, cells = [], 0
    for batch in filter(len, batches):
        waiting.append(batch)
        if (cells := cells + len(batch) * batch.num_columns) > _CELLS_IN_A_BLOB:
            yield packed(waiting)
            waiting, cells = [], 0
    if waiting:
        yield packed(waiting)


def _statistics_of_blobs(levels: tuple[int, ...], mixture: Mixture, batch: Any) -> Floats:
    def of(blob: Any) -> Floats:
        file = pa.BufferReader(blob.as_buffer())
        values, codes, weights = (np.load(file) for _ in range(3))
        return _flat(PackedRows(Data(values, codes, levels), weights if len(weights) else None).statistics(mixture))

    return _sum(map(of, batch.column(0)))


def _sum_in_partition(function: Callable[[Any], Floats], batches: Iterator[Any]) -> Iterator[bytes]:
    with using_threads(1), serial_blas():  # Spark gives each task one core.
        yield _as_bytes(_sum(map(function, batches)))


def _sum_on_executors(frame: Any, function: Callable[[Any], Floats]) -> Floats:
    from umbel.lazy.servers.spark import as_blobs, in_small_batches, translating_errors

    with translating_errors(), in_small_batches(frame.sparkSession):
        parts = as_blobs(frame, partial(_sum_in_partition, function)).collect()
    return _sum(np.load(io.BytesIO(blob)) for (blob,) in parts)
