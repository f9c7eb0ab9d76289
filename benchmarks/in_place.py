"""EM on PostgreSQL, on Spark, and on a Parquet file that is not read into memory."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from sklearn.mixture import GaussianMixture

import umbel
from benchmarks.servers import temporary_postgresql, temporary_spark
from benchmarks.timing import best_of, peak_bytes, planted, verdict
from umbel.columns.encoding import Input
from umbel.core import sessions
from umbel.methods.auto.model import Space
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.screening.scales import fit_scale
from umbel.steps.mixture.in_place.backends import SparkBackend, SqlBackend
from umbel.steps.mixture.in_place.sql_columns import SqlColumns

FEW, MANY = 1, 6


def prepared(backend, table, values, k):
    """The rows as EM takes them, a start, and a function that runs so many iterations."""
    cells, width = SqlColumns.of(table.query, [Input(name, "number") for name in table.columns]), values.shape[1]
    space = Space(tuple(fit_scale(column[:10_000], allow_log=False) for column in values.T))
    source = backend(cells, cells.stats(table.columns)).source(space, [0])
    start = Mixture(np.full(k, 1 / k), space.scaled(values[:k]), np.array([np.eye(width)] * k), np.empty((k, 0)))
    constraints = Constraints(Family("VVV"), np.full(width, 1e-6))
    return source, start, lambda count: run_em(source, start, constraints, Stopping(count, 0.0))


def one_iteration(runs, *fitters):
    """The difference of a long fit and a short one, so that no set-up counts."""
    jobs = [lambda fit=fit, count=count: fit(count) for fit in fitters for count in (FEW, MANY)]
    return np.diff(np.reshape([seconds for seconds, _ in best_of(runs, *jobs)], (-1, 2))).ravel() / (MANY - FEW)


def on_postgresql(server, rows, columns, k, most):
    values, _ = planted(rows, columns, k, 3.0)
    server.put("points", pd.DataFrame(values).add_prefix("x"))
    with sessions.shared():
        table = umbel.read(server.url("reader"), table="points")
        source, start, ours = prepared(SqlBackend, table, values, k)
        plan = str(table.query.server.ask(f"EXPLAIN {source.query_for(start)[0]}"))

        def theirs(count):
            GaussianMixture(k, max_iter=count, tol=0, init_params="random_from_data", random_state=0).fit(values)

        seconds, peer = one_iteration(3, ours, theirs)
    met = seconds <= most * peer and "Partial" in plan
    print(
        f"PostgreSQL {rows:,} x {columns}, k={k}: {seconds:.3f} s an iteration, scikit-learn {peer:.3f} s, "
        f"{seconds / peer:.1f} times (at most {most}), {'parallel' if 'Partial' in plan else 'serial'}  {verdict(met)}"
    )
    return met


def postgresql(folder):
    with temporary_postgresql() as server:
        return all([on_postgresql(server, 200_000, 4, 4, 5), on_postgresql(server, 50_000, 30, 10, 4)])


def spark(folder):
    from pyspark.ml import clustering, feature

    values, _ = planted(2_000_000, 8, 8, 3.0)
    pd.DataFrame(values).add_prefix("x").to_parquet(path := folder / "rows.parquet", row_group_size=250_000)
    with temporary_spark("4g") as session, sessions.shared():
        frame = session.read.parquet(str(path))
        vectors = feature.VectorAssembler(inputCols=frame.columns, outputCol="features").transform(frame)
        vectors = vectors.select("features").cache()
        ours = prepared(SparkBackend, umbel.read(frame), values, 8)[2]
        seconds, peer = one_iteration(
            3, ours, lambda count: clustering.GaussianMixture(k=8, maxIter=count, tol=0.0, seed=0).fit(vectors)
        )
    met = seconds <= 0.2 * peer
    print(f"Spark: {seconds:.2f} s an iteration, {seconds / peer:.2f} of pyspark.ml's (at most 0.2)  {verdict(met)}")
    return met


def parquet(folder):
    values, random = planted(1_000_000, 4, 4, 5.0)[0], np.random.default_rng(0)
    schema = pa.schema(dict.fromkeys("abcd", pa.float64()))
    with pyarrow.parquet.ParquetWriter(path := folder / "large.parquet", schema) as writer:
        for _ in range(50):
            writer.write_table(pa.table(list((values + random.normal(0, 0.1, values.shape)).T), schema=schema))
    words = ("-m", "umbel", "cluster", path, "--out", folder / "out", "--format", "parquet", "--quiet")
    ((seconds, peak),) = best_of(1, lambda: peak_bytes(*words))
    labels = pyarrow.parquet.read_table(folder / "out/clusters.parquet", columns=["cluster"])["cluster"]
    met = peak < 1.5e9 and (len(labels), len(labels.unique())) == (50_000_000, 4)
    print(f"50,000,000 Parquet rows by 4: {seconds:.0f} s, {peak / 1e9:.2f} GB (under 1.5)  {verdict(met)}")
    return met


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [job for job in (postgresql, spark, parquet) if job.__name__ in (sys.argv[1:] or job.__name__)]
        results = [job(Path(scratch)) for job in jobs]
    sys.exit(not all(results))
